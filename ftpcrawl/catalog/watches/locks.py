"""One process at a time for a cursor or a watch, whichever machine it is on."""

import contextlib
import os
import socket
import uuid
from collections.abc import Iterator
from datetime import datetime

from pymongo import ReturnDocument

from ftpcrawl.catalog.db.connection import Catalog, Collection, Document
from ftpcrawl.catalog.sites.leases import is_alive, machine, renewing
from ftpcrawl.model.sites.site import Lease


def is_held(document: Document, at: datetime) -> bool:
    return "lock" in document and is_alive(Lease(**document["lock"]), at)


@contextlib.contextmanager
def holding(catalog: Catalog, collection: Collection, name: str) -> Iterator[Document | None]:
    """Yield the document, or None if it is gone or another process has it."""
    seconds, owner = catalog.options.lease_seconds, uuid.uuid4().hex
    lock = Lease(
        owner, socket.gethostname(), os.getpid(), catalog.server_time(), seconds, machine()
    )
    stored = collection.find_one({"_id": name}, ["lock"]) or {}
    if is_held(stored, lock.renewed):
        yield None
        return
    as_read = {"_id": name, "lock.owner": stored.get("lock", {}).get("owner")}
    mine, renewal = {"_id": name, "lock.owner": owner}, {"$currentDate": {"lock.renewed": True}}
    try:
        with renewing(catalog, lambda: collection.update_one(mine, renewal)):
            taken = {"$set": {"lock": lock._asdict()}}
            yield collection.find_one_and_update(
                as_read, taken, return_document=ReturnDocument.AFTER
            )
    finally:
        with contextlib.suppress(Exception):  # Python may be exiting; the lock expires by itself
            collection.update_one(mine, {"$unset": {"lock": True}})
