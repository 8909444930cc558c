"""The manager's state: the `jobs` that are to run or running, and the `nodes` that run them.

A job's id is what it works on, and each change names the state that it expects. So any number of
managers can work at once, and none needs to lead.
"""

import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta

from pymongo import ReturnDocument, UpdateOne

from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.jobs import crawls, networks
from ftpcrawl.catalog.sites.leases import is_leased
from ftpcrawl.model.address_ranges import Range, Targets
from ftpcrawl.model.clock import now
from ftpcrawl.model.jobs import QUEUED, RUNNING, Job, JobState, NodeReport, Slice
from ftpcrawl.model.sites.site import Site

_NODE_MEMORY = timedelta(minutes=1)
_SLICE_ADDRESSES = 4_096


def _insertion(name: str, fields: Document, always: Document | None = None) -> UpdateOne:
    new = {"state": QUEUED, "queued": now(), "tries": 0, **fields}
    return UpdateOne({"_id": name}, {"$setOnInsert": new, "$set": always or {}}, upsert=True)


def queue_crawls(catalog: Catalog, sites: Sequence[str], *, is_asked: bool = False) -> None:
    """Queue their crawls. One that the operator `is_asked` for ignores the schedule."""
    asked = {"is_asked": True, "not_before": None} if is_asked else None
    bulk.write(catalog.jobs, [_insertion(f"crawl {site}", {"site": site}, asked) for site in sites])


def queue_resumption(catalog: Catalog, site: str) -> None:
    """Queue a crawl that runs in the site's allowed hours, although none is due."""
    bulk.write(catalog.jobs, [_insertion(f"crawl {site}", {"site": site, "has_run": True})])


def queue_scan(
    catalog: Catalog, wanted: Range, ports: list[int], excluded: list[Range], *, is_saved: bool
) -> None:
    networks.check(catalog, [(wanted, ports)])  # its slices might pass where the whole does not
    slices = Targets([(wanted, ports)], excluded).slices(_SLICE_ADDRESSES)
    about = {"range": wanted.text, "is_saved": is_saved}
    operations = (
        _insertion(f"scan {wanted.text} part {number}", {**about, "port": port, "slice": text})
        for number, (port, text) in enumerate(slices, 1)
    )
    bulk.write(catalog.jobs, operations)
    if is_saved:
        networks.record_scan(catalog, wanted.text)


def all_jobs(catalog: Catalog) -> list[Job]:
    return list(map(_job_of, catalog.jobs.find().sort("queued")))


def _job_of(stored: Document) -> Job:
    scan = None
    if "range" in stored:
        scan = Slice(stored["range"], stored["slice"], stored["port"], stored["is_saved"])
    return Job(
        id=stored["_id"],
        state=stored["state"],
        site=stored.get("site"),
        scan=scan,
        queued=stored["queued"],
        is_asked=stored.get("is_asked", False),
        has_run=stored.get("has_run", False),
        tries=stored["tries"],
        error=stored.get("error"),
        not_before=stored.get("not_before"),
        run=stored.get("run") or "",
        node=stored.get("node", ""),
        sent=stored.get("sent") or stored["queued"],
    )


def is_wanted(catalog: Catalog, run: str | None) -> bool:
    """Return False for a run that starts after its manager has given it up."""
    return bool(catalog.jobs.find_one({"run": run}))


def _as_read(job: Job) -> Document:
    """Return a filter that matches the job only if nobody has changed it since it was read."""
    return {
        "_id": job.id,
        "state": job.state,
        "run": job.run or None,
        "queued": job.queued,
        "tries": job.tries,
    }


def assign(catalog: Catalog, job: Job, node: str) -> Job | None:
    """Return the job with its new run, unless another manager was first."""
    fields = {"state": RUNNING, "node": node, "run": uuid.uuid4().hex}
    update = {"$set": fields, "$currentDate": {"sent": True}}
    stored = catalog.jobs.find_one_and_update(
        _as_read(job), update, return_document=ReturnDocument.AFTER
    )
    return _job_of(stored) if stored else None


def requeue(catalog: Catalog, job: Job, not_before: datetime, error: str | None) -> None:
    fields = {"state": QUEUED, "run": None, "not_before": not_before, "error": error}
    tries = job.tries + 1 if error else job.tries
    catalog.jobs.update_one(_as_read(job), {"$set": {**fields, "tries": tries, "has_run": True}})


def finish(catalog: Catalog, job: Job) -> None:
    catalog.jobs.delete_one(_as_read(job))


def stop_site(catalog: Catalog, site: Site) -> JobState | None:
    """Stop its crawl, and return RUNNING or QUEUED if it had one. The next one resumes it."""
    was_sent = catalog.jobs.find_one({"site": site.id, "state": RUNNING})
    had_job = _stop(catalog, {"site": site.id})
    if site.lease:
        crawls.ask_to_stop(catalog, site.lease.crawl)
    if was_sent or is_leased(site, catalog.server_time()):
        return RUNNING
    return QUEUED if had_job else None


def stop_scan(catalog: Catalog, range_text: str) -> None:
    _stop(catalog, {"range": range_text})


def _stop(catalog: Catalog, which: Document) -> bool:
    runs = catalog.jobs.distinct("run", which)
    deleted = catalog.jobs.delete_many(which).deleted_count
    for report in crawls.reports(catalog, filter(None, runs)).values():
        crawls.ask_to_stop(catalog, report.crawl)
    return bool(deleted)


def record_load(catalog: Catalog, node: str, jobs: int, places: int, *, is_well: bool) -> None:
    """Record a node's answer. Its last error stands unless it `is_well`."""
    fields: Document = {"jobs": jobs, "places": places}
    if is_well:
        fields["error"] = None
    _record_node(catalog, node, fields)


def record_failure(catalog: Catalog, node: str, places: int, error: str) -> None:
    _record_node(catalog, node, {"error": error, "places": places})


def _record_node(catalog: Catalog, name: str, fields: Document) -> None:
    update = {"$set": fields, "$currentDate": {"asked": True}}
    catalog.database.nodes.update_one({"_id": name}, update, upsert=True)


def nodes(catalog: Catalog) -> list[NodeReport]:
    """Return the nodes that a manager has asked lately."""
    since = catalog.server_time() - _NODE_MEMORY
    return [
        NodeReport(node["_id"], node.get("jobs", 0), node["places"], node.get("error"))
        for node in catalog.database.nodes.find({"asked": {"$gte": since}}).sort("_id")
    ]
