"""Ask a site for the versions of the wanted files, since listings give only rough times."""

from collections.abc import Mapping, Sequence
from posixpath import dirname

from ftpcrawl.concurrency import all_or_none
from ftpcrawl.model.entries import FILE, LINK, SECOND, Version
from ftpcrawl.model.listings import START, Directory
from ftpcrawl.model.paths import ROOT, is_plain, join
from ftpcrawl.sources.source import Question, Source, Stat, giving_up_on_failure
from ftpcrawl.transfer.context import GetSite
from ftpcrawl.transfer.ledger import Record
from ftpcrawl.transfer.wanted import ASKED, FAILED, TO_LINK, UNASKED, Wanted
from ftpcrawl.walk.listing_queue import listings_of

_FEWEST_AHEAD = 4
_FILES_FOR_A_CONNECTION = 100


async def files_among(source: Source, paths: Sequence[bytes]) -> dict[bytes, Version]:
    """Return those paths that are plainly files. Their folders, which may be huge, go unlisted."""
    plain = [path for path in paths if path != ROOT and is_plain(path)]
    stats: Sequence[Stat] = ()
    with giving_up_on_failure(source):
        stats = await source.stat([Question(path, may_be_folder=True) for path in plain])
    versions = (stat.version for stat in stats)
    return {path: told for path, told in zip(plain, versions, strict=False) if None not in told}


async def ask_ahead(site: GetSite, paths: Sequence[bytes]) -> None:
    """Ask for the times of files that are expected, while the site is still being listed."""
    if len(paths) < _FEWEST_AHEAD:
        return
    source = site.source
    # Each check logs in on a connection of its own, and one is left to the listing.
    logins = min(1 + len(paths) // _FILES_FOR_A_CONNECTION, max(source.connections - 1, 1))
    with giving_up_on_failure(source):
        await all_or_none(source.check() for _ in range(logins))
        if source.findings.traits.pipelining:  # or else a listing may make it needless
            stats = await source.stat([Question(path, needs_size=False) for path in paths])
            site.times = {path: each.version.mtime for path, each in zip(paths, stats, strict=True)}


def is_vouched_for(site: GetSite, file: Wanted, record: Record | None) -> bool:
    """Return whether the time of a file that was just listed is known with no further question."""
    if told := site.times.get(file.path):
        file.adopt(Version(None, told))
        return True
    if not record or file.precision != SECOND or record.source != file.source:
        return False
    return file.mtime == record.mtime and file.size in (record.stamp.size, record.told_size)


async def ask(site: GetSite, files: Sequence[Wanted]) -> None:
    """Leave none of these files UNASKED."""
    with giving_up_on_failure(site.source):
        stats = await site.source.stat(list(map(_question, files))) if files else ()
        for file, stat in zip(files, stats, strict=True):
            _take_answer(file, stat)
    for file in files:
        if file.state == UNASKED:
            file.end(FAILED, site.source.error)
    untimed = (
        f for f in files if f.state == ASKED and f.type == FILE and not (f.is_listed or f.is_told)
    )
    await _list_for_times(site, {file.path: file for file in untimed if not file.is_pinned})


def _question(file: Wanted) -> Question:
    needs_size = file.size is None or not file.is_listed
    return Question(file.path, file.size, needs_size, may_be_folder=file.type == LINK)


def _take_answer(file: Wanted, stat: Stat) -> None:
    size = stat.version.size
    if stat.is_folder and file.is_pinned:
        file.end(FAILED, "it is now a folder")
    elif stat.is_folder:
        file.end(TO_LINK)
    elif cause := stat.refusal or stat.failure:
        file.end(FAILED, cause)
    elif file.is_pinned and size not in (None, file.size):
        file.end(FAILED, f"it now has {size:,} bytes, but the manifest gives {file.size:,}")
    else:
        file.adopt(stat.version).end(ASKED, file.reason)


async def _list_for_times(site: GetSite, files: Mapping[bytes, Wanted]) -> None:
    """Look up in their folders the catalogued files whose times the server has not told."""
    directories = (Directory(folder, origin=START) for folder in set(map(dirname, files)))
    async for listing in listings_of(site.walk.lister, directories):
        for name, kind, size, mtime, precision, _ in listing.entries:
            if kind == FILE and (file := files.get(join(listing.directory.path, name))):
                file.size, file.mtime, file.precision = size, mtime, precision
