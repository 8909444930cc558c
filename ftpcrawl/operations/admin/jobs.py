"""Report on the manager's work."""

from typing import Any

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.jobs import crawls, job_queue
from ftpcrawl.catalog.jobs.job_queue import QUEUED, RUNNING, nodes

__all__ = ["QUEUED", "RUNNING", "nodes"]
FIELDS = ("job", "state", "node", "queued", "tries", "error")
_LATEST_CRAWLS = 30


def summaries(catalog: Catalog) -> list[dict[str, Any]]:
    found = job_queue.all_jobs(catalog)
    return [{name: job.get(name) for name in FIELDS} | {"job": job["_id"]} for job in found]


def overview(catalog: Catalog) -> dict[str, Any]:
    """Return the `nodes`, the `jobs` with the `records` of their runs, and the `history`."""
    # A scan's waiting slices can be thousands, and are counted with their range.
    everything = job_queue.all_jobs(catalog)
    shown = [job for job in everything if "site" in job or job["tries"] or job.get("run")]
    return {
        "nodes": nodes(catalog),
        "jobs": shown,
        "records": crawls.of_jobs(catalog, (job["run"] for job in shown if job.get("run"))),
        "history": crawls.latest(catalog, _LATEST_CRAWLS),
    }
