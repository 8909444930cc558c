"""List many folders at once on one connection, and decide which to try again."""

import asyncio
import contextlib
import posixpath
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from dataclasses import dataclass, field

import asyncssh
from asyncssh import SFTPName

from ftpcrawl.concurrency import all_or_none, share_out
from ftpcrawl.config.options import Options
from ftpcrawl.model.entries import LINK, Entry
from ftpcrawl.model.listings import (
    DENIED,
    FAILED,
    LINKED,
    LISTED,
    PARTIAL,
    SKIPPED,
    Directory,
    Listing,
)
from ftpcrawl.model.names import shown
from ftpcrawl.model.paths import RealPaths, is_within_any, join
from ftpcrawl.model.source_errors import LimitError, RefusedError, SiteLostError, TryAgainError
from ftpcrawl.sources.sftp.client import Client, blame
from ftpcrawl.sources.sftp.entries import (
    SYSTEM_FOLDERS,
    entry_of,
    is_open_folder,
    on_server,
    with_target,
)
from ftpcrawl.sources.sftp.session import LONGEST_PATH, MissingError, Session, StalledError
from ftpcrawl.sources.source import Listed

_MOST_SLOTS, _MOST_AT_ONCE = 8, 256  # batches, and the folders that are open in all of them
_ENTRIES_FOR_A_FOLDER = 250  # of a batch's room, for each that it has open
_MOST_PARTS_AHEAD = 32  # of one folder. OpenSSH sends 100 entries in each.
_TYPES_BY_LETTER = {b"d": asyncssh.FILEXFER_TYPE_DIRECTORY, b"l": asyncssh.FILEXFER_TYPE_SYMLINK}
_SYSTEM_NAMES = tuple(map(posixpath.basename, SYSTEM_FOLDERS))


@dataclass
class _Batch:
    todo: deque[Directory]
    room: int  # entries that it may still take into memory
    listings: list[Listing] = field(default_factory=list)
    refused: list[Listing] = field(default_factory=list)  # perhaps only for being one of many
    again: list[Directory] = field(default_factory=list)


