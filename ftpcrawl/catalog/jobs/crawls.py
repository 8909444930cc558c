"""`crawls` tells how each run went or is going, and `site_crawls` how each site fared in it."""

import os
import socket
from collections.abc import Iterable
from datetime import timedelta
from typing import Final

from bson import ObjectId

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.sites.documents import result_fields
from ftpcrawl.model.clock import now
from ftpcrawl.model.jobs import RUNNING, RunReport
from ftpcrawl.model.sites.site import CrawlResult, Site

FINISHED: Final = "finished"
FAILED: Final = "failed"
INTERRUPTED: Final = "interrupted"
_LEAST_DAYS_KEPT = 30
_SITES_NAMED = 20  # in the record of a run, which may have any number


class CrawlRecord:
    """The record of this process's own run."""

    def __init__(self, catalog: Catalog, job: str | None) -> None:
        self._crawls = catalog.crawls
        self._site_crawls = catalog.site_crawls
        self.id = ObjectId()
        self._kept_for = timedelta(max(catalog.options.history_days, _LEAST_DAYS_KEPT))
        self._origin = {"started": now(), "host": socket.gethostname()}
        self.beat({"status": RUNNING, **self._origin, "pid": os.getpid(), "job": job, "sites": []})

    def beat(self, fields: Document) -> bool:
        """Show that the run is alive, and return whether it has been asked to stop."""
        fields = {**fields, "expires": now() + self._kept_for}
        update = {"$set": fields, "$currentDate": {"heartbeat": True}}
        before = self._crawls.find_one_and_update({"_id": self.id}, update, ["stop"], upsert=True)
        return bool(before and before.get("stop"))

    def add_site(self, site: str, result: CrawlResult) -> None:
        own = {"site": site, **result_fields(result)}
        kept = {**own, **self._origin, "expires": now() + self._kept_for}
        self._site_crawls.replace_one({"site": site, "crawl": self.id}, kept, upsert=True)
        has_room = {"_id": self.id, f"sites.{_SITES_NAMED - 1}": {"$exists": False}}
        self._crawls.update_one(has_room, {"$addToSet": {"sites": own}})

    def add_scan(self, ranges: list[str], probes: int, servers: list[str]) -> None:
        named = {"ranges": ranges[:_SITES_NAMED], "servers": servers[:_SITES_NAMED]}
        self.beat({"scan": {"probes": probes, "found": len(servers), **named}})

    def close(self, fields: Document) -> None:
        self.beat({**fields, "finished": now()})


def ask_to_stop(catalog: Catalog, crawl: object, *, failure: str | None = None) -> None:
    """Ask a run to stop. With a `failure`, also close its record, since it may never do so."""
    fields: Document = {"stop": True}
    if failure:
        fields |= {"status": FAILED, "error": failure}
    catalog.crawls.update_one({"_id": crawl, "status": RUNNING}, {"$set": fields})


def of_jobs(catalog: Catalog, jobs: Iterable[str]) -> dict[str, Document]:
    return {crawl["job"]: crawl for crawl in catalog.crawls.find({"job": {"$in": list(jobs)}})}


def reports(catalog: Catalog, runs: Iterable[str]) -> dict[str, RunReport]:
    """Return the report of each of these runs of jobs that has reached the database."""
    return {
        run: RunReport(
            crawl["_id"],
            crawl["status"],
            crawl["heartbeat"],
            crawl.get("error"),
            [site["result"] for site in crawl["sites"]],
        )
        for run, crawl in of_jobs(catalog, runs).items()
    }


def holding(catalog: Catalog, sites: Iterable[Site]) -> dict[str, Document]:
    """Return the run that holds each of these sites."""
    held = {site.id: site.lease.crawl for site in sites if site.lease}
    runs = catalog.crawls.find({"_id": {"$in": list(held.values())}}, {"sites": False})
    by_id = {run["_id"]: run for run in runs}
    return {site: by_id[crawl] for site, crawl in held.items() if crawl in by_id}


def latest(catalog: Catalog, limit: int) -> list[Document]:
    runs = catalog.crawls.find({}, {"sites": {"$slice": 4}}).sort("_id", -1).limit(limit)
    # A process that was killed could not close its record.
    alive_since = catalog.server_time() - timedelta(seconds=catalog.options.lease_seconds)
    return [
        run | {"status": INTERRUPTED}
        if run["status"] == RUNNING and (run.get("heartbeat") or run["started"]) < alive_since
        else run
        for run in runs
    ]


def latest_scans(catalog: Catalog, limit: int) -> list[Document]:
    runs = catalog.crawls.find({"scan": {"$exists": True}}, ["started", "scan"])
    return list(runs.sort("_id", -1).limit(limit))


def of_site(catalog: Catalog, site: str, limit: int) -> list[Document]:
    return list(catalog.site_crawls.find({"site": site}).sort("crawl", -1).limit(limit))


def forget_site(catalog: Catalog, site: str) -> None:
    runs = {"_id": {"$in": catalog.site_crawls.distinct("crawl", {"site": site})}}
    catalog.crawls.update_many(runs, {"$pull": {"sites": {"site": site}}})
    catalog.site_crawls.delete_many({"site": site})
