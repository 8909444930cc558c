"""Find the fetched files that their server has withdrawn, and prune those of which that is certain.

A file is withdrawn if a complete listing lacks it. It is deleted only if it is also unaltered,
the server says that it is missing, and the removal is not one that `holds` keeps waiting.
"""

import contextlib
import functools
import heapq
import itertools
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from ftpcrawl.batches import batched
from ftpcrawl.model.entries import DIR, FILE, LINK
from ftpcrawl.model.globs import exclusion
from ftpcrawl.model.listings import COMPLETE, MAYBE_UNREADABLE, START, Directory
from ftpcrawl.model.local_names import local_path
from ftpcrawl.model.names import shown
from ftpcrawl.model.paths import ROOT, join, lineage, outermost
from ftpcrawl.model.sites.removal import is_placeholder
from ftpcrawl.sources.source import Question, Stat, giving_up_on_failure
from ftpcrawl.transfer.checking.hashing import sha256_of
from ftpcrawl.transfer.context import GetContext, GetSite
from ftpcrawl.transfer.destination import status_in
from ftpcrawl.transfer.ledger import Record
from ftpcrawl.transfer.mirror.holds import Holds
from ftpcrawl.transfer.mirror.other_ledgers import OtherLedgers
from ftpcrawl.transfer.verdicts import Found
from ftpcrawl.transfer.wanted import (
    FAILED,
    MISSING,
    PRUNED,
    SKIPPED,
    WITHDRAWN,
    Wanted,
    source_of,
)
from ftpcrawl.walk.listing_queue import listings_of

_AT_ONCE = 10_000  # files


async def settle(site: GetSite, context: GetContext, others: OtherLedgers) -> None:
    """Add a row for each withdrawn file: below the URLs, or among those that came as MISSING."""
    wanted = context.wanted
    for lost in list(wanted.each(MISSING, site=site.id)):
        wanted.drop(site.id, lost.path)
        if file := _copy_here(site, context, others, lost.path, lost.local):
            file.answers = lost.answers
            wanted.add([file])
    wanted.add(_suspects(site, context, others))
    holds = Holds(site, context)
    for files in batched(wanted.each(MISSING, site=site.id), _AT_ONCE):
        await _ask(site, context, files, holds)
    for file in wanted.each(MISSING, site=site.id):
        wanted.save([await _settled(file, context, holds)])


def _suspects(site: GetSite, context: GetContext, others: OtherLedgers) -> Iterator[Wanted]:
    """Yield the fetched files that are still here, and that the walk would have shown."""
    is_in_view = functools.cache(lambda: _in_view(site, context))
    for top in outermost(site.tops):
        fetched = heapq.merge(
            context.ledger.paths_below(site.id, top), others.paths_below(site.id, top)
        )
        for path in _without(fetched, site, context, top):
            below = (
                posixpath.basename(path) if context.request.flat else path[len(top) :].lstrip(b"/")
            )
            local = local_path(below, site.walk.charset)
            if is_in_view()(path) and (file := _copy_here(site, context, others, path, local)):
                yield file


def _without(
    paths: Iterable[bytes], site: GetSite, context: GetContext, top: bytes
) -> Iterator[bytes]:
    """Yield once each of these ordered paths that is not wanted."""
    wanted = context.wanted.paths_below(site.id, top)
    current: bytes | None = b""
    for path, _ in itertools.groupby(paths):
        while current is not None and current < path:
            current = next(wanted, None)
        if current != path:
            yield path


def _in_view(site: GetSite, context: GetContext) -> Callable[[bytes], bool]:
    """Return a test for the paths that the walk would have shown."""
    options, included = site.walk.options, site.walk.plan.included
    excluded = exclusion(options.exclude, options.charset)
    unlisted = {f.path for f in context.wanted.each(FAILED, SKIPPED, site=site.id) if f.type == DIR}

    def is_in_view(path: bytes) -> bool:
        if (excluded and excluded(path)) or (included and not included.matches(path)):
            return False
        levels = path.count(b"/") - (site.top_of(path) or ROOT).rstrip(b"/").count(b"/") - 1
        return levels <= options.depth and unlisted.isdisjoint(lineage(path))

    return is_in_view


def _copy_here(
    site: GetSite, context: GetContext, others: OtherLedgers, path: bytes, usual: bytes
) -> Wanted | None:
    """Return the copy of a server's file that `get` has put here, if it is still here.

    `usual` is the local name that this run would give it.
    """
    source = source_of(site.id, path)
    records: dict[bytes, Record | None] = {usual: None, **context.ledger.copies_of(source)}
    for local, own in records.items():
        there = context.destination.status(local)
        record = others.record_of(local, source, there, own)
        if there and record and not record.is_present:
            file = Wanted(site.id, path, local, LINK if record.link else FILE, state=MISSING)
            file.size, file.mtime = None if record.link else there.st_size, record.mtime
            return file
    return None


