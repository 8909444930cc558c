"""The `crawls` collection: how each run went, and how it is going."""

import os
import socket
from collections.abc import Iterable
from datetime import timedelta

from bson import ObjectId

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.model.clock import now

RUNNING, FINISHED, FAILED, INTERRUPTED = "running", "finished", "failed", "interrupted"
_LEAST_DAYS_KEPT = 30


class CrawlRecord:
    """This process's own."""

    def __init__(self, catalog: Catalog, job: str | None) -> None:
        self._crawls = catalog.crawls
        self.id = ObjectId()
        self._kept_for = timedelta(max(catalog.options.history_days, _LEAST_DAYS_KEPT))
        process = {"host": socket.gethostname(), "pid": os.getpid(), "job": job}
        self.beat({"status": RUNNING, "started": now(), **process, "sites": []})

    def beat(self, fields: Document) -> bool:
        """Show that the run is alive, and return whether it has been asked to stop."""
        fields = {**fields, "expires": now() + self._kept_for}
        update = {"$set": fields, "$currentDate": {"heartbeat": True}}
        before = self._crawls.find_one_and_update({"_id": self.id}, update, ["stop"], upsert=True)
        return bool(before and before.get("stop"))

    def add_site(self, result: Document) -> None:
        self._crawls.update_one({"_id": self.id}, {"$addToSet": {"sites": result}})

    def close(self, fields: Document) -> None:
        self.beat({**fields, "finished": now()})


def ask_to_stop(catalog: Catalog, crawl: object, **fields: object) -> None:
    catalog.crawls.update_one({"_id": crawl, "status": RUNNING}, {"$set": {"stop": True, **fields}})


def of_jobs(catalog: Catalog, jobs: Iterable[str]) -> dict[str, Document]:
    return {crawl["job"]: crawl for crawl in catalog.crawls.find({"job": {"$in": list(jobs)}})}


def holding(catalog: Catalog, sites: Iterable[Document]) -> dict[str, Document]:
    """The run that holds each of these sites."""
    held = {site["_id"]: site["lease"].get("crawl") for site in sites if "lease" in site}
    runs = catalog.crawls.find({"_id": {"$in": list(held.values())}}, {"sites": False})
    by_id = {run["_id"]: run for run in runs}
    return {site: by_id[crawl] for site, crawl in held.items() if crawl in by_id}


def latest(catalog: Catalog, limit: int, site: str | None = None) -> list[Document]:
    """With a `site`, each has that site's results in place of the whole run's."""
    if not site:
        runs = catalog.crawls.find({}, {"sites": {"$slice": 4}}).sort("_id", -1).limit(limit)
        # A process that was killed could not close its record.
        alive_since = catalog.server_time() - timedelta(seconds=catalog.options.lease_seconds)
        return [
            run | {"status": INTERRUPTED}
            if run["status"] == RUNNING and (run.get("heartbeat") or run["started"]) < alive_since
            else run
            for run in runs
        ]
    shown = {"started": True, "finished": True, "host": True, "sites.$": True}
    runs = catalog.crawls.find({"sites.site": site}, shown).sort("_id", -1).limit(limit)
    return [run | run["sites"][0] for run in runs]
