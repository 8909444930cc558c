"""Read an archive on its server, by serving the ranges that a parser's process asks for."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from ftpcrawl.inside import kinds, limits
from ftpcrawl.inside.limits import UnreadableError
from ftpcrawl.inside.parser_process import RANGE, REFUSAL, Task, serve
from ftpcrawl.model.source_errors import CannotResumeError, ChangedError
from ftpcrawl.rows import human_size
from ftpcrawl.transfer.reader import RemoteFile
from ftpcrawl.worker import Worker

_T = TypeVar("_T")
_MOST_PARSERS = 4
_LIMIT = human_size(limits.MOST_READ)
Items = list[tuple[str | bytes, int, int | None]]  # names, sizes and times


class Parsers:
    """Processes are started as they are needed, and kept for the next archive."""

    def __init__(self) -> None:
        self._idle: list[Worker] = []
        self._places = asyncio.Semaphore(_MOST_PARSERS)
        self._threads = ThreadPoolExecutor(2 * _MOST_PARSERS, "parser")

    @contextlib.asynccontextmanager
    async def one(self) -> AsyncIterator[Worker]:
        async with self._places:
            worker = self._idle.pop() if self._idle else Worker(serve)
            try:
                yield worker
            except BaseException:  # it may be half-way through an answer
                worker.kill()
                raise
            self._idle.append(worker)

    async def call(self, function: Callable[..., _T], *arguments: object) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().kill()
        self._threads.shutdown(wait=False)


class _Onward:
    """Ranges of a file in rising order, out of one transfer of all of it."""

    def __init__(self, file: RemoteFile) -> None:
        self._pieces = file.stream()
        self._held, self._held_from = bytearray(), 0

    async def read(self, start: int, stop: int) -> bytes:
        if start < self._held_from:
            raise UnreadableError(f"it is over {_LIMIT}, and its server has no REST")
        while True:
            passed = min(start - self._held_from, len(self._held))
            del self._held[:passed]
            self._held_from += passed
            if self._held_from + len(self._held) >= stop:
                return bytes(self._held[: stop - start])
            if (piece := await anext(self._pieces, None)) is None:
                raise ChangedError("it has changed since it was listed")
            self._held += piece

    async def close(self) -> None:
        await self._pieces.aclose()


class Archive:
    """Its methods raise UnreadableError, or what the remote file's do."""

    def __init__(self, parsers: Parsers, file: RemoteFile, name: str) -> None:
        self._parsers, self._file, self._size = parsers, file, file.size
        self._format = check_name(name, self._size)
        self._most_read = (
            limits.MOST_READ_THROUGH if self._format.is_scattered else limits.MOST_READ
        )
        # For a server that cannot start part-way.
        self._whole: bytes | None = None
        self._onward: _Onward | None = None
        self._requests = 0
        self._is_listed = False
        self.may_be_cut = False  # known once it is listed

    async def items(self) -> Items:
        try:
            async with self._listed() as (worker, items):
                worker.send(None)
        finally:
            if self._onward:
                await self._onward.close()
        return items

    async def member(self, choose: Callable[[Items], int]) -> AsyncGenerator[bytes, None]:
        """Yield the bytes of the chosen member."""
        if not self._format.has_separate_members:
            raise UnreadableError("only a zip or an ISO image gives up one member alone")
        async with self._listed() as (worker, items):
            worker.send(chosen := choose(items))
            # The last piece is held back, since a checksum is known only after it.
            held, left = b"", items[chosen][1]
            while (piece := await self._answer(worker)) is not None:
                if held:
                    yield held
                held, left = piece, left - len(piece)
            if left:
                raise UnreadableError("it is corrupt: a member is not of the size that it claims")
            yield held

    @contextlib.asynccontextmanager
    async def _listed(self) -> AsyncIterator[tuple[Worker, Items]]:
        first, size = self._format.first, self._size
        start = max(size + first.start, 0) if first.start < 0 else min(first.start, size)
        data = await self._read(start, min(first.stop or size, size))
        async with self._parsers.one() as worker:
            await self._parsers.call(worker.send, Task(self._format, size, (start, data)))
            try:
                async with asyncio.timeout(limits.MOST_SECONDS):
                    items, self.may_be_cut = await self._answer(worker)
            except TimeoutError:
                raise limits.TooSlowError("it takes too long to read") from None
            self._is_listed = True
            yield worker, items

    async def _answer(self, worker: Worker) -> Any:
        while True:
            kind, value = await self._parsers.call(worker.receive)
            if kind == REFUSAL:
                raise UnreadableError(value)
            if kind != RANGE:
                return value
            await self._parsers.call(worker.send, await self._read(*value))

    async def _read(self, start: int, stop: int) -> bytes:
        if self._whole is not None or start == stop:
            return (self._whole or b"")[start:stop]
        if self._onward:
            return await self._onward.read(start, stop)
        self._requests += 1
        most = human_size(self._most_read)
        if not self._is_listed and self._file.received + stop - start > self._most_read:
            raise UnreadableError(f"its table of contents is over {most}")
        if not self._is_listed and self._requests > limits.MOST_REQUESTS:
            raise UnreadableError(
                f"its table of contents is in over {limits.MOST_REQUESTS:,} places"
            )
        try:
            return await self._file.read(start, stop, may_skip=False)
        except CannotResumeError:
            if self._size > self._most_read:
                raise UnreadableError(f"it is over {most}, and its server has no REST") from None
        if self._size > limits.MOST_READ:
            self._onward = _Onward(self._file)
            return await self._onward.read(start, stop)
        self._whole = await self._file.read(0, self._size)
        return self._whole[start:stop]


def check_name(name: str, size: int) -> kinds.Format:
    """Return the archive's format, or raise UnreadableError if name and size rule it out."""
    if not (kind := kinds.format_of(name)):
        raise UnreadableError("its name is not that of an archive")
    if kinds.is_part(name):
        raise UnreadableError(limits.SPLIT)
    if kind.first == kinds.WHOLE and size > limits.MOST_READ:
        raise UnreadableError(f"it would have to be read whole, and is over {_LIMIT}")
    return kind