class FolderLister:
    def __init__(self, client: Client, options: Options) -> None:
        self._client, self._options = client, options
        self._most_at_once = _MOST_AT_ONCE
        self._real_paths = RealPaths()
        self._running, self._stopping_others = asyncio.Semaphore(_MOST_SLOTS), asyncio.Lock()

    @property
    def at_once(self) -> int:
        return 1 if self._client.is_serial else self._most_at_once

    @property
    def slots(self) -> int:
        return min(self.at_once, _MOST_SLOTS)

    async def list(self, directories: Sequence[Directory], max_entries: int) -> Listed:
        batch = _Batch(deque(directories), max_entries)
        async with self._running:
            await self._work(batch)
        if batch.refused:
            await self._ask_again(batch)
        return batch.listings, [*batch.again, *batch.todo]

    async def _ask_again(self, batch: _Batch) -> None:
        """Believe the refusals only if they are repeated while no other folder is open."""
        second = _Batch(deque(each.directory for each in batch.refused), max(batch.room, 1))
        async with self._alone():
            await self._work(second)
        batch.again += [*second.again, *second.todo]
        batch.listings += second.listings
        if second.listings:
            self._most_at_once = max(self._most_at_once // 4, 1)
            batch.again += [each.directory for each in second.refused]
        else:
            batch.listings += second.refused

    @contextlib.asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        async with self._stopping_others, contextlib.AsyncExitStack() as stack:
            for _ in range(_MOST_SLOTS):
                await stack.enter_async_context(self._running)
            yield

    async def _work(self, batch: _Batch) -> None:
        async def worker() -> None:
            while batch.todo:
                await self._list_one(batch, batch.todo.popleft())
                if batch.again or batch.room <= 0:
                    return

        workers = min(self.at_once // self.slots, batch.room // _ENTRIES_FOR_A_FOLDER)
        await all_or_none([worker() for _ in range(min(max(workers, 1), len(batch.todo)))])

    async def _list_one(self, batch: _Batch, directory: Directory) -> None:
        is_alone = self._client.is_serial
        try:
            batch.listings.append(await self._read(await self._client.session(), batch, directory))
        except MissingError as error:
            batch.listings.append(Listing(directory, DENIED, str(error)))
        except RefusedError as error:
            batch.refused.append(Listing(directory, DENIED, str(error)))
        except (SiteLostError, LimitError) as error:
            batch.listings.append(Listing(directory, FAILED, str(error)))
        except TryAgainError as error:
            failures = directory.failures + blame(error, is_alone=is_alone)
            if failures >= self._options.retries + 1:
                batch.listings.append(Listing(directory, FAILED, str(error)))
            else:
                batch.again.append(directory._replace(failures=failures))

    async def _read(self, session: Session, batch: _Batch, directory: Directory) -> Listing:
        path, listing = on_server(session, directory.path), Listing(directory)
        locating = session.real_path(path)
        is_suspect = directory.origin == LINKED or posixpath.basename(path) in _SYSTEM_NAMES
        if is_suspect and _is_unasked_system_folder(directory, await locating or path):
            return Listing(directory, SKIPPED, "it is the system's own; name it to list it")
        handle = await session.open_folder(path)
        try:
            async with contextlib.aclosing(_parts(session, handle)) as parts:
                received = 0
                async for names in parts:
                    received += len(names) or 1
                    if received > self._options.max_directory_entries + 2:  # with its dots
                        most = self._options.max_directory_entries
                        raise LimitError(f"it has more than {most:,} entries")
                    entries = await _entries(session, listing, names)
                    batch.room -= len(entries)
                    listing.add(entries, listing.count + len(entries) + batch.room)
        except RefusedError as error:
            if not listing.count:
                raise
            listing.status, listing.reason = PARTIAL, f"its listing broke off ({error})"
        finally:
            session.release(handle)
        if not listing.has_content:  # OpenSSH lists nothing of a folder that cannot be entered
            await session.stat(join(path, b"."))
        listing.real = await self._if_elsewhere(session, directory, await locating)
        return listing

    async def _if_elsewhere(
        self, session: Session, directory: Directory, real: bytes | None
    ) -> bytes | None:
        """Return a folder's real path, unless that is where it was expected to be."""
        path = expected = directory.path
        if real and directory.origin != LISTED:
            self._real_paths.add(path, real)
        elif known := self._real_paths.find(path):
            expected = known
        elif real != path:  # a walk that is resumed may not have listed its start
            parent, name = posixpath.split(on_server(session, path))
            expected = join(await session.real_path(parent) or parent, name)
        return None if real == expected else real


def _is_unasked_system_folder(directory: Directory, real: bytes) -> bool:
    if directory.origin == LINKED:
        return is_within_any(real, SYSTEM_FOLDERS)
    return directory.origin == LISTED and real in SYSTEM_FOLDERS


async def _parts(session: Session, handle: bytes) -> AsyncGenerator[list[SFTPName[bytes]], None]:
    """Yield a folder's names. The longer it proves to be, the further ahead it asks."""
    asked = deque(session.names(handle) for _ in range(1 if session.is_serial else 2))
    count = 0
    while (names := await asked.popleft()) is not None:
        count += 1
        ahead = 1 if session.is_serial else min(2 * count - 1, _MOST_PARTS_AHEAD)
        asked.extend([session.names(handle) for _ in range(ahead - len(asked))])
        yield names
    for late in asked:
        with contextlib.suppress(RefusedError):
            if await late:
                raise session.end(StalledError("it answered out of order"), is_crowded=True)


async def _entries(session: Session, listing: Listing, names: list[SFTPName[bytes]]) -> list[Entry]:
    entries = []
    if any(each.attrs.permissions is not None for each in names):
        listing.note_writable(each.filename for each in names if is_open_folder(each.attrs))
    for each in names:
        name, attributes = each.filename, each.attrs
        if name in (b".", b".."):
            listing.dots += 1
            continue
        if b"/" in name or b"\0" in name or not 0 < len(name) <= LONGEST_PATH:
            listing.status = PARTIAL
            listing.reason = f"a name that no file can have was left out: {shown(name[:200])}"
            continue
        if attributes.type == asyncssh.FILEXFER_TYPE_UNKNOWN:
            attributes.type = _TYPES_BY_LETTER.get(each.longname[:1], attributes.type)
        if entry := entry_of(name, attributes):
            entries.append(entry)

    async def trace(at: int) -> None:
        path = join(listing.directory.path, entries[at].name)
        entries[at] = await with_target(session, entries[at], path)

    if links := [at for at, entry in enumerate(entries) if entry.type == LINK]:
        await share_out(min(len(links), _MOST_AT_ONCE), links, trace)
    return entries
