"""The one way from a source to a file's bytes, for `get`, `cat`, archives, fsspec and the website.

Its rules:

- Bytes are of one version. A transfer to the end of the file vouches for that itself, and after any
  other the server is asked again.
- No transfer starts part-way on the server's word alone. See `reading.offsets`.
- A transfer that breaks off goes on, for as long as it gets further. It starts a little early, and
  must agree with what has come.
- A refusal is believed only of a transfer that ran alone. See `reading.transfer_limit`.
- If a file's length is not the size that was told, the server's other word for it may be right.
- Where a link could lead to what is private, the way to the file is checked before its transfer
  opens, and again before any of its bytes is passed on.
"""

import asyncio
import posixpath
from collections import deque
from collections.abc import AsyncGenerator, Callable, Collection
from functools import partial

from ftpcrawl.config.options import Options
from ftpcrawl.model.entries import FILE, Entry, Version
from ftpcrawl.model.paths import Link
from ftpcrawl.model.sites.roots import unknown_link
from ftpcrawl.model.source_errors import ChangedError, RefusedError, TryAgainError
from ftpcrawl.sources.source import Question, Source, Stat, Take
from ftpcrawl.transfer.rate_limit import RateLimit
from ftpcrawl.transfer.reading.byte_range import ByteRange as ByteRange
from ftpcrawl.transfer.reading.copying import RangeCopy
from ftpcrawl.transfer.reading.offsets import Offsets
from ftpcrawl.transfer.reading.transfer_limit import TransferLimit
from ftpcrawl.transfer.streams import held_until
from ftpcrawl.walk.locating import links_to

Links = Collection[Link] | None  # the only ones that the way to a file may have; None allows any
_CHANGED = "it changed while it was being fetched"


class Reader:
    """One site's files. Its methods, and those of its files, raise SourceError."""

    def __init__(self, source: Source, options: Options, rate: RateLimit | None = None) -> None:
        self.source, self.options, self.rate = source, options, rate
        self.limit = TransferLimit()
        self.offsets = Offsets(source, self.limit)
        # The bytes before where the last read stopped, which prove a read that goes on from there.
        self.last_read: dict[tuple[bytes, Version, int], bytes] = {}

    @property
    def connections(self) -> int:
        return 1 if self.options.delay else self.source.connections

    @property
    def files_at_once(self) -> int:
        """How many small files may be under way, since one connection may carry several."""
        each = 1 if self.options.delay else self.source.findings.files_per_connection
        return self.connections * each

    async def open(
        self, path: bytes, listed_size: int | None = None, links: Links = None
    ) -> "RemoteFile":
        """Return the version that the server has now."""
        return RemoteFile(self, path, (await self.stat(path, listed_size, links)).version, links)

    async def stat(self, path: bytes, listed_size: int | None, links: Links) -> Stat:
        listed = None if links is None else await self.plain_file(path, links)
        (told,) = await self.source.stat([Question(path, listed_size)])
        if told.failure:
            raise TryAgainError(told.failure)
        if told.refusal:
            raise RefusedError(told.refusal)
        if listed and listed.size not in (None, told.version.size):
            raise ChangedError("it changed while it was being checked")
        return told

    async def plain_file(self, path: bytes, links: Links) -> Entry:
        """Return its entry, if the listings show a file to which no other link leads."""
        found = set() if links is None else await links_to(self.source, posixpath.dirname(path))
        entry = await self.source.entry(path)
        if unknown_link(found, links or ()) or not entry or entry.type != FILE:
            raise RefusedError("it is no longer the plain file that was crawled")
        return entry

    async def can_start_at(self, file: "RemoteFile", offset: int) -> bool:
        """Return whether the server has been seen to heed offsets as large as this."""
        return await self.offsets.can_start_at(file, offset, is_spare=False)


