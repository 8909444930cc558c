"""One writer for each site. A lease is a site document's `lease` field, timed by the server."""

import functools
import os
import socket
import time
import uuid
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from pymongo import ReturnDocument, UpdateMany, UpdateOne

from ftpcrawl.catalog.db.connection import Catalog, Document


@functools.cache
def _machine() -> str | None:
    """Equal only for processes that see the same process ids."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return None


def _is_dead(lease: Document) -> bool:
    if not _machine() or lease.get("machine") != _machine():
        return False
    try:
        os.kill(lease["pid"], 0)
        return Path(f"/proc/{lease['pid']}/stat").read_bytes().rpartition(b") ")[2][:1] == b"Z"
    except ProcessLookupError:
        return True
    except OSError:
        return False


def is_leased(site: Document, at: datetime) -> bool:
    """Whether a writer that may be alive holds it."""
    lease = site.get("lease")
    if not lease or _is_dead(lease):
        return False
    return bool(at - lease["renewed"] <= timedelta(seconds=lease.get("seconds", 60)))


class Leases:
    """This process's leases."""

    def __init__(self, catalog: Catalog, crawl: object = None) -> None:
        self._sites = catalog.sites
        self.renew_seconds = catalog.options.lease_seconds / 4
        self._renewed: dict[str, float] = {}
        self._holder = {
            "owner": uuid.uuid4().hex,
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "machine": _machine(),
            "seconds": catalog.options.lease_seconds,
            "crawl": crawl,
        }
        self.mine: Document = {"lease.owner": self._holder["owner"]}

    def take(self, site: str) -> Document | None:
        """Return the site's document if the lease is now ours."""
        found = self._sites.find_one({"_id": site}, {"lease": True})
        lease = (found or {}).get("lease")
        expiry = {"$add": ["$lease.renewed", (lease or {}).get("seconds", 60) * 1000]}
        free: list[Document] = [{"lease": None}, self.mine, {"$expr": {"$lt": [expiry, "$$NOW"]}}]
        if lease and _is_dead(lease):
            free.append({"lease.owner": lease["owner"]})
        self._renewed[site] = time.time()
        return self._sites.find_one_and_update(
            {"_id": site, "$or": free},
            {
                "$set": {f"lease.{key}": value for key, value in self._holder.items()},
                "$currentDate": {"lease.renewed": True},
                # Publishes whatever a writer that died had stamped with the next revision.
                "$inc": {"revision": 1},
            },
            return_document=ReturnDocument.AFTER,
        )

    def holder(self, site: str) -> str:
        lease = (self._sites.find_one({"_id": site}) or {}).get("lease")
        return f"process {lease['pid']} on {lease['host']}" if lease else "another process"

    def renew(self, sites: list[str], updates: Mapping[str, Document] | None = None) -> set[str]:
        """Return the sites whose lease was lost. Each of the others gets its part of `updates`."""
        held = {"_id": {"$in": sites}, **self.mine}
        renewal: Document = {"$currentDate": {"lease.renewed": True}}
        operations: list[Any] = [
            UpdateOne({"_id": site, **self.mine}, renewal | update)
            for site, update in (updates or {}).items()
        ]
        lost: set[str] = set()
        began = time.time()
        done = self._sites.bulk_write(operations or [UpdateMany(held, renewal)], ordered=False)
        if done.matched_count < len(sites):
            lost = set(sites) - set(self._sites.distinct("_id", held))
        self._renewed |= {site: 0 if site in lost else began for site in sites}
        return lost

    def lost_among(self, sites: list[str]) -> set[str]:
        """It asks the server only after a hold-up, such as a suspended machine."""
        recent = time.time() - 2 * self.renew_seconds
        doubtful = [site for site in sites if self._renewed[site] < recent]
        return self.renew(doubtful) if doubtful else set()

    def release(self, site: str) -> None:
        self._sites.update_one({"_id": site, **self.mine}, {"$unset": {"lease": True}})
