"""Turn the URLs of one site into the files that a `get` wants."""

from collections.abc import Iterator
from posixpath import basename, dirname

from ftpcrawl.concurrency import all_or_none
from ftpcrawl.model import listings
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.listings import COMPLETE, DENIED, LINKED, START, Listing
from ftpcrawl.model.paths import is_within, is_within_any, join, lineage, resolved
from ftpcrawl.transfer import remote_versions
from ftpcrawl.transfer.context import GetContext, GetSite
from ftpcrawl.transfer.wanted import ASKED, FAILED, SKIPPED, Wanted
from ftpcrawl.walk import report, walking
from ftpcrawl.walk.site_walk import SiteWalk

_MOST_EXPECTED = 20_000  # files


async def gather(site: GetSite, context: GetContext, *, is_flat: bool) -> None:
    """Add the files at the site's starts to those that are wanted."""
    walk, options = site.walk, site.walk.options
    # What an earlier run fetched is probably still there, so it is asked about at once.
    is_filtered = options.include or options.exclude or "depth" in walk.plan.given
    expected: list[bytes] = []
    unknown = []
    for start in walk.starts:
        below = context.ledger.paths_below(site.id, start, _MOST_EXPECTED - len(expected))
        if not below:
            unknown.append(start)
        elif not is_filtered:
            expected += below
    files = await remote_versions.files_among(site.source, unknown)
    walk.starts = [start for start in walk.starts if start not in files]
    parents = {each for folder in set(map(dirname, expected)) for each in lineage(folder)}
    folders = sorted(each for each in parents if is_within_any(each, walk.starts))
    listing = _walk(walk, folders, context, is_flat=is_flat)
    await all_or_none([listing, remote_versions.ask_ahead(site, [] if options.delay else expected)])
    context.wanted.add(
        Wanted(site.id, path, basename(path)).adopt(told).end(ASKED) for path, told in files.items()
    )


async def _walk(
    walk: SiteWalk, expected: list[bytes], context: GetContext, *, is_flat: bool
) -> None:
    wanted, site = context.wanted, walk.id
    async for item in walking.items_of(walk, expected):
        for listing in item.listings:
            if listing.directory.origin == LINKED and listing.status == COMPLETE:
                wanted.drop(site, listing.directory.path)
            wanted.add(_wanted_in(walk, listing, is_flat=is_flat))
            context.progress.total_files += len(listing.entries)
        for listing in report.count(item):
            path = listing.directory.path
            state = SKIPPED if listing.status == listings.SKIPPED else FAILED
            reason = f"the folder was not listed in full: {listing.reason}"
            if listing.directory.origin == START and listing.status == DENIED:
                reason = f"it is not there, or is forbidden ({listing.reason})"
                if b"*" in path or b"?" in path:
                    reason += "; for a pattern, use --include"
            wanted.drop(site, path)
            wanted.add([Wanted(site, path, b"", DIR).end(state, reason)])
    if walk.source.error or (walk.tally.error and not walk.tally.refused_start):
        cause = walk.source.error or str(walk.tally.error).rstrip(".")
        for start in walk.starts:
            wanted.drop(site, start)
            wanted.add([Wanted(site, start, b"", DIR).end(FAILED, cause)])


def _wanted_in(walk: SiteWalk, listing: Listing, *, is_flat: bool) -> Iterator[Wanted]:
    folder = listing.directory.path
    starts = [] if folder in walk.holders else [s for s in walk.starts if s not in walk.holders]
    top = min((start for start in starts if is_within(folder, start)), key=len, default=folder)
    below = b"" if is_flat else folder[len(top) :].lstrip(b"/")
    for name, kind, size, mtime, precision, target in listing.matching():
        if kind != DIR:
            local = b"%s/%s" % (below, name) if below else name
            file = Wanted(walk.id, join(folder, name), local, kind, size, mtime, precision)
            file.target = target and resolved(folder, target)
            file.is_named = folder in walk.holders
            yield file
    if listing.status == COMPLETE and not (listing.entries or listing.included or is_flat):
        yield Wanted(walk.id, folder, below, DIR).end(ASKED)
