"""One writer for each site. A lease is a site document's `lease` field, timed by the server."""

import contextlib
import functools
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from pymongo import ReturnDocument, UpdateMany, UpdateOne
from pymongo.errors import PyMongoError

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.sites.documents import site_of
from ftpcrawl.model.clock import now
from ftpcrawl.model.sites import bookkeeping
from ftpcrawl.model.sites.site import Lease, Site
from ftpcrawl.processes import boot_id

_RENEWALS = 4  # in the time that a lease lasts
_RENEWAL: Document = {"$currentDate": {"lease.renewed": True}}


@functools.cache
def machine() -> str | None:
    """Return a mark that is equal only for processes which see the same process ids."""
    try:
        return f"{boot_id().strip()} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return None


def _is_dead(lease: Lease) -> bool:
    if not machine() or lease.machine != machine():
        return False
    try:
        os.kill(lease.pid, 0)
        return Path(f"/proc/{lease.pid}/stat").read_bytes().rpartition(b") ")[2][:1] == b"Z"
    except ProcessLookupError:
        return True
    except OSError:
        return False


def is_leased(site: Site, at: datetime) -> bool:
    """Return whether a writer that may be alive holds the site."""
    return bool(site.lease and is_alive(site.lease, at))


def is_alive(lease: Lease, at: datetime) -> bool:
    return not _is_dead(lease) and at - lease.renewed <= timedelta(seconds=lease.seconds)


@contextlib.contextmanager
def renewing(catalog: Catalog, renew: Callable[[], object]) -> Iterator[None]:
    """Keep a lease renewed from a thread, for as long as the block runs."""
    is_done = threading.Event()

    def keep_renewing() -> None:
        while not is_done.wait(catalog.options.lease_seconds / _RENEWALS):
            with contextlib.suppress(PyMongoError):
                renew()

    threading.Thread(target=keep_renewing, daemon=True).start()
    try:
        yield
    finally:
        is_done.set()


class Leases:
    """These are the leases of one crawl, or of one piece of work outside a crawl."""

    def __init__(self, catalog: Catalog, crawl: object = None) -> None:
        self._catalog = catalog
        self._sites = catalog.sites
        self.renew_seconds = catalog.options.lease_seconds / _RENEWALS
        self._renewed: dict[str, float] = {}
        self._holder = {
            "owner": uuid.uuid4().hex,
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "machine": machine(),
            "seconds": catalog.options.lease_seconds,
            "crawl": crawl,
        }
        self._mine: Document = {"lease.owner": self._holder["owner"]}

    def holder(self, site: str) -> Lease | None:
        stored = self._sites.find_one({"_id": site})
        return site_of(stored).lease if stored else None

    def take(self, site: str) -> Site | None:
        """Return the site if the lease is now ours."""
        lease = self.holder(site)
        expiry = {"$add": ["$lease.renewed", (lease.seconds if lease else 60) * 1000]}
        free: list[Document] = [{"lease": None}, self._mine, {"$expr": {"$lt": [expiry, "$$NOW"]}}]
        if lease and _is_dead(lease):
            free.append({"lease.owner": lease.owner})
        self._renewed[site] = time.time()
        taken = self._sites.find_one_and_update(
            {"_id": site, "$or": free},
            {
                "$set": {f"lease.{key}": value for key, value in self._holder.items()},
                **_RENEWAL,
                # Publishes whatever a writer that died had stamped with the next revision.
                "$inc": {"revision": 1, "version": 1},
            },
            return_document=ReturnDocument.AFTER,
        )
        return site_of(taken) if taken else None

    def renew(self, sites: list[str]) -> set[str]:
        """Return the sites whose lease was lost."""
        return self._write(sites, [UpdateMany({"_id": {"$in": sites}, **self._mine}, _RENEWAL)])

    def publish(self, revisions: Mapping[str, int], active: Collection[str]) -> set[str]:
        """Renew leases and show readers these revisions. Return the sites whose lease was lost."""
        operations = []
        for site, revision in revisions.items():
            # Not an increment, which a retry after a lost reply would make twice.
            update: Document = _RENEWAL | {"$max": {"revision": revision}}
            if site in active:
                update["$max"]["unfinished.active"] = now()
            operations.append(UpdateOne({"_id": site, **self._mine}, update))
        return self._write(list(revisions), operations) if operations else set()

    def lost_among(self, sites: list[str]) -> set[str]:
        """It asks the server only after a hold-up, such as a suspended machine."""
        recent = time.time() - 2 * self.renew_seconds
        doubtful = [site for site in sites if self._renewed[site] < recent]
        return self.renew(doubtful) if doubtful else set()

    def release(self, site_id: str, rule: repository.Rule = lambda site: site) -> None:
        """Publish what was written, apply the rule and let go, if the lease is still ours."""

        def released(site: Site) -> Site:
            if not site.lease or site.lease.owner != self._holder["owner"]:
                return site
            return bookkeeping.released(rule(site))

        repository.change(self._catalog, site_id, released)

    @contextlib.contextmanager
    def holding(self, site_id: str) -> Iterator[Site | None]:
        """Yield the site and keep its lease renewed, or yield None if another writer has it."""
        site = self.take(site_id)
        try:
            with renewing(self._catalog, lambda: self.renew([site_id])):
                yield site
        finally:
            self.release(site_id)

    def _write(self, sites: list[str], operations: list[Any]) -> set[str]:
        lost: set[str] = set()
        began = time.time()
        if self._sites.bulk_write(operations, ordered=False).matched_count < len(sites):
            held = {"_id": {"$in": sites}, **self._mine}
            lost = set(sites) - set(self._sites.distinct("_id", held))
        self._renewed |= {site: 0 if site in lost else began for site in sites}
        return lost
