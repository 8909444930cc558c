"""Report on the manager's work."""

from datetime import datetime
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.jobs import crawls, job_queue
from ftpcrawl.catalog.jobs.job_queue import nodes
from ftpcrawl.model.jobs import JobState

__all__ = ["nodes"]
_LATEST_CRAWLS = 30


class JobRow(NamedTuple):
    job: str
    state: JobState
    node: str | None
    queued: datetime
    tries: int
    error: str | None


def summaries(catalog: Catalog) -> list[JobRow]:
    return [
        JobRow(job.id, job.state, job.node or None, job.queued, job.tries, job.error)
        for job in job_queue.all_jobs(catalog)
    ]


def overview(catalog: Catalog) -> dict[str, object]:
    """Return the `nodes`, the `jobs` with the `records` of their runs, and the `history`."""
    # A scan's waiting slices can be thousands, and are counted with their range.
    everything = job_queue.all_jobs(catalog)
    shown = [job for job in everything if job.site or job.tries or job.run]
    return {
        "nodes": nodes(catalog),
        "jobs": shown,
        "records": crawls.of_jobs(catalog, (job.run for job in shown if job.run)),
        "history": crawls.latest(catalog, _LATEST_CRAWLS),
    }
