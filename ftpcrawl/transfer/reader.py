"""The one way from a source to a file's bytes, for `get`, `cat`, archives, fsspec and the website.

Its rules:

- Bytes are of one version. A transfer to the end of the file vouches for that itself, and after any
  other the server is asked again.
- No transfer starts part-way until the server has been seen to start where it is told. Its word is
  not enough: some accept an offset and then ignore it, or apply it to the next transfer.
- A transfer that breaks off goes on from where it was, for as long as it gets further.
- Where a link could lead to what is private, the way to the file is checked before its transfer
  opens, and again before any of its bytes is passed on.
"""

import asyncio
import contextlib
import posixpath
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Collection
from dataclasses import dataclass
from functools import partial

from ftpcrawl.config.options import Options
from ftpcrawl.model.entries import FILE, Entry, Version
from ftpcrawl.model.paths import Link
from ftpcrawl.model.sites.roots import unknown_link
from ftpcrawl.model.source_errors import (
    CannotResumeError,
    ChangedError,
    RefusedError,
    TryAgainError,
)
from ftpcrawl.sources.source import Question, Source, Take, Transfer, back_off, wait
from ftpcrawl.transfer.rate_limit import RateLimit
from ftpcrawl.transfer.streams import held_until
from ftpcrawl.walk.locating import links_to

_LEAST_PROGRESS = 16_384  # bytes, for a transfer that breaks off not to count as a failure
Links = Collection[Link] | None  # the only ones that the way to a file may have; None allows any


class Reader:
    """One site's files. Its methods, and those of its files, raise SourceError."""

    def __init__(self, source: Source, options: Options, rate: RateLimit | None = None) -> None:
        self.source, self.options, self.rate = source, options, rate
        self.has_ranges: bool | None = None
        self._proved_offset = 0  # the largest, since some servers fail only beyond 2 or 4 GiB
        self._proving = asyncio.Lock()

    @property
    def connections(self) -> int:
        return 1 if self.options.delay else self.source.connections

    async def open(
        self, path: bytes, listed_size: int | None = None, links: Links = None
    ) -> "RemoteFile":
        """Return the version that the server has now."""
        listed = None if links is None else await self.plain_file(path, links)
        (told,) = await self.source.stat([Question(path, listed_size)])
        if told.failure:
            raise TryAgainError(told.failure)
        if told.refusal:
            raise RefusedError(told.refusal)
        if listed and listed.size not in (None, told.version.size):
            raise ChangedError("it changed while it was being checked")
        return RemoteFile(self, path, told.version, links)

    async def plain_file(self, path: bytes, links: Links) -> Entry:
        """Return its entry, if the listings show a file to which no other link leads."""
        found = set() if links is None else await links_to(self.source, posixpath.dirname(path))
        entry = await self.source.entry(path)
        if unknown_link(found, links or ()) or not entry or entry.type != FILE:
            raise RefusedError("it is no longer the plain file that was crawled")
        return entry

    async def can_start_at(self, file: "RemoteFile", offset: int) -> bool:
        """Return whether offsets are heeded. If so, asking for the last byte gives one byte."""
        if not offset:
            return True
        if not file.version.size:
            return False
        async with self._proving:
            if self.has_ranges is not False and offset > self._proved_offset:
                last = file.version.size - 1
                try:
                    await self.source.fetch(file.path, file.version, lambda *_: None, last).run()
                except CannotResumeError:
                    self.has_ranges = False
                except ChangedError:
                    await self.distrust_offsets(file)
                else:
                    self.has_ranges, self._proved_offset = True, last
        return bool(self.has_ranges)

    async def distrust_offsets(self, file: "RemoteFile") -> None:
        """Blame the offset for a transfer of the wrong length, unless the file has changed."""
        await file.confirm()
        self.has_ranges = False


@dataclass(eq=False)
class ByteRange:
    """A range on its way, over any number of transfers."""

    start: int
    stop: int | None = None  # None for the end of the file
    may_skip: bool = True  # what lies before it may be fetched and dropped, if nothing else will do
    began: float | None = None  # when its first byte came
    transfer: Transfer | None = None

    def __post_init__(self) -> None:
        self.position = self.start
        self.rests_until = 0.0  # on the loop's clock, for the sake of a rate limit
        self._timer: asyncio.TimerHandle | None = None
        self._is_held = False

    def hold(self) -> None:
        """Pause until `release`. Call it only from `take`."""
        self._is_held = True
        if self.transfer:
            self.transfer.pause()

    def release(self) -> None:
        self._is_held = False
        if self.transfer and not self._timer:
            self.transfer.resume()

    def rest(self, seconds: float) -> None:
        """Pause for a time. Call it only from `take`."""
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._end_rest)
        self.rests_until = time.monotonic() + seconds
        if self.transfer:
            self.transfer.pause()

    def _end_rest(self) -> None:
        self._timer = None
        if not self._is_held:
            self.release()

    def shorten(self, stop: int) -> None:
        self.stop = stop
        if self.transfer:
            self.transfer.stop = stop


