"""Count what a walk finds, and name every directory that it could not list in full."""

import logging
from collections import Counter
from collections.abc import Iterable

from ftpcrawl.model.clock import now
from ftpcrawl.model.entries import DIR, FILE, LARGEST_SIZE, LINK, MEMBER
from ftpcrawl.model.listings import COMPLETE, DENIED, FAILED, PARTIAL, SKIPPED, Listing
from ftpcrawl.model.names import decode, printable
from ftpcrawl.model.paths import join
from ftpcrawl.model.sites import site, wording
from ftpcrawl.row_types import CrawlRow
from ftpcrawl.rows import Row, human_size
from ftpcrawl.walk.items import ListingsItem
from ftpcrawl.walk.site_walk import SiteWalk
from ftpcrawl.walk.tally import BYTES, OUTSIDE_LINKS, READ, RECEIVED

logger = logging.getLogger("ftpcrawl")

TROUBLES = (DENIED, PARTIAL, FAILED, SKIPPED)
COUNTS = {
    "files": FILE,
    "directories": DIR,
    "links": LINK,
    BYTES: BYTES,
    **{t: t for t in TROUBLES},
}
SUMMARY_FIELDS = CrawlRow._fields


def record(item: ListingsItem) -> None:
    walk = item.walk
    for listing in count(item):
        if listing.directory.path != walk.tally.refused_start:
            path = printable(decode(listing.directory.path, item.charset))
            logger.warning("%s: %s%s: %s", listing.status, walk.id, path, listing.reason)
    if item.is_last:
        _conclude(walk)


def count(item: ListingsItem) -> list[Listing]:
    """Add an item to its crawl's tally, and return its listings that are not complete."""
    walk, tally = item.walk, item.walk.tally.counts
    entries = [entry for listing in item.listings for entry in listing.entries]
    types = [entry[1] for entry in entries]
    tally.update({kind: types.count(kind) for kind in (FILE, DIR, LINK)})
    tally[BYTES] += sum([entry[2] or 0 for entry in entries])
    incomplete = []
    for listing in item.listings:
        walk.tally.used_excludes |= listing.excluded_by
        if walk.plan.included and len(walk.tally.used_includes) < len(walk.plan.included.globs):
            paths = (join(listing.directory.path, entry.name) for entry in listing.entries)
            walk.tally.used_includes.update(*map(walk.plan.included.globs_matching, paths))
        if listing.until is None and not listing.is_link_to_file:
            tally[listing.status] += 1
            if listing.status != COMPLETE:
                incomplete.append(listing)
    return incomplete


def unmatched_globs(walk: SiteWalk) -> list[str]:
    """Return a sentence for each glob of a finished crawl that has matched nothing."""
    # A crawl that was resumed, or cut short, has not seen all that a glob could match.
    if walk.tally.error or walk.tally.is_resumed:
        return []
    excludes = [
        glob
        for glob in (*walk.plan.given_excludes, *walk.plan.own_excludes)
        if glob not in walk.tally.used_excludes
    ]
    includes = [glob for glob in walk.options.include if glob not in walk.tally.used_includes]
    return [
        *(wording.exclude_note(glob, 0) for glob in excludes),
        *(printable(f"The include {glob} matches nothing.") for glob in includes),
    ]


def _conclude(walk: SiteWalk) -> None:
    tally = walk.tally.counts
    if tally[OUTSIDE_LINKS] and not walk.plan.is_import:  # a listing in a file cannot follow them
        logger.warning(
            "%s: links that lead outside the crawled tree and were not followed: %d; to follow "
            "them, add --follow-links (under Scrapy, -a follow_links=yes)",
            walk.id,
            tally[OUTSIDE_LINKS],
        )
    for sentence in unmatched_globs(walk):
        logger.warning("%s: %s", walk.id, sentence)
    if walk.tally.is_outdated:
        logger.warning("%s: its settings were widened during the crawl; crawl it again.", walk.id)
    if walk.tally.error:
        logger.log(
            logging.WARNING if walk.plan.is_discovered else logging.ERROR, "%s", walk.tally.error
        )


def resuming(resumed: site.Site) -> None:
    assert resumed.unfinished
    minutes = max(int((now() - resumed.unfinished.began).total_seconds()) // 60, 0)
    age = f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min"
    logger.warning(
        "%s: resuming an interrupted crawl; its oldest listing is %s old.", resumed.id, age
    )


def counts(tally: Counter[str]) -> dict[str, int]:
    """Return what is stored of a crawl. As in a site's totals, a start is a directory."""
    found = {name: min(tally[key], LARGEST_SIZE) for name, key in COUNTS.items()}
    return found | {"directories": sum(tally[status] for status in (COMPLETE, *TROUBLES))}


def _files(tally: Counter[str]) -> int:
    """Wherever people are shown a number of files, a link is one."""
    return tally[FILE] + tally[LINK]


def result(walk: SiteWalk, *, is_live: bool = False) -> site.Result:
    if is_live:
        return site.INTERRUPTED
    return site.FAILED if walk.tally.error else site.INCOMPLETE if walk.has_failed else site.DONE


def failures(walks: Iterable[SiteWalk]) -> str:
    """Return a sentence for each crawl that has failed, wholly or in part."""
    return " ".join(
        each.tally.error or f"{each.id} was not listed in full: {sentence(each.tally.counts)}."
        for each in walks
        if each.has_failed
    )


def summary_row(walk: SiteWalk, *, is_live: bool) -> Row:
    found = counts(walk.tally.counts) | {"files": _files(walk.tally.counts)}
    return (walk.id, result(walk, is_live=is_live), *found.values())


def sentence(tally: Counter[str]) -> str:
    found = f"{_files(tally):,} files ({human_size(tally[BYTES])})"
    troubles = "".join(f", {tally[status]:,} {status}" for status in TROUBLES if tally[status])
    listed = f"{found} in {tally[COMPLETE] + tally[PARTIAL]:,} directories{troubles}"
    read = f"{tally[MEMBER]:,} members, from {human_size(tally[RECEIVED])} read"
    return f"{listed}; looked inside {tally[READ]:,} ({read})" if tally[READ] else listed
