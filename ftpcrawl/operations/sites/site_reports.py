"""Sites as the command line, the operator's pages and the API show them, with no secret."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.jobs import crawls, job_queue
from ftpcrawl.catalog.sites.leases import is_leased
from ftpcrawl.model.clock import now
from ftpcrawl.model.names import decode
from ftpcrawl.model.sites import schedule
from ftpcrawl.model.sites.site import FAILED, Site, Totals
from ftpcrawl.model.sites.wording import base_note
from ftpcrawl.model.tree import TreeEntry
from ftpcrawl.row_types import SiteRow
from ftpcrawl.rows import plain


def summary(site: Site) -> dict[str, Any]:
    def shown(paths: Iterable[bytes]) -> list[str]:
        return [decode(path, site.charset) for path in paths]

    last, totals = site.last_crawl, site.totals or Totals()
    return {
        "site": site.id,
        "address": site.address.name,
        "base": base_note(site),
        "description": site.description,
        "state": site.state.name,
        "reason": site.state.reason,
        "since": site.state.since,
        "found_at": site.found_at,
        "discovered": site.discovered,
        "last_seen": site.state.last_seen,
        "starts": shown(site.starts),
        "password": "stored" if site.password else None,
        "published": shown(site.published),
        "chosen_folders": shown(site.chosen_folders),
        "mirror": site.mirror,
        "interval": schedule.interval_text(site.interval),
        "hours": site.hours,
        "paused": site.paused,
        "next_crawl": schedule.next_start(site, now()),
        "settings": dict(site.settings),
        "abilities": site.traits.fields(),
        "charset": site.charset,
        "files": totals.files,
        "directories": totals.directories,
        "bytes": totals.bytes,
        "last_success": site.last_success,
        "last_crawl": last and last.ended,
        "result": last and last.result,
        "error": site.standing_error,
        "left_inside": site.left_inside,
        "needs_crawl": site.needs_crawl,
    }


def is_current(site: Site) -> bool:
    """Return whether its last crawl got to the end of all that its settings take in."""
    last = site.last_crawl
    has_ended = last and last.result != FAILED and not (last.error or site.unfinished)
    return bool(has_ended and not site.needs_crawl)


def with_activity(catalog: Catalog, sites: list[Site]) -> list[dict[str, Any]]:
    """Return each site's summary, with the `crawl` that holds it and the `job` that is for it."""
    at = catalog.server_time()
    running = crawls.holding(catalog, [site for site in sites if is_leased(site, at)])
    queued = {job.site: job for job in job_queue.all_jobs(catalog)}
    return [summary(s) | {"crawl": running.get(s.id), "job": queued.get(s.id)} for s in sites]


def incomplete(
    catalog: Catalog, site: Site, skip: int = 0, limit: int | None = None
) -> Iterator[TreeEntry]:
    """Yield the directories that crawls have met, and have not listed in full."""
    stop = None if limit is None else skip + limit
    return itertools.islice(StoredTree(catalog, site).incomplete(), skip, stop)


def count_incomplete(catalog: Catalog, site: Site) -> int:
    return StoredTree(catalog, site).count_incomplete()


def crawl_history(catalog: Catalog, site: Site, limit: int) -> list[Document]:
    return crawls.of_site(catalog, site.id, limit)


def row(site: Site) -> SiteRow:
    about = summary(site)
    return SiteRow._make(plain(about[field]) for field in SiteRow._fields)
