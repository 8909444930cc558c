"""Sites that visitors have proposed. Nothing connects to one until an operator approves it."""

import uuid
from dataclasses import replace

from ftpcrawl.catalog import editing, registry
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.jobs import job_queue
from ftpcrawl.catalog.sites import passwords
from ftpcrawl.errors import UsageError
from ftpcrawl.model.clock import now
from ftpcrawl.model.paths import quote_path
from ftpcrawl.model.urls import Address

MOST_WAITING = 500


def submit(catalog: Catalog, site: Address, folder: bytes, description: str, contact: str) -> None:
    if count(catalog) >= MOST_WAITING:
        raise UsageError("Too many proposals are waiting; try again another day.")
    if site.user and not site.password:  # or the operator's .netrc would supply it
        raise UsageError("Give the user's password.")
    proposal = {
        "_id": uuid.uuid4().hex,
        "at": now(),
        "site": site.id,
        **{name: getattr(site, name) for name in ("host", "port", "user", "scheme")},
        "starts": [quote_path(folder)],
        "description": description,
        "contact": contact,
        "password": site.password and passwords.encrypt(catalog.options, site.password),
    }
    catalog.database.proposals.insert_one(proposal)


def waiting(catalog: Catalog) -> list[Document]:
    return list(catalog.database.proposals.find().sort("at"))


def count(catalog: Catalog) -> int:
    return catalog.database.proposals.count_documents({})


def approve(catalog: Catalog, proposal_id: str, *, is_published: bool) -> str:
    """Register it and queue its crawl. Return the site's id."""
    proposal = catalog.database.proposals.find_one({"_id": proposal_id})
    if not proposal:
        raise UsageError("That proposal has already been dealt with.")
    site, starts = registry.site_of(proposal), registry.starts_of(proposal)
    # Or a stranger could widen, publish or change the password of someone else's site.
    if registry.is_registered(catalog, site.id):
        raise UsageError("That site is already registered; edit it, and reject the proposal.")
    if proposal["password"]:
        site = replace(site, password=passwords.decrypt(catalog.options, proposal["password"]))
    published = proposal["starts"] if is_published else []
    fields = {"description": proposal["description"], "published": published, "discovered": False}
    editing.add(catalog, site, starts, fields)
    job_queue.queue_crawls(catalog, [site.id], is_asked=True)
    reject(catalog, proposal_id)
    return site.id


def reject(catalog: Catalog, proposal_id: str) -> None:
    catalog.database.proposals.delete_one({"_id": proposal_id})
