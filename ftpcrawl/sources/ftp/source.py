"""A site's client: lists batches of directories, and decides what to try again."""

import itertools
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

from ftpcrawl.config.logins import Login
from ftpcrawl.model.globs import exclusion
from ftpcrawl.model.listings import DENIED, FAILED, LISTED, SKIPPED, Directory, Listing
from ftpcrawl.model.paths import RealPaths
from ftpcrawl.model.sites.traits import Traits
from ftpcrawl.model.source_errors import LimitError, SiteLostError, StoppedError
from ftpcrawl.model.urls import is_sendable
from ftpcrawl.sources.ftp.connection import pipeline
from ftpcrawl.sources.ftp.connection.abilities import NARROW_WINDOW, Abilities
from ftpcrawl.sources.ftp.connection.errors import FtpError, HungUpError, StalledError
from ftpcrawl.sources.ftp.connection.login import Connector
from ftpcrawl.sources.ftp.connection.pool import Pool, back_off
from ftpcrawl.sources.ftp.connection.session import Answer, Session
from ftpcrawl.sources.ftp.endless_trees import EndlessTrees
from ftpcrawl.sources.ftp.listing.lister import Lister, RelistError, has_odd_name

# The least and most directories. By pipelined STAT, a few dozen take no longer than one.
_FAST_BATCH, _SLOW_BATCH = (48, 400), (1, 48)
_BYTES_PER_LINE = 80
_ROOM_AHEAD = 1_000  # entries in memory, for each listing that waits for the walk
_ROOM_ASIDE = 10_000
_T = TypeVar("_T")
_MOST_PIPELINE_FAULTS = 3
# What a failure counts against a directory's retries.
_NOT_ITS_FAULT, _FAILURE, _STALL = 0.25, 1, 2


@dataclass
class Batch:
    todo: deque[Directory]
    room: int  # for entries in memory
    listings: list[Listing] = field(default_factory=list)
    fetched: deque[tuple[Directory, Answer | None]] = field(default_factory=deque)
    postponed: list[Directory] = field(default_factory=list)

    def add(self, listing: Listing) -> None:
        self.listings.append(listing)
        self.room -= len(listing.entries)


