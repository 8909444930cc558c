"""Count what a crawl finds, and name every directory that it could not list in full."""

import logging
from collections import Counter

from ftpcrawl.crawl.messages import ListingsItem
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.listing.directory import COMPLETE, DENIED, FAILED, LINKED, PARTIAL, SKIPPED
from ftpcrawl.listing.entries import DIR, FILE, LINK
from ftpcrawl.model.names import decode, printable
from ftpcrawl.rows import Row, human_size

logger = logging.getLogger("ftpcrawl")

BYTES, OUTSIDE_LINKS = "bytes", "outside_links"
TROUBLES = (DENIED, PARTIAL, FAILED, SKIPPED)
COUNTS = {
    "files": FILE,
    "directories": DIR,
    "links": LINK,
    BYTES: BYTES,
    **{t: t for t in TROUBLES},
}
SUMMARY_FIELDS = ("site", "result", *COUNTS)


def record(item: ListingsItem) -> None:
    visit, tally = item.visit, item.visit.tally
    entries = [entry for listing in item.listings for entry in listing.entries]
    tally.update([entry[1] for entry in entries])
    tally[BYTES] += sum([entry[2] or 0 for entry in entries])
    for listing in item.listings:
        is_link_to_file = listing.directory.origin == LINKED and listing.status == DENIED
        if listing.until is None and not is_link_to_file:
            tally[listing.status] += 1
            if listing.status != COMPLETE and listing.directory.path != visit.refused_start:
                path = printable(decode(listing.directory.path, item.charset))
                logger.warning("%s: %s%s: %s", listing.status, visit.site.id, path, listing.reason)
    if item.is_last and tally[OUTSIDE_LINKS]:
        logger.warning(
            "%s: links that lead outside the crawled tree and were not followed: %d; to follow "
            "them, add --follow-links (under Scrapy, -a follow_links=yes)",
            visit.site.id,
            tally[OUTSIDE_LINKS],
        )
    if item.is_last and visit.error:
        logger.log(logging.WARNING if visit.is_discovered else logging.ERROR, "%s", visit.error)


def counts(tally: Counter[str]) -> dict[str, int]:
    return {name: tally[key] for name, key in COUNTS.items()}


def result(visit: SiteCrawl, *, is_live: bool = False) -> str:
    if is_live:
        return "interrupted"
    return "failed" if visit.error else "incomplete" if visit.has_failed else "done"


def summary_row(visit: SiteCrawl, *, is_live: bool) -> Row:
    return (visit.site.id, result(visit, is_live=is_live), *counts(visit.tally).values())


def sentence(tally: Counter[str]) -> str:
    found = f"{tally[FILE] + tally[LINK]:,} files ({human_size(tally[BYTES])})"
    troubles = "".join(f", {tally[status]:,} {status}" for status in TROUBLES if tally[status])
    return f"{found} in {tally[COMPLETE] + tally[PARTIAL]:,} directories{troubles}"