async def _ask(site: GetSite, context: GetContext, files: list[Wanted], holds: Holds) -> None:
    """Leave MISSING only the files that a listing lacks, and that the server says are missing."""
    lacking = await _lacking(site, files, holds)
    gone = [file for file in files if not lacking.isdisjoint(lineage(file.path))]
    told: dict[bytes, Stat] = {}
    with giving_up_on_failure(site.source):
        stats = await site.source.stat([Question(file.path, may_be_folder=True) for file in gone])
        told = {file.path: each for file, each in zip(gone, stats, strict=True)}
    if site.source.error:
        cause = f"{site.id} could not be asked about withdrawn files: {site.source.error}."
        context.remarks.troubles.append(cause)
    for file in files:
        answer = told.get(file.path)
        if not answer or (any(answer.version) and not answer.is_folder):
            context.wanted.drop(site.id, file.path)  # it is hidden, or there is no telling
        elif answer.is_missing or (answer.is_folder and file.path in lacking):
            holds.add(file.path)
        else:
            file.end(WITHDRAWN).doubt(
                "no listing has it, but the server does not say that it is gone"
            )
            context.wanted.save([file])


async def _lacking(site: GetSite, files: list[Wanted], holds: Holds) -> set[bytes]:
    """Return the paths, of these files or on the way to them, that a complete listing lacks."""
    expected: dict[bytes, dict[bytes, bool]] = defaultdict(dict)  # by folder: name, and is a folder
    for file in files:
        for folder, child in itertools.pairwise(lineage(file.path)):
            if site.top_of(folder) or not site.tops:
                expected[folder][posixpath.basename(child)] = child != file.path
    lacking, has_content = set[bytes](), set[bytes]()
    directories = [Directory(folder, origin=START) for folder in expected]
    async for listing in listings_of(site.plain_lister, directories):
        folder, names = listing.directory.path, expected[listing.directory.path]
        for name, kind, *_ in listing.entries:
            if name in names and (kind == DIR) == names[name]:
                del names[name]
        if not all(is_placeholder(entry.name) for entry in listing.entries):
            has_content.add(folder)
        if listing.status == COMPLETE and listing.until is None and names:
            lacking.update(join(folder, name) for name in names)
            is_doubted = listing.doubt == MAYBE_UNREADABLE
            holds.note_loser(folder, is_blank=folder not in has_content, is_doubted=is_doubted)
    return lacking


async def _settled(file: Wanted, context: GetContext, holds: Holds) -> Wanted:
    request, record = context.request, context.ledger.record(file.local)
    found = Found(context.destination.status(file.local), record)
    file.end(WITHDRAWN)
    if not (record and found.is_fetched):
        return file.doubt("it is kept, since it was altered here")
    file.sha256, file.checked = record.sha256, record.checked
    origin = f"it came from {shown(record.real)}, and " if record.real else ""
    if holds.is_waiting(file, record):
        return file.doubt(f"{origin}it is kept, since its removal is held")
    if not request.prune:
        return file.doubt(f"{origin}the server no longer has it; --prune would delete it")
    if request.dry_run:
        return file.end(PRUNED, f"{origin}it would be deleted")
    try:
        if not await _has_its_bytes(file, record, context):
            return file.doubt("it is kept, since its bytes were altered here")
        return file.end(PRUNED, origin + _prune(file, record, context))
    except OSError as error:
        return file.end(FAILED, f"it is withdrawn, but could not be deleted ({error.strerror})")


async def _has_its_bytes(file: Wanted, record: Record, context: GetContext) -> bool:
    """A size and a time are too little to go by, for what can never be fetched again."""
    if not record.sha256 or context.request.backup_dir:
        return True
    return await sha256_of(context.destination, file.local) == record.sha256


def _prune(file: Wanted, record: Record, context: GetContext) -> str:
    """Return a clause that says what has become of it."""
    name = posixpath.basename(file.local)
    with context.destination.folder_of(file.local) as folder:
        if not Found(status_in(folder, name), record).is_fetched:
            raise OSError(0, "it has just been altered")
        kept = context.backups.keep(folder, file.local)
        os.unlink(name, dir_fd=folder)
    context.ledger.drop(file.local)
    with contextlib.suppress(OSError):
        context.destination.remove_empty_folders(file.local)
    return f"it was moved to {kept}" if kept else "it was deleted"