class RemoteFile:
    """One version of one file."""

    def __init__(self, reader: Reader, path: bytes, version: Version, links: Links = None) -> None:
        self.reader, self.path, self.version, self._links = reader, path, version, links
        self.received = 0  # bytes
        self._other_size: int | None = None  # that the server also gives for this very version
        self._is_corrected = False

    @property
    def size(self) -> int:
        if self.version.size is None:
            raise RefusedError("the server does not tell its size")
        return self.version.size

    async def confirm(self) -> None:
        """Raise ChangedError unless the server still has this version, as far as it is known."""
        size, mtime = self.version
        told = await self.reader.stat(self.path, size, self._links)
        if mtime is not None and told.version.mtime is None:
            if told.is_missing:
                raise RefusedError("it is no longer there")
            raise TryAgainError("the server no longer tells its time")
        if mtime not in (None, told.version.mtime):
            raise ChangedError(_CHANGED)
        if size is not None and told.version.size not in (size, self._other_size):
            if self._is_corrected or await self._listed_size() != size:
                raise ChangedError(_CHANGED)
            self._other_size = told.version.size

    async def correct_size(self) -> bool:
        """Take the server's other word for the size, once, since this one has proved wrong.

        Call it just after `confirm`. Return False if there is no other.
        """
        wrong = self.version.size
        if self._is_corrected or wrong is None:
            return False
        right = await self._listed_size() if self._other_size is None else self._other_size
        if right in (None, wrong):
            if wrong:
                return False
            right = None  # a file that is made as it is sent is said to be empty
        self.version = self.version._replace(size=right)
        self._other_size, self._is_corrected = wrong, True
        return True

    async def as_it_is_now(self) -> "RemoteFile":
        """Return the present version, with its listed size if it tells no other."""
        # Given a size, a source notices if it is answered for another file.
        later = await self.reader.open(self.path, self.version.size, self._links)
        if later.version.size == self.version.size:  # which may be only what it was given
            later = await self.reader.open(self.path, None, self._links)
        if later.version.size is None:
            later.version = later.version._replace(size=await self._listed_size())
        return later

    async def _listed_size(self) -> int | None:
        entry = await self.reader.source.entry(self.path)
        return entry.size if entry and entry.type == FILE else None

    async def read(self, start: int, stop: int, *, may_skip: bool = True) -> bytes:
        """Return a range. Unless it `may_skip`, a server with no ranges is a CannotResumeError."""
        pieces: list[bytes] = []
        before = self.reader.last_read.get((self.path, self.version, start), b"")
        wanted = ByteRange(start, self._stop(stop), may_skip, before, is_size_promised=True)
        await self.copy(wanted, lambda data, _: pieces.append(data), rewind=pieces.clear)
        if self._links is not None and wanted.stop is None:  # any other range has been confirmed
            await self.reader.plain_file(self.path, self._links)
        if wanted.stop is not None:
            self.reader.last_read = {(self.path, self.version, stop): wanted.tail.joined()}
        return b"".join(pieces)

    def stream(
        self, start: int = 0, stop: int | None = None, *, is_size_promised: bool = True
    ) -> AsyncGenerator[bytes, None]:
        """Yield a range, no faster than it is taken. The last piece comes only if all is well."""
        pieces = self._stream(ByteRange(start, self._stop(stop), is_size_promised=is_size_promised))
        if self._links is None:
            return pieces
        return held_until(pieces, partial(self.reader.plain_file, self.path, self._links))

    async def _stream(self, wanted: ByteRange) -> AsyncGenerator[bytes, None]:
        pieces, has_news = deque[bytes](), asyncio.Event()

        def take(data: bytes, _: int) -> None:
            pieces.append(data)
            has_news.set()
            if len(pieces) > 1:
                wanted.hold()

        def on_end(ended: asyncio.Task[None]) -> None:
            has_news.set()
            if not ended.cancelled():
                ended.exception()  # so that it is not logged, if nobody reads that far

        is_unguarded = self._links is None  # or else a second transfer would go unchecked
        copying = asyncio.create_task(self.copy(wanted, take, may_retry=lambda: is_unguarded))
        copying.add_done_callback(on_end)
        try:
            while not copying.done() or len(pieces) > 1:
                if len(pieces) > 1:
                    yield pieces.popleft()
                    continue
                has_news.clear()
                wanted.release()
                await has_news.wait()
            copying.result()
            yield b"".join(pieces)
        finally:
            copying.cancel()

    async def copy(
        self,
        wanted: ByteRange,
        take: Take,
        *,
        rewind: Callable[[], object] | None = None,
        may_retry: Callable[[], bool] = lambda: True,
    ) -> None:
        """Give `take` the bytes of a range, in order and each once.

        Without a size and an exact time, nothing would show that a later transfer is of the same
        version. So then it starts over, if `rewind` is there to take back what was given.
        """
        await RangeCopy(self, wanted, take).run(rewind, may_retry)

    def _stop(self, stop: int | None) -> int | None:
        size = self.version.size
        return None if stop is None or (size is not None and stop >= size) else stop
