"""List a batch of directories on one session at a time, and decide which to try again."""

import itertools
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from ftpcrawl.config.options import Options
from ftpcrawl.model.listings import DENIED, FAILED, LISTED, Directory, Listing
from ftpcrawl.model.paths import RealPaths, has_odd_name
from ftpcrawl.model.source_errors import LimitError, SiteLostError
from ftpcrawl.model.urls import is_sendable
from ftpcrawl.sources.ftp.connection import pipeline
from ftpcrawl.sources.ftp.connection.abilities import NARROW_WINDOW, Abilities
from ftpcrawl.sources.ftp.connection.errors import FtpError, HungUpError, StalledError
from ftpcrawl.sources.ftp.connection.pool import Pool
from ftpcrawl.sources.ftp.connection.session import ListAnswer, Session
from ftpcrawl.sources.ftp.listing.lister import DirectoryLister, RelistError
from ftpcrawl.sources.source import Listed

_BYTES_PER_LINE = 80
_MOST_PIPELINE_FAULTS = 3
# What a failure counts against a directory's retries.
_NOT_ITS_FAULT, _FAILURE, _STALL = 0.25, 1, 2
_UNSENDABLE = "its path has a line break, which would end a command"


@dataclass
class Batch:
    todo: deque[Directory]
    max_entries: int  # that it may still take into memory
    listings: list[Listing] = field(default_factory=list)
    fetched: deque[tuple[Directory, ListAnswer | None]] = field(default_factory=deque)
    postponed: list[Directory] = field(default_factory=list)
    goes_on: bool = True  # nothing has failed, and there is room

    def add(self, listing: Listing) -> None:
        self.listings.append(listing)
        self.max_entries -= len(listing.entries)


class BatchLister:
    def __init__(self, pool: Pool, options: Options, abilities: Abilities) -> None:
        self._pool, self._options, self._abilities = pool, options, abilities
        self._real_paths = RealPaths()
        self._lister = DirectoryLister(options, abilities, self._real_paths)
        self._pipeline_faults = 0.0

    async def list(self, directories: Sequence[Directory], max_entries: int) -> Listed:
        batch = Batch(deque(), max_entries)
        for directory in directories:
            if is_sendable(directory.path):
                batch.todo.append(directory)
            else:
                batch.add(Listing(directory, DENIED, _UNSENDABLE))
        try:
            while batch.fetched or (batch.todo and batch.goes_on):
                await self._pool.attempt(partial(self._work, batch))
        except SiteLostError as error:
            unlisted = [*(directory for directory, _ in batch.fetched), *batch.todo]
            batch.listings += [Listing(directory, FAILED, str(error)) for directory in unlisted]
            batch.todo.clear()
        for listing in batch.listings:
            listing.real = self._real_paths.find(listing.directory.path)
        return batch.listings, [*batch.postponed, *batch.todo]

    async def _work(self, batch: Batch, session: Session) -> None:
        batch.goes_on &= await self._finish_fetched(session, batch)
        while batch.goes_on and batch.todo and session.is_alive:
            batch.goes_on = await self._advance(session, batch) and batch.max_entries > 0

    async def _advance(self, session: Session, batch: Batch) -> bool:
        abilities, head = self._abilities, batch.todo[0]
        is_routine = _is_routine if abilities.pipelining else self._needs_no_proof
        is_slow = abilities.lists_by_path or (abilities.stat and not abilities.pipelining)
        if is_slow or not (abilities.is_probed and is_routine(head)):
            return await self._list_one(session, batch, batch.todo.popleft(), None)
        spare_bytes = batch.max_entries * _BYTES_PER_LINE

        def receive(answer: ListAnswer | None) -> bool:
            nonlocal spare_bytes
            directory = batch.todo.popleft()
            if answer and answer.raw:
                spare_bytes -= answer.raw.size
            elif 0xFF in directory.path:
                answer = None  # the other way to write it may be let in
            batch.fetched.append((directory, answer))
            return spare_bytes > 0

        try:
            if abilities.pipelining:
                run = itertools.takewhile(is_routine, batch.todo)
                places = [(each.path, self._real_paths.real(each.path)) for each in run]
                await pipeline.list_all(session, abilities.command, places, receive)
            else:  # only one, so that the session is still there if PWD has to be asked
                receive(await pipeline.list_unproved(session, abilities.command, head.path))
        except (FtpError, LimitError) as error:
            session.abandon(error)
            self._note_pipeline_fault(error, batch)
            return False
        self._pipeline_faults = max(0, self._pipeline_faults - 0.1)
        return await self._finish_fetched(session, batch)

    def _note_pipeline_fault(self, error: Exception, batch: Batch) -> None:
        if batch.todo:
            is_stall = isinstance(error, StalledError) and not self._abilities.pipelining
            failures = _STALL if is_stall else _NOT_ITS_FAULT
            batch.postponed.append(batch.todo.popleft()._replace(failures=failures))
        if not (isinstance(error, HungUpError) and batch.fetched):
            self._pipeline_faults += 1
            self._abilities.window = NARROW_WINDOW
        if self._pipeline_faults >= _MOST_PIPELINE_FAULTS and self._abilities.pipelining:
            self._abilities.pipelining = False
            self._abilities.reasons["queue"] = (
                "Pipelining was dropped after it had failed three times."
            )

    async def _finish_fetched(self, session: Session, batch: Batch) -> bool:
        while batch.fetched:
            if not await self._list_one(session, batch, *batch.fetched.popleft()):
                return False
        return True

    async def _list_one(
        self, session: Session, batch: Batch, directory: Directory, answer: ListAnswer | None
    ) -> bool:
        had_served = session.has_served
        try:
            if answer:
                batch.add(await self._lister.finish(session, directory, answer, batch.max_entries))
            else:
                batch.add(await self._lister.list(session, directory, batch.max_entries))
        except RelistError:
            batch.todo.appendleft(directory)
        except (FtpError, LimitError) as error:
            session.abandon(error)
            weight: float = _STALL if isinstance(error, StalledError) else _FAILURE
            # Servers end old sessions, and a probe can cost its own.
            if (
                had_served and isinstance(error, HungUpError)
            ) or session.control.was_spent_on_trial:
                weight = _NOT_ITS_FAULT
            failures = directory.failures + weight
            if isinstance(error, LimitError) or failures >= self._options.retries + _FAILURE:
                batch.add(Listing(directory, FAILED, self._abilities.with_advice(error)))
            else:
                batch.postponed.append(directory._replace(failures=failures))
            return False
        return True

    def _needs_no_proof(self, directory: Directory) -> bool:
        is_sent_whole = self._abilities.enters_foreign_names or directory.path.isascii()
        return _is_routine(directory) and is_sent_whole and not has_odd_name(directory.path)


def _is_routine(directory: Directory) -> bool:
    return directory.origin == LISTED and not directory.failures
