"""Ask a site for the versions of the wanted files, since listings give only rough times."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from posixpath import dirname
from typing import TypeVar

from ftpcrawl.batches import batched
from ftpcrawl.model.entries import FILE, LINK, SECOND, Version
from ftpcrawl.model.listings import START, Directory
from ftpcrawl.model.paths import join
from ftpcrawl.model.source_errors import RefusedError
from ftpcrawl.model.urls import is_sendable
from ftpcrawl.reactor import all_or_none, from_twisted
from ftpcrawl.sources.ftp import file_facts
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.listing import probe
from ftpcrawl.transfer.ledger import Ledger
from ftpcrawl.transfer.source import Source, share_out
from ftpcrawl.transfer.wanted import ASKED, FAILED, SKIPPED, UNASKED, Wanted, WantedFiles
from ftpcrawl.walk.listing_queue import listings_of

_T = TypeVar("_T")
_WORTH_A_TRIAL = 4  # files, for finding out whether commands may be queued
_BYTES_PER_COMMAND = 70
_UNQUEUED_BATCH, _LEAST_SHARE = 4, 100


async def files_among(source: Source, paths: Sequence[bytes]) -> dict[bytes, Version]:
    """Return those paths that are plainly files. Their folders, which may be huge, go unlisted."""
    found = {}

    async def ask(session: Session, batch: Sequence[bytes]) -> None:
        are_folders = await file_facts.are_folders(session, batch)
        others = [path for path, is_folder in zip(batch, are_folders, strict=True) if not is_folder]
        told = await file_facts.versions(session, [(path, None) for path in others])
        found.update({p: v for p, v in zip(others, told, strict=True) if None not in v})

    plain = [path for path in paths if path != b"/" and not file_facts.may_be_misread(path)]
    await _in_batches(source, plain, len(plain), ask)
    return found


async def ask_ahead(source: Source, paths: Sequence[bytes]) -> None:
    """Ask for the times of files that are expected, while the site is still being listed."""

    async def ask(session: Session, batch: Sequence[bytes]) -> None:
        told = await file_facts.versions(session, [(path, 0) for path in batch])
        source.times |= {path: each.mtime for path, each in zip(batch, told, strict=True)}

    async def log_in(_: int) -> None:
        await from_twisted(source.client.run(file_facts.go_binary))

    logins = share_out(
        source, range(min(len(paths) // _LEAST_SHARE, source.connections - 2)), log_in
    )
    await all_or_none([_try_queueing(source, len(paths)), logins])
    if source.client.abilities.may_queue:  # or else a listing may make it needless
        await _in_batches(source, filter(_is_usual, paths), len(paths), ask)


async def ask_versions(source: Source, site: str, wanted: WantedFiles, ledger: Ledger) -> None:
    """Leave none of the site's files UNASKED, unless the site is lost."""

    def is_vouched_for(file: Wanted) -> bool:
        if not file.is_listed or file.type != FILE or file.size is None:
            return False
        if told := source.times.get(file.path):
            return bool(adopt(file, Version(None, told)))
        is_exact = file.precision == SECOND
        return is_exact and (file.size, file.mtime) in ledger.copies_of(file.source).values()

    wanted.save(f.end(ASKED) for f in wanted.each(UNASKED, site=site) if is_vouched_for(f))
    source.times.clear()

    async def ask(session: Session, batch: Sequence[Wanted]) -> None:
        await _ask_about(session, batch)
        wanted.save(batch)

    await _in_batches(
        source, wanted.each(UNASKED, site=site), wanted.count(UNASKED, site=site)[0], ask
    )
    await _list_for_times(source, site, wanted)


async def _ask_about(session: Session, files: Sequence[Wanted]) -> None:
    """Give each file the version that the server has now, or a state that says why it has none."""
    links = [file for file in files if file.type == LINK and is_sendable(file.path)]
    are_folders = await file_facts.are_folders(session, [link.path for link in links])
    for link in (link for link, is_folder in zip(links, are_folders, strict=True) if is_folder):
        link.end(SKIPPED, "it is a link to a folder")
    files = [file for file in files if file.state != SKIPPED]
    usual = [file for file in files if _is_usual(file.path)]
    asked = [(file.path, file.size if file.is_listed else None) for file in usual]
    for file, told in zip(usual, await file_facts.versions(session, asked), strict=True):
        adopt(file, told).end(ASKED)
    for file in (file for file in files if not _is_usual(file.path)):
        try:
            adopt(file, await file_facts.version_of(session, file.path, file.size)).end(ASKED)
        except RefusedError as error:
            file.end(FAILED, error)


def adopt(file: Wanted, told: Version) -> Wanted:
    if told.size is not None:
        file.size = told.size
    file.is_told = told.mtime is not None
    if file.is_told:
        file.mtime, file.precision = told.mtime, SECOND
    elif file.type == LINK:  # the listing gave the link's own time
        file.mtime = file.precision = None
    return file


def _is_usual(path: bytes) -> bool:
    return is_sendable(path) and not path[-1:].isspace() and 0xFF not in path


async def _try_queueing(source: Source, files: int) -> None:
    client, abilities = source.client, source.client.abilities
    is_untried = not abilities.is_probed and abilities.keeps_queue is None
    if is_untried and files >= _WORTH_A_TRIAL and client.options.pipelining:
        await from_twisted(client.run(probe.try_queueing))


async def _in_batches(
    source: Source,
    items: Iterable[_T],
    count: int,
    step: Callable[[Session, Sequence[_T]], Awaitable[None]],
) -> None:
    client, abilities = source.client, source.client.abilities
    await _try_queueing(source, count)
    size = _UNQUEUED_BATCH
    if abilities.may_queue:  # spread out, since each connection's window starts small
        share = max(count // source.connections + 1, _LEAST_SHARE)
        size = min(abilities.window // _BYTES_PER_COMMAND, share)

    async def work(batch: Sequence[_T]) -> None:
        await from_twisted(client.run(lambda session: step(session, batch)))

    await share_out(source, batched(items, size), work)


async def _list_for_times(source: Source, site: str, wanted: WantedFiles) -> None:
    """Look up in their folders the catalogued files of which MDTM has told nothing."""
    folders = {dirname(file.path) for file in wanted.each_untimed(site)}
    async for listing in listings_of(source.client, (Directory(f, origin=START) for f in folders)):
        for name, kind, size, mtime, precision, _ in listing.entries:
            file = wanted.at(site, join(listing.directory.path, name))
            if file and kind == FILE and not file.is_told:
                file.size, file.mtime, file.precision = size, mtime, precision
                wanted.save([file])
