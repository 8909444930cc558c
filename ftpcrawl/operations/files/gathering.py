"""Turn the URLs of one site into the files that a `get` wants."""

from collections.abc import Iterator
from posixpath import basename, dirname

from ftpcrawl.crawl import report as crawl_report
from ftpcrawl.crawl import walking
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.model import listings
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.listings import COMPLETE, DENIED, LINKED, START, Listing
from ftpcrawl.model.paths import is_within, is_within_any, join, lineage, resolved
from ftpcrawl.reactor import all_or_none
from ftpcrawl.transfer import remote_versions
from ftpcrawl.transfer.fetching import Shared
from ftpcrawl.transfer.source import Source
from ftpcrawl.transfer.wanted import ASKED, FAILED, SKIPPED, Wanted

_MOST_EXPECTED = 20_000  # files


async def gather(crawl: SiteCrawl, source: Source, shared: Shared, *, is_flat: bool) -> None:
    """Add the files at the crawl's starts to those that are wanted."""
    site, options = crawl.id, crawl.options
    # What an earlier run fetched is probably still there, so it is asked about at once.
    is_filtered = options.include or options.exclude or "depth" in crawl.given
    expected: list[bytes] = []
    unknown = []
    for start in crawl.starts:
        below = shared.ledger.paths_below(site, start, _MOST_EXPECTED - len(expected))
        expected += [] if is_filtered else below
        unknown += [start] * (not below)
    files = await remote_versions.files_among(source, unknown)
    crawl.starts = [start for start in crawl.starts if start not in files]
    parents = {each for folder in set(map(dirname, expected)) for each in lineage(folder)}
    folders = sorted(each for each in parents if is_within_any(each, crawl.starts))
    walk = _walk(crawl, folders, shared, is_flat=is_flat)
    await all_or_none([walk, remote_versions.ask_ahead(source, [] if options.delay else expected)])
    shared.wanted.add(
        remote_versions.adopt(Wanted(site, path, basename(path)), told).end(ASKED)
        for path, told in files.items()
    )


async def _walk(crawl: SiteCrawl, expected: list[bytes], shared: Shared, *, is_flat: bool) -> None:
    wanted, site = shared.wanted, crawl.id
    async for item in walking.items_of(crawl, expected):
        for listing in item.listings:
            if listing.directory.origin == LINKED and listing.status == COMPLETE:
                wanted.drop(site, listing.directory.path)
            wanted.add(_wanted_in(crawl, listing, is_flat=is_flat))
            shared.progress.total_files += len(listing.entries)
        for listing in crawl_report.count(item):
            path = listing.directory.path
            state = SKIPPED if listing.status == listings.SKIPPED else FAILED
            reason = f"the folder was not listed in full: {listing.reason}"
            if listing.directory.origin == START and listing.status == DENIED:
                reason = f"it is not there, or is forbidden ({listing.reason})"
                reason += "; for a pattern, use --include" * any(each in path for each in b"*?")
            wanted.drop(site, path)
            wanted.add([Wanted(site, path, b"", DIR).end(state, reason)])
    if crawl.client.error or (crawl.error and not crawl.refused_start):
        cause = crawl.client.error or str(crawl.error).rstrip(".")
        for start in crawl.starts:
            wanted.drop(site, start)
            wanted.add([Wanted(site, start, b"", DIR).end(FAILED, cause)])


def _wanted_in(crawl: SiteCrawl, listing: Listing, *, is_flat: bool) -> Iterator[Wanted]:
    folder = listing.directory.path
    starts = [] if folder in crawl.holders else [s for s in crawl.starts if s not in crawl.holders]
    top = min((start for start in starts if is_within(folder, start)), key=len, default=folder)
    below = b"" if is_flat else folder[len(top) :].lstrip(b"/")
    for name, kind, size, mtime, precision, target in listing.matching():
        if kind != DIR:
            local = b"%s/%s" % (below, name) if below else name
            file = Wanted(crawl.id, join(folder, name), local, kind, size, mtime, precision)
            file.target, file.is_named = (
                target and resolved(folder, target),
                folder in crawl.holders,
            )
            yield file
    if listing.status == COMPLETE and not (listing.entries or listing.included or is_flat):
        yield Wanted(crawl.id, folder, below, DIR).end(ASKED)
