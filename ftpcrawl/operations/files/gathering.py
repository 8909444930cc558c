"""Turn the URLs of one site into the files that a `get` wants."""

import asyncio
import itertools
from collections.abc import Callable, Iterator
from posixpath import basename, dirname

from ftpcrawl.concurrency import all_or_none
from ftpcrawl.errors import UsageError
from ftpcrawl.model import listings
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.listings import COMPLETE, DENIED, LINKED, START, Listing
from ftpcrawl.model.local_names import local_path
from ftpcrawl.model.paths import is_within_any, join, lineage, resolved
from ftpcrawl.transfer import remote_versions
from ftpcrawl.transfer.context import GetContext, GetSite
from ftpcrawl.transfer.mirror import tops
from ftpcrawl.transfer.wanted import ASKED, FAILED, SKIPPED, Wanted
from ftpcrawl.walk import report, walking

_MOST_EXPECTED = 20_000  # files


async def gather(site: GetSite, context: GetContext, note: Callable[[Listing], object]) -> None:
    """Add the files at the site's starts to those that are wanted. `note` is given each listing."""
    walk = site.walk
    # What an earlier run fetched is probably still there, so it is asked about at once.
    expected: list[bytes] = []
    unknown = []
    for start in walk.starts:
        fetched = context.ledger.paths_below(site.id, start)
        below = list(itertools.islice(fetched, max(_MOST_EXPECTED - len(expected), 1)))
        if not below:
            unknown.append(start)
        elif site.is_unfiltered:
            expected += below
    files = await remote_versions.files_among(site.source, unknown)
    walk.starts = [start for start in walk.starts if start not in files]
    parents = {each for folder in set(map(dirname, expected)) for each in lineage(folder)}
    folders = sorted(each for each in parents if is_within_any(each, walk.starts))
    has_begun = asyncio.Event()

    async def trace_tops() -> None:
        await has_begun.wait()
        for top, real in (await tops.real_paths(site, note)).items():
            site.real_paths.add(top, real)

    await all_or_none(
        [
            _walk(site, folders, context, note, has_begun),
            remote_versions.ask_ahead(site, [] if walk.options.delay else expected),
            trace_tops(),
        ]
    )
    context.wanted.add(
        Wanted(site.id, path, basename(path)).adopt(told).end(ASKED) for path, told in files.items()
    )


async def _walk(
    site: GetSite,
    expected: list[bytes],
    context: GetContext,
    note: Callable[[Listing], object],
    has_begun: asyncio.Event,
) -> None:
    """Set `has_begun` once the site's tops are known."""
    wanted, walk = context.wanted, site.walk
    free_bytes = context.destination.free_bytes()
    async for item in walking.items_of(walk, expected):
        if not has_begun.is_set():
            site.tops = set(walk.starts) - set(walk.holders)
            has_begun.set()
        item.drop_repeats()
        files: list[Wanted] = []
        for listing in item.listings:
            if listing.status == COMPLETE and context.request.output and site.tops:
                raise UsageError("--output names one file, but that URL is a folder; use --to.")
            if listing.directory.origin == LINKED and listing.status == COMPLETE:
                wanted.add(files)
                files.clear()
                wanted.drop(site.id, listing.directory.path)
            if site.has_walked(listing.directory.path):
                note(listing)
            files += _wanted_in(site, listing, context, free_bytes)
            context.progress.total_files += len(listing.entries)
        wanted.add(files)
        for listing in report.count(item):
            path = listing.directory.path
            state = SKIPPED if listing.status == listings.SKIPPED else FAILED
            reason = f"the folder was not listed in full: {listing.reason}"
            if listing.directory.origin == START and listing.status == DENIED:
                reason = f"it is not there, or is forbidden ({listing.reason})"
                if b"*" in path or b"?" in path:
                    reason += "; for a pattern, use --include"
            wanted.drop(site.id, path)
            wanted.add([Wanted(site.id, path, b"", DIR).end(state, reason)])
    if walk.source.error or (walk.tally.error and not walk.tally.refused_start):
        cause = walk.source.error or str(walk.tally.error).rstrip(".")
        for start in walk.starts:
            wanted.drop(site.id, start)
            wanted.add([Wanted(site.id, start, b"", DIR).end(FAILED, cause)])


def _wanted_in(
    site: GetSite, listing: Listing, context: GetContext, free_bytes: int
) -> Iterator[Wanted]:
    folder, request = listing.directory.path, context.request
    is_named = folder in site.walk.holders
    top = folder if is_named else site.top_of(folder) or folder
    below = b"" if request.flat else folder[len(top) :].lstrip(b"/")
    entries = listing.matching()
    # With one URL, no other folder's files can have these files' names.
    is_alone = len(site.walk.starts) == 1 and context.sites == 1 and not (request.flat or is_named)
    if request.dry_run and is_alone and not listing.whole and _is_new(below, context):
        entries = context.new_folders.take(site.id, folder, below, entries, free_bytes)
    for name, kind, size, mtime, precision, target in entries:
        if kind != DIR:
            local = b"%s/%s" % (below, name) if below else name
            file = Wanted(site.id, join(folder, name), local, kind, size, mtime, precision)
            file.target = target and resolved(folder, target)
            file.is_named = is_named
            yield file
    if listing.status == COMPLETE and not (listing.entries or listing.included or request.flat):
        yield Wanted(site.id, folder, below, DIR).end(ASKED)


def _is_new(local: bytes, context: GetContext) -> bool:
    keeps_its_name = not local or (local.isascii() and local_path(local, None) == local)
    return keeps_its_name and context.destination.has_nothing_in(local)
