"""What needs the operator's attention: sites, jobs, nodes and watches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.jobs import job_queue
from ftpcrawl.catalog.writing import starts
from ftpcrawl.model.jobs import Job
from ftpcrawl.model.sites import visibility
from ftpcrawl.model.sites.site import FAILED, Site
from ftpcrawl.model.sites.state import REPLACED
from ftpcrawl.model.sites.wording import HIDDEN_LINKS
from ftpcrawl.operations.changes.health import with_health


class Trouble(NamedTuple):
    kind: str  # a state; or moved, awaited, held, unseen, failed, test, job, scan, node or watch
    subject: str  # a site's id; or the name of the range, node or watch
    cause: str | None


def troubles(catalog: Catalog, sites: Sequence[Site]) -> list[Trouble]:
    held = starts.sites_with_held(catalog, sites)
    found = [trouble for site in sites for trouble in _of_site(site, is_held=site.id in held)]
    found += dict.fromkeys(_of_job(job) for job in job_queue.all_jobs(catalog) if job.error)
    found += [Trouble("node", n.name, n.error) for n in job_queue.nodes(catalog) if n.error]
    return found + [Trouble("watch", w.name, w.error) for w in with_health(catalog) if w.error]


def _of_site(site: Site, *, is_held: bool) -> Iterator[Trouble]:
    """Nobody has asked for a site that only a scan knows. A pause hides only failures."""
    state = site.state
    if site.discovered:
        return
    if site.found_at:
        yield Trouble("moved", site.id, site.found_at)
    elif state.name == REPLACED:
        yield Trouble("awaited" if site.awaits_server else REPLACED, site.id, state.reason)
    elif not site.paused:
        yield from _failure_of(site)
    if state.name == REPLACED:  # nothing else can be settled before that is
        return
    if is_held:
        yield Trouble("held", site.id, None)
    elif visibility.awaits_consent(site):
        yield Trouble("unseen", site.id, HIDDEN_LINKS)


def _failure_of(site: Site) -> Iterator[Trouble]:
    if site.state.is_down:
        yield Trouble(site.state.name, site.id, site.state.reason)
    elif site.standing_error and site.last_crawl and site.last_crawl.result == FAILED:
        yield Trouble("failed", site.id, site.standing_error)
    elif site.standing_refusal:
        yield Trouble("test", site.id, site.standing_refusal)


def _of_job(job: Job) -> Trouble:
    if job.scan:
        return Trouble("scan", job.scan.range, job.error)
    return Trouble("job", job.site or job.id, job.error)
