"""What needs an operator's attention, each thing with why and with what settles it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import starts
from ftpcrawl.catalog.jobs import job_queue
from ftpcrawl.catalog.watches.repository import all_watches
from ftpcrawl.model.site import FAILED, Site


class Trouble(NamedTuple):
    kind: str  # a site's state; or moved, held, failed, test, job, scan, node or watch
    subject: str  # a site's id; or the name of the range, node or watch
    cause: str | None


def troubles(catalog: Catalog, sites: Sequence[Site]) -> list[Trouble]:
    held = starts.sites_with_held(catalog, sites)
    found = [trouble for site in sites for trouble in _of_site(site, is_held=site.id in held)]
    found += dict.fromkeys(_of_job(job) for job in job_queue.all_jobs(catalog) if job.get("error"))
    found += [Trouble("node", n["_id"], n["error"]) for n in job_queue.nodes(catalog) if n["error"]]
    return found + [Trouble("watch", w.name, w.error) for w in all_watches(catalog) if w.error]


def _of_site(site: Site, *, is_held: bool) -> Iterator[Trouble]:
    """Nobody has asked for a site that only a scan knows, and a paused one is left alone."""
    state = site.state
    if site.discovered or site.paused:
        return
    if site.found_at:
        yield Trouble("moved", site.id, site.found_at)
    elif state.is_down:
        yield Trouble(state.name, site.id, state.reason)
    elif site.standing_error and site.last_crawl and site.last_crawl.result == FAILED:
        yield Trouble("failed", site.id, site.standing_error)
    elif site.standing_refusal:
        yield Trouble("test", site.id, site.standing_refusal)
    if is_held:
        yield Trouble("held", site.id, None)


def _of_job(job: Document) -> Trouble:
    kind, subject = ("job", job["site"]) if "site" in job else ("scan", job["range"])
    return Trouble(kind, subject, job["error"])
