"""Sites that visitors have proposed. Nothing connects to one until an operator approves it."""

import uuid
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.sites import passwords
from ftpcrawl.catalog.sites.documents import address_fields, address_of
from ftpcrawl.model.clock import now
from ftpcrawl.model.paths import quote_path
from ftpcrawl.model.urls import Address, Location


class Proposal(NamedTuple):
    id: str
    at: datetime
    address: Address
    folder: bytes
    description: str
    contact: str


def add(catalog: Catalog, location: Location, description: str, contact: str) -> None:
    address, folder = location
    proposal = {
        "_id": uuid.uuid4().hex,
        "at": now(),
        "site": address.name,
        **address_fields(address),
        "starts": [quote_path(folder)],
        "description": description,
        "contact": contact,
        "password": address.password and passwords.encrypt(catalog.options, address.password),
    }
    catalog.database.proposals.insert_one(proposal)


def waiting(catalog: Catalog) -> list[Proposal]:
    """Return them oldest first, without their passwords."""
    found = catalog.database.proposals.find().sort("at")
    return [_proposal_of(document, address_of(document)) for document in found]


def get(catalog: Catalog, proposal_id: str) -> Proposal | None:
    """Return it with its password."""
    if not (document := catalog.database.proposals.find_one({"_id": proposal_id})):
        return None
    token = document["password"]
    password = passwords.decrypt(catalog.options, token) if token else None
    return _proposal_of(document, replace(address_of(document), password=password))


def count(catalog: Catalog) -> int:
    return catalog.database.proposals.count_documents({})


def delete(catalog: Catalog, proposal_id: str) -> None:
    catalog.database.proposals.delete_one({"_id": proposal_id})


def _proposal_of(document: Document, address: Address) -> Proposal:
    folder, about = unquote_to_bytes(document["starts"][0]), document["description"]
    return Proposal(document["_id"], document["at"], address, folder, about, document["contact"])