class RemoteFile:
    """One version of one file."""

    def __init__(self, reader: Reader, path: bytes, version: Version, links: Links = None) -> None:
        self.reader, self.path, self.version, self._links = reader, path, version, links
        self.received = 0  # bytes

    @property
    def size(self) -> int:
        if self.version.size is None:
            raise RefusedError("the server does not tell its size")
        return self.version.size

    async def confirm(self) -> None:
        """Raise ChangedError unless the server still has this version, as far as it is known."""
        now = await self.reader.open(self.path, self.version.size, self._links)
        pairs = zip(self.version, now.version, strict=True)
        if any(known not in (None, told) for known, told in pairs):
            raise ChangedError("it changed while it was being fetched")

    async def read(self, start: int, stop: int, *, may_skip: bool = True) -> bytes:
        """Return a range. Unless it `may_skip`, a server with no ranges is a CannotResumeError."""
        pieces: list[bytes] = []
        wanted = self._range(start, stop, may_skip=may_skip)
        await self.copy(wanted, lambda data, _: pieces.append(data), rewind=pieces.clear)
        if self._links is not None and wanted.stop is None:  # any other range has been confirmed
            await self.reader.plain_file(self.path, self._links)
        return b"".join(pieces)

    def stream(self, start: int = 0, stop: int | None = None) -> AsyncGenerator[bytes, None]:
        """Yield a range, no faster than it is taken. The last piece comes only if all is well."""
        pieces = self._stream(start, stop)
        if self._links is None:
            return pieces
        return held_until(pieces, partial(self.reader.plain_file, self.path, self._links))

    async def _stream(self, start: int, stop: int | None) -> AsyncGenerator[bytes, None]:
        wanted, pieces, has_news = self._range(start, stop), deque[bytes](), asyncio.Event()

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
        failures, is_again = 0, False
        while True:
            reached = wanted.position
            try:
                if is_again:
                    await self.confirm()
                await self._attempt(wanted, take)
                return
            except TryAgainError:
                if None in self.version and wanted.position > wanted.start:
                    if not rewind:
                        raise
                    rewind()
                    wanted.position = wanted.start
                failures = 0 if wanted.position - reached >= _LEAST_PROGRESS else failures + 1
                if failures > self.reader.options.retries or not may_retry():
                    raise
            is_again = True
            await wait(self.reader.source, back_off(failures))

    def _range(self, start: int, stop: int | None, *, may_skip: bool = True) -> ByteRange:
        size = self.version.size
        is_to_the_end = stop is None or (size is not None and stop >= size)
        return ByteRange(start, None if is_to_the_end else stop, may_skip)

    async def _attempt(self, wanted: ByteRange, take: Take) -> None:
        reader = self.reader
        if wanted.position == wanted.stop:  # only the confirmation is still to come
            await self.confirm()
            return
        # A server may refuse to start at the very end, and only a transfer can vouch for it.
        offset = min(wanted.position, max((self.version.size or 0) - 1, 0))
        if offset and await reader.can_start_at(self, offset):
            with contextlib.suppress(CannotResumeError):
                await self._transfer(wanted, take, offset)
                return
            reader.has_ranges = False
        if wanted.position and not wanted.may_skip:
            raise CannotResumeError("the server cannot start part-way")
        await self._transfer(wanted, take, 0)

    async def _transfer(self, wanted: ByteRange, take: Take, offset: int) -> None:
        def take_new(data: bytes, position: int) -> None:
            self.received += len(data)
            if self.reader.rate and (seconds := self.reader.rate.pause_after(len(data))):
                wanted.rest(seconds)
            if position < wanted.position:
                data = data[wanted.position - position :]
            if data:
                wanted.began = wanted.began or time.monotonic()
                take(data, wanted.position)
                wanted.position += len(data)

        source = self.reader.source
        transfer = source.fetch(self.path, self.version, take_new, offset, wanted.stop)
        wanted.transfer = transfer
        try:
            await transfer.run()
        except ChangedError:
            if offset:
                await self.reader.distrust_offsets(self)
            raise
        finally:
            wanted.transfer = None
        await wait(source, wanted.rests_until - time.monotonic())
        if transfer.is_cut:
            await self.confirm()
