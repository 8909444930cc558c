"""Fill a partial file: in one transfer, or in ranges over several connections if that is slow."""

import asyncio
import contextlib
import os
import sqlite3
import sys
import time
from collections.abc import Callable

from ftpcrawl.model.source_errors import CannotResumeError, SiteLostError
from ftpcrawl.reactor import from_twisted
from ftpcrawl.sources.ftp import retrieval
from ftpcrawl.sources.ftp.connection.errors import FtpError
from ftpcrawl.sources.ftp.connection.pool import back_off
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.retrieval import Retrieval
from ftpcrawl.transfer.ledger import Gaps
from ftpcrawl.transfer.partial import Partial
from ftpcrawl.transfer.source import Source
from ftpcrawl.transfer.wanted import Wanted

_TICK_SECONDS = 0.2
_WORTH_SPLITTING_SECONDS = 1.5  # that a range still needs; each split costs round trips
_FAST_ENOUGH = 200_000_000  # bytes a second, where the limit is this machine


class Filling:
    def __init__(
        self, source: Source, file: Wanted, partial: Partial, on_bytes: Callable[[int], None]
    ) -> None:
        self._source, self._partial, self._on_bytes = source, partial, on_bytes
        self._path, self._version = file.path, file.version
        self._gaps: Gaps = list(partial.gaps)
        self._running: list[Retrieval] = []
        self._is_unconfirmed = self._is_over = self._has_holes = False
        self._most_at_once = sys.maxsize
        self._failures = 0

    @property
    def _is_resumable(self) -> bool:
        """Without a size and an exact time, nothing would show that it is still the same file."""
        return None not in self._version and self._source.can_resume is not False

    async def run(self) -> None:
        """Raise FileError, ContactError or OSError. What has come is saved, if it is of use."""
        tasks: set[asyncio.Future[None]] = set()
        try:
            while self._gaps or self._running or self._is_unconfirmed:
                while len(tasks) < self._connections_wanted():
                    tasks.add(from_twisted(self._source.client.attempt(self._fetch_some)))
                done, tasks = await asyncio.wait(
                    tasks, timeout=_TICK_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                if errors := [error for each in done if (error := each.exception())]:
                    await self._recover(errors)
                elif not done:
                    self._partial.save(self._missing())
            if self._has_holes:  # a loss of power would leave it with the right size
                await asyncio.to_thread(os.fdatasync, self._partial.descriptor)
        except (FtpError, SiteLostError, OSError, asyncio.CancelledError):
            with contextlib.suppress(OSError, sqlite3.Error):
                os.fdatasync(self._partial.descriptor)
                self._partial.save(self._missing(), is_synced=True)
            raise
        finally:
            self._is_over = True
            for each in list(self._running):
                each.abort()
            for task in tasks:  # some may still wait for a connection
                task.add_done_callback(lambda ended: ended.cancelled() or ended.exception())

    def _missing(self) -> Gaps | None:
        """The last byte counts as missing: only the file's end shows that REST was heeded."""
        if not self._is_resumable:
            return None
        last = max((self._version.size or 0) - 1, 0)
        ranges = [*self._gaps, *((each.position, each.stop) for each in self._running)]
        rest = min((start for start, stop in ranges if stop is None), default=last)
        gaps: Gaps = [(start, stop) for start, stop in ranges if stop is not None and start < stop]
        return [*gaps, (min(rest, last), None)] if gaps or rest else None

    def _connections_wanted(self) -> int:
        is_shared = self._is_resumable and (len(self._gaps) > 1 or self._slowest())
        wanted = (
            1 + self._source.spare_connections
            if is_shared
            else len(self._running) + bool(self._gaps)
        )
        return max(min(wanted, 1 + self._source.spare_connections, self._most_at_once), 1)

    def _slowest(self) -> Retrieval | None:
        """Return the range with the most left, if it has long enough to go to be worth halving."""
        timed = [each for each in self._running if each.began]
        now = time.monotonic()
        rates = [each.size / max(now - (each.began or 0), _TICK_SECONDS) for each in timed]
        is_measured = any(now - (each.began or 0) >= _TICK_SECONDS for each in timed)
        if not is_measured or sum(rates) > _FAST_ENOUGH:
            return None
        longest = max(self._running, key=self._left)
        return (
            longest if self._left(longest) > max(1, max(rates) * _WORTH_SPLITTING_SECONDS) else None
        )

    def _left(self, each: Retrieval) -> int:
        return (self._version.size or 0 if each.stop is None else each.stop) - each.position

    async def _fetch_some(self, session: Session) -> None:
        """Fetch a gap or half of a slow range, whichever there is by the time of the login."""
        if self._is_over:
            return
        if self._running and self._source.can_resume is None:
            is_accepted = await retrieval.can_restart(session, 1)
            self._source.can_resume = is_accepted and await retrieval.can_restart(session, 0)
        if not (taken := self._take_range()):
            if self._is_unconfirmed and not self._running:
                await retrieval.confirm(session, self._path, self._version)
                self._is_unconfirmed = False
            return
        self._running.append(taken)
        try:
            if taken.start:
                await retrieval.confirm(session, self._path, self._version)
            await taken.run(session)
        except Exception:
            self._give_back(taken)
            raise
        finally:
            self._running.remove(taken)
        self._is_unconfirmed |= taken.is_cut

    def _take_range(self) -> Retrieval | None:
        if self._is_over:
            return None
        if self._gaps:
            start, stop = self._gaps.pop(0)
        elif self._is_resumable and (slow := self._slowest()):
            start, stop = slow.position + self._left(slow) // 2, slow.stop
            slow.stop = start
        else:
            return None
        self._has_holes |= stop is not None or bool(self._running)
        return Retrieval(self._path, self._version, self._write, start, stop)

    def _write(self, data: bytes, position: int) -> None:
        if self._is_over:  # the descriptor may be another file's by now
            raise FtpError("the transfer was stopped")
        self._partial.write(data, position)
        self._on_bytes(len(data))

    def _give_back(self, taken: Retrieval) -> None:
        if not self._is_resumable and not taken.start and taken.stop is None:
            self._on_bytes(-taken.size)
            if not self._is_over:
                os.ftruncate(self._partial.descriptor, 0)
            self._gaps.append((0, None))
            return
        last = max((self._version.size or 0) - 1, 0)
        self._on_bytes(min(last - taken.position, 0))
        self._gaps.append((min(taken.position, last), taken.stop))
        if min(taken.position, last) - taken.start >= retrieval.LEAST_PROGRESS:
            self._failures = -1

    async def _recover(self, errors: list[BaseException]) -> None:
        for error in errors:
            if isinstance(error, CannotResumeError):
                self._source.can_resume = False
            if not isinstance(error, FtpError):
                raise error
        self._partial.save(self._missing())
        if self._running:  # the server may allow only so many transfers
            self._most_at_once = len(self._running)
            return
        self._most_at_once = sys.maxsize
        self._failures += 1
        if self._failures > self._source.client.options.retries:
            raise errors[0]
        await from_twisted(self._source.client.wait(back_off(self._failures)))
