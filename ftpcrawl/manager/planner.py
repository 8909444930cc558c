"""Queue the crawls and scans that have come due."""

import logging
from datetime import datetime, timedelta

from ftpcrawl.catalog import schedule
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import dirty_directories
from ftpcrawl.catalog.jobs import job_queue, networks
from ftpcrawl.errors import UsageError
from ftpcrawl.model.ranges import parse_range

logger = logging.getLogger("ftpcrawl")


def is_due(site: Document, at: datetime, suspected: list[str]) -> bool:
    if site["_id"] in suspected and site["starts"]:
        return True
    due = schedule.next_crawl(site)
    return bool(due and due <= at)


def queue_what_is_due(
    catalog: Catalog, sites: dict[str, Document], queued: list[Document], at: datetime
) -> None:
    suspected, busy = dirty_directories.sites_with_any(catalog), {job.get("site") for job in queued}
    ready = (s for name, s in sites.items() if name not in busy and schedule.is_allowed(s, at))
    job_queue.queue_crawls(catalog, [site["_id"] for site in ready if is_due(site, at, suspected)])

    being_scanned = {job.get("range") for job in queued}
    earlier = at - timedelta(hours=catalog.options.rescan_hours)
    for saved in networks.saved(catalog):
        if saved.get("scanned", earlier) <= earlier and saved["_id"] not in being_scanned:
            scanned, *excluded = map(parse_range, [saved["_id"], *saved["exclude_ranges"]])
            try:
                job_queue.queue_scan(catalog, scanned, saved["ports"], excluded, is_saved=True)
            except UsageError as error:  # such as a declaration that has been withdrawn
                logger.warning("%s", error)
                networks.record_scan(catalog, saved["_id"], str(error))
