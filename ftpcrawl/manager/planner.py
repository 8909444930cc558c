"""Queue the crawls and scans that have come due, and pick the sites to check."""

import logging
from collections.abc import Collection
from datetime import datetime, timedelta

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.jobs import job_queue, networks
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.sites.leases import is_leased
from ftpcrawl.catalog.writing import dirty_directories
from ftpcrawl.errors import UsageError
from ftpcrawl.model.address_ranges import parse_range
from ftpcrawl.model.clock import has_passed
from ftpcrawl.model.jobs import Job
from ftpcrawl.model.sites import bookkeeping, schedule
from ftpcrawl.model.sites.site import Site

logger = logging.getLogger("ftpcrawl")
_MOST_CHECKED = 1_000


def due_sites(catalog: Catalog, sites: Collection[Site], at: datetime) -> set[str]:
    dirty = set(dirty_directories.sites_with_any(catalog))
    return {s.id for s in sites if schedule.is_due(s, at, has_dirty_directories=s.id in dirty)}


def queue_what_is_due(
    catalog: Catalog, sites: Collection[Site], queued: list[Job], at: datetime
) -> None:
    allowed = [site for site in sites if schedule.is_allowed(site, at)]
    due = due_sites(catalog, allowed, at) - {job.site for job in queued}
    job_queue.queue_crawls(catalog, [site.id for site in allowed if site.id in due])

    being_scanned = {job.scan.range for job in queued if job.scan}
    every = timedelta(hours=catalog.options.rescan_hours)
    for saved in networks.saved(catalog):
        if has_passed(every, saved.scanned, at) and saved.text not in being_scanned:
            scanned, *excluded = map(parse_range, [saved.text, *saved.exclude_ranges])
            try:
                job_queue.queue_scan(catalog, scanned, saved.ports, excluded, is_saved=True)
            except UsageError as error:  # such as a declaration that has been withdrawn
                logger.warning("%s", error)
                networks.record_scan(catalog, saved.text, str(error))


def claim_checks(catalog: Catalog, sites: Collection[Site], at: datetime) -> list[str]:
    """Return the sites that are due for a check, and that no other manager has begun to check."""
    every = timedelta(minutes=catalog.options.check_minutes)

    def is_due(site: Site) -> bool:
        return schedule.is_check_due(site, at, every) and not is_leased(site, at)

    def claimed(site: Site) -> Site:
        return bookkeeping.check_begun(site, at) if is_due(site) else site

    due = list(filter(is_due, sites))[:_MOST_CHECKED]
    changed = filter(None, (repository.change(catalog, site.id, claimed) for site in due))
    return [site.id for site in changed if site.state.checked == at]