class SiteClient:
    def __init__(self, login: Login, known: Traits | None = None) -> None:
        """`known` is the summary of the abilities that an earlier crawl found."""
        self.options = options = login.options
        self.abilities = Abilities.presumed(options, known or Traits())
        self.real_paths = RealPaths()
        self._connector = Connector(login, self.abilities)
        self._pool = Pool(self._connector, options, self.abilities)
        self._lister = Lister(options, self.abilities, self.real_paths)
        self._endless_trees = EndlessTrees(options, self._list_aside)
        self._excluded = exclusion(options.exclude, options.charset)
        self._pipeline_faults = 0.0
        self._next_turn = 0.0
        # Listings that are ready before they are asked for, by path and origin.
        self._answers: dict[tuple[bytes, int], Listing] = {}

    @property
    def slots(self) -> int:
        """How many batches it can work on at once."""
        # During a walk, the other connections would only go deeper into what may have no end.
        is_alone = (
            not self.abilities.is_probed or self.options.delay or self._endless_trees.is_suspicious
        )
        return 1 if is_alone else self._pool.size

    def prepare_for_files(self) -> int:
        """Make it a client that fetches, and return how many connections that can use."""
        self._pool.moves_files, self.abilities.checks_times = True, False
        return 1 if self.options.delay else self._pool.size

    def batch_size(self, queued: int, at_least: int) -> int:
        """How many of the `queued` directories one connection should take."""
        if self.options.delay:
            return 1
        is_fast = self.abilities.is_fast and not self.options.exact_times
        least, most = _FAST_BATCH if is_fast else _SLOW_BATCH
        return min(max(-(-queued // self.slots), least, at_least), most)

    @property
    def error(self) -> SiteLostError | None:
        return self._pool.error

    @property
    def was_reached(self) -> bool:
        return self._connector.has_logged_in

    @property
    def greeting(self) -> str | None:
        return self._connector.greeting

    def close(self) -> None:
        self.give_up(StoppedError("the crawl was stopped"))

    def give_up(self, error: SiteLostError) -> None:
        self._pool.close(error)

    def hang_up(self) -> None:
        """Close the connections that are idle. Others are opened when there is work again."""
        self._pool.close_idle()

    def wait(self, seconds: float) -> Coroutine[Any, Any, None]:
        return self._pool.wait(seconds)

    async def attempt(
        self, step: Callable[[Session], Awaitable[_T]], *, is_retry: bool = False
    ) -> _T:
        """Return what a step on one of its sessions gives. Raise its error, or SiteLostError."""
        session = await self._pool.acquire()
        session.is_retrying = is_retry
        try:
            return await step(session)
        except (FtpError, LimitError) as error:
            session.abandon(error)
            raise
        finally:
            session.is_retrying = False
            self._pool.release(session)

    async def run(self, step: Callable[[Session], Awaitable[_T]]) -> _T | None:
        """As `attempt`, with retries. After the last it gives the site up, and returns None."""
        for failures in itertools.count(1):
            try:
                return await self.attempt(step, is_retry=failures > 1)
            except SiteLostError:
                break
            except (FtpError, LimitError) as error:
                if failures > self.options.retries or isinstance(error, LimitError):
                    self._pool.close(SiteLostError(self.explained(error)))
            await self._pool.wait(back_off(failures))
        return None

    async def require(self, step: Callable[[Session], Awaitable[_T]]) -> _T:
        """As `run`, for a step that never gives None. Raise the error of a lost site."""
        if (result := await self.run(step)) is None and self.error:
            raise self.error
        return cast(_T, result)

    async def list_ahead(self, directory: Directory) -> Listing:
        """List one directory now, and keep the listing for when the walk asks for it."""
        listings: list[Listing] = []
        left = [directory]
        while not listings:
            listings, left = await self.list(left, _ROOM_AHEAD)
        self.answer_with(listing := replace(listings[0], directory=directory))
        return listing

    def answer_with(self, listing: Listing) -> None:
        self._answers[listing.directory.path, listing.directory.origin] = listing

    async def list(
        self, directories: list[Directory], room: int
    ) -> tuple[list[Listing], list[Directory]]:
        """Return listings for some of `directories`, and the rest, to be asked for again.

        It returns at the first failure, so that a retry never holds back finished work.
        """
        batch = Batch(deque(), room)
        for directory in directories:
            if ready := self._answers.pop((directory.path, directory.origin), None):
                batch.add(replace(ready, directory=directory))
            elif not is_sendable(directory.path):
                batch.add(
                    Listing(
                        directory, DENIED, "its path has a line break, which would end a command"
                    )
                )
            elif directory.origin != LISTED and self._excluded and self._excluded(directory.path):
                batch.add(Listing(directory, SKIPPED, "it is excluded"))
            elif reason := self._endless_trees.reason_to_skip(directory.path):
                batch.add(Listing(directory, SKIPPED, reason))
            else:
                batch.todo.append(directory)
        if not batch.todo:
            return batch.listings, []
        failures = int(directories[0].failures)
        pause = max(failures and back_off(failures), self._next_turn - time.monotonic())
        if pause > 0:
            await self._pool.wait(pause)
        try:
            await self._work(batch)
        except SiteLostError as error:
            unlisted = [*(directory for directory, _ in batch.fetched), *batch.todo]
            failed = [Listing(directory, FAILED, str(error)) for directory in unlisted]
            return batch.listings + failed, batch.postponed
        self._next_turn = time.monotonic() + self.options.delay
        return batch.listings, [*batch.postponed, *batch.todo]

    async def _work(self, batch: Batch) -> None:
        going_well = True
        while batch.fetched or (batch.todo and going_well):
            session = await self._pool.acquire()
            try:
                going_well &= await self._finish_fetched(session, batch)
                while going_well and batch.todo and session.is_alive:
                    going_well = await self._advance(session, batch) and batch.room > 0
                if going_well and not batch.todo:
                    await self._endless_trees.watch(session, batch.listings)
            finally:
                self._pool.release(session)

    async def _list_aside(self, session: Session, paths: Sequence[bytes]) -> Sequence[Listing]:
        """List directories for a look at them, leaving out any that cannot be had at once."""
        batch = Batch(deque(map(Directory, paths)), _ROOM_ASIDE)
        while batch.todo and session.is_alive and batch.room > 0:
            await self._advance(session, batch)
        return batch.listings

    async def _advance(self, session: Session, batch: Batch) -> bool:
        abilities, head = self.abilities, batch.todo[0]
        is_routine = _is_routine if abilities.pipelining else self._needs_no_proof
        is_slow = abilities.lists_by_path or (abilities.stat and not abilities.pipelining)
        if is_slow or not (abilities.is_probed and is_routine(head)):
            return await self._list_one(session, batch, batch.todo.popleft(), None)
        spare_bytes = batch.room * _BYTES_PER_LINE

        def receive(answer: Answer | None) -> bool:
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
                places = [(each.path, self.real_paths.real(each.path)) for each in run]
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
            is_stall = isinstance(error, StalledError) and not self.abilities.pipelining
            failures = _STALL if is_stall else _NOT_ITS_FAULT
            batch.postponed.append(batch.todo.popleft()._replace(failures=failures))
        if not (isinstance(error, HungUpError) and batch.fetched):
            self._pipeline_faults += 1
            self.abilities.window = NARROW_WINDOW
        if self._pipeline_faults >= _MOST_PIPELINE_FAULTS and self.abilities.pipelining:
            self.abilities.pipelining = False
            self.abilities.reasons["queue"] = (
                "Pipelining was dropped after it had failed three times."
            )

    async def _finish_fetched(self, session: Session, batch: Batch) -> bool:
        while batch.fetched:
            if not await self._list_one(session, batch, *batch.fetched.popleft()):
                return False
        return True

    async def _list_one(
        self, session: Session, batch: Batch, directory: Directory, answer: Answer | None
    ) -> bool:
        had_served = session.has_served
        try:
            if answer:
                batch.add(await self._lister.finish(session, directory, answer, batch.room))
            else:
                batch.add(await self._lister.list(session, directory, batch.room))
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
            if isinstance(error, LimitError) or failures >= self.options.retries + _FAILURE:
                batch.add(Listing(directory, FAILED, self.explained(error)))
            else:
                batch.postponed.append(directory._replace(failures=failures))
            return False
        return True

    def _needs_no_proof(self, directory: Directory) -> bool:
        is_sent_whole = self.abilities.enters_foreign_names or directory.path.isascii()
        return _is_routine(directory) and is_sent_whole and not has_odd_name(directory.path)

    def explained(self, error: Exception) -> str:
        host = self.abilities.named_host
        if not host or self.abilities.has_passive_data:
            return str(error)
        return (
            f"{error}; the server says that its data is at {host}, so if you trust that host, add "
            f"--data-hosts {host} (under Scrapy, -a data_hosts={host})"
        )


def _is_routine(directory: Directory) -> bool:
    return directory.origin == LISTED and not directory.failures
