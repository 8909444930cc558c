"""Fill a partial file: in one transfer, or in ranges over several connections if that is slow."""

import asyncio
import contextlib
import os
import sqlite3
import sys
import time
from collections.abc import Callable

from ftpcrawl.model.source_errors import (
    CannotResumeError,
    ContactError,
    RefusedError,
    TryAgainError,
)
from ftpcrawl.transfer import joins
from ftpcrawl.transfer.ledger import Gaps
from ftpcrawl.transfer.partial import Partial
from ftpcrawl.transfer.reader import ByteRange, RemoteFile

_TICK_SECONDS = 0.2
_WORTH_SPLITTING_SECONDS = 1.5  # that a range still needs; each split costs round trips
_FAST_ENOUGH = 200_000_000  # bytes a second, where the limit is this machine


class RangeDownload:
    def __init__(
        self,
        file: RemoteFile,
        partial: Partial,
        spare_connections: Callable[[], int],
        on_bytes: Callable[[int], None],
    ) -> None:
        self._file, self._partial = file, partial
        self._spare_connections, self._on_bytes = spare_connections, on_bytes
        self._offsets = file.reader.offsets
        # An empty gap stands for a join that has yet to be proved, and each other gap ends in one.
        self._gaps: Gaps = [(start, stop) for start, stop in partial.gaps if start != stop]
        self._joins = {stop for _, stop in partial.gaps if stop is not None}
        self._vouched: int | None = None
        self._running: list[ByteRange] = []
        self._has_holes = False
        self._most_at_once = sys.maxsize

    @property
    def _size(self) -> int:
        return self._file.version.size or 0

    @property
    def _last_byte(self) -> int:
        return max(self._size - 1, 0)

    @property
    def _is_resumable(self) -> bool:
        return None not in self._file.version and self._offsets.can_resume

    @property
    def _may_split(self) -> bool:
        return self._is_resumable and self._offsets.are_trusted is not False

    async def fill(self) -> None:
        """Raise SourceError or OSError. What has come is then saved, if it is of use.

        After a CannotResumeError it is of none, and the next download will be in one piece.
        """
        descriptor = self._partial.descriptor
        try:
            await self._run_workers()
            if self._joins:
                self._partial.save(self._missing())
                most = self._most_workers()
                await joins.prove(self._file, descriptor, self._joins, self._vouched, most)
            if self._has_holes:  # a loss of power would leave it with the right size
                await asyncio.to_thread(os.fdatasync, descriptor)
        except (ContactError, RefusedError, OSError, asyncio.CancelledError):
            with contextlib.suppress(OSError, sqlite3.Error):
                if missing := self._missing():
                    os.fdatasync(descriptor)
                self._partial.save(missing, is_synced=True)
            raise

    async def _run_workers(self) -> None:
        workers: set[asyncio.Task[None]] = set()
        try:
            while self._gaps or self._running:
                while len(workers) < self._workers_wanted():
                    workers.add(asyncio.create_task(self._fetch_some()))
                done, _ = await asyncio.wait(
                    workers, timeout=_TICK_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                for worker in done:
                    worker.result()
                workers -= done
                if self._gaps or self._running:
                    self._partial.save(self._missing())
        finally:
            for worker in workers:  # some may still wait for a connection
                worker.cancel()
            if workers:  # none may write once the descriptor is closed
                await asyncio.gather(*workers, return_exceptions=True)

    def _missing(self) -> Gaps | None:
        """The last byte counts as missing, since only a transfer of it vouches for the whole."""
        if not self._is_resumable:
            return None
        ranges = self._unfilled()
        rest = min((start for start, stop in ranges if stop is None), default=self._last_byte)
        gaps: Gaps = [(start, stop) for start, stop in ranges if stop is not None and start < stop]
        if not (gaps or rest):
            return None
        gaps.append((min(rest, self._last_byte), None))
        unproved = self._joins - {start for start, _ in gaps}
        return gaps + [(join, join) for join in sorted(unproved)]

    def _unfilled(self) -> Gaps:
        return [*self._gaps, *((each.position, each.stop) for each in self._running)]

    def _most_workers(self) -> int:
        reader = self._file.reader
        spare = 0 if reader.rate else self._spare_connections()
        allowed = max(len(self._running) + reader.limit.room, 1)
        return min(1 + spare, self._most_at_once, allowed)

    def _workers_wanted(self) -> int:
        most = self._most_workers()
        if self._may_split and (len(self._gaps) > 1 or self._slowest()):
            return most if self._offsets.are_trusted else min(most, 2)
        return min(len(self._running) or len(self._gaps), 1)

    def _slowest(self) -> ByteRange | None:
        """Return the range with the most left, if it has long enough to go to be worth halving."""
        now = time.monotonic()
        timed = [(e.position - e.start, now - e.began) for e in self._running if e.began]
        rates = [received / max(seconds, _TICK_SECONDS) for received, seconds in timed]
        if all(seconds < _TICK_SECONDS for _, seconds in timed) or sum(rates) > _FAST_ENOUGH:
            return None
        longest = max(self._running, key=self._left)
        is_worth_it = self._left(longest) > max(1, max(rates) * _WORTH_SPLITTING_SECONDS)
        return longest if is_worth_it else None

    def _left(self, each: ByteRange) -> int:
        return (self._size if each.stop is None else each.stop) - each.position

    async def _fetch_some(self) -> None:
        """Fetch a gap or half of a slow range. While others go on, a failure costs only that."""
        file, taken = self._file, None
        try:
            if self._running:
                if not await self._offsets.can_start_at(file, self._last_byte, is_spare=True):
                    return
                await file.confirm()  # so no range is halved before there is a connection
            if taken := self._take_range():
                await self._fetch(taken)
        except (TryAgainError, RefusedError, CannotResumeError):
            if taken and not (taken.is_spare or self._running):
                raise
            self._most_at_once = max(len(self._running), 1)  # the server may allow only so many

    def _take_range(self) -> ByteRange | None:
        if self._gaps:
            start, stop = self._gaps.pop(0)
        elif self._may_split and (slow := self._slowest()):
            start, stop = slow.position + self._left(slow) // 2, slow.stop
            slow.stop = start
        else:
            return None
        is_spare = bool(self._running)
        self._has_holes |= stop is not None or is_spare
        before = self._known_before(start)
        return ByteRange(start, stop, not start, before, self._joins, is_spare)

    def _known_before(self, start: int) -> bytes:
        stops = [stop for _, stop in self._unfilled() if stop is not None and stop <= start]
        lowest = max(stops, default=0)
        return joins.read_before(self._partial.descriptor, start, lowest) if start else b""

    async def _fetch(self, taken: ByteRange) -> None:
        def rewind() -> None:
            self._on_bytes(-taken.position)
            os.ftruncate(self._partial.descriptor, 0)

        def may_retry() -> bool:
            return len(self._running) == 1 and not taken.is_spare

        self._running.append(taken)
        try:
            await self._file.copy(taken, self._write, rewind=rewind, may_retry=may_retry)
        except BaseException:
            self._give_back(taken)
            raise
        finally:
            self._running.remove(taken)
        if taken.vouched_from is not None:
            self._vouched = taken.vouched_from

    def _give_back(self, taken: ByteRange) -> None:
        """If none of it has come, the range that it was split from need not stop."""
        for each in self._running:
            if each.position < taken.position == each.stop:
                each.stop = taken.stop
                self._joins.discard(taken.position)
                return
        self._gaps.append((taken.position, taken.stop))

    def _write(self, data: bytes, position: int) -> None:
        self._partial.write(data, position)
        self._on_bytes(len(data))
