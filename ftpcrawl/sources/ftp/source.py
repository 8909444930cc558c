"""An FTP server as a source. Twisted drives each batch or file, and asyncio sees only its end."""

import itertools
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from ftpcrawl.concurrency import share_out
from ftpcrawl.config.logins import Login
from ftpcrawl.model.checksums import Digest
from ftpcrawl.model.entries import Entry, Version
from ftpcrawl.model.listings import Directory
from ftpcrawl.model.sites.state import Contact, Event
from ftpcrawl.model.sites.traits import Findings, Traits
from ftpcrawl.model.source_errors import LimitError, SiteLostError, StoppedError, TryAgainError
from ftpcrawl.sources.ftp import questions
from ftpcrawl.sources.ftp.absence import plain_file_in
from ftpcrawl.sources.ftp.connection.abilities import Abilities
from ftpcrawl.sources.ftp.connection.errors import FtpError
from ftpcrawl.sources.ftp.connection.login import Connector
from ftpcrawl.sources.ftp.connection.pool import Pool, from_twisted
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.listing import probe
from ftpcrawl.sources.ftp.listing.batches import BatchLister
from ftpcrawl.sources.ftp.retrieval import Retrieval
from ftpcrawl.sources.ftp.short_questions import fitting_in_a_window
from ftpcrawl.sources.ftp.suspects import MOST_FAILED_FIRST, Suspects
from ftpcrawl.sources.source import Listed, Question, Resolved, Stat, Take, back_off, wait

_T = TypeVar("_T")
# The least and most directories. By pipelined STAT, a few dozen take no longer than one.
_FAST_BATCH, _SLOW_BATCH = (48, 400), (1, 48)
_WORTH_A_TRIAL = 4  # questions, for finding out whether commands may be queued
_UNQUEUED_QUESTIONS, _LEAST_QUEUED_QUESTIONS = 4, 100  # for one connection at a time


class FtpSource:
    def __init__(self, login: Login, known: Traits, *, for_files: bool) -> None:
        self._options, self._for_files = login.options, for_files
        self._abilities = abilities = Abilities.presumed(login.options, known)
        abilities.checks_times = not for_files
        if for_files:  # without MDTM, no file would be known to be unchanged
            abilities.habits.most_fatal_paths = MOST_FAILED_FIRST
        self._connector = Connector(login, abilities)
        self._pool = Pool(self._connector, login.options, abilities, for_files=for_files)
        self._suspects = Suspects(self, self._pool, login.options)
        self._lister = BatchLister(self._pool, login.options, abilities)

    @property
    def slots(self) -> int:
        return self._pool.size if self._abilities.is_probed else 1

    @property
    def connections(self) -> int:
        return self._pool.size

    @property
    def error(self) -> SiteLostError | None:
        return self._pool.error

    @property
    def findings(self) -> Findings:
        abilities, connector = self._abilities, self._connector
        contact = Contact(Event.LOGGED_IN) if connector.has_logged_in else None
        if self.error and not isinstance(self.error, StoppedError):
            contact = self.error.contact
        return Findings(
            contact,
            connector.has_logged_in,
            connector.greeting,
            offers_tls=abilities.offers_tls,
            tells_sizes=b"SIZE" in abilities.features,
            hides_links=abilities.may_hide_links,
            traits=abilities.traits(),
            handshake=connector.handshake,
        )

    def batch_size(self, queued: int, at_least: int) -> int:
        is_fast = self._abilities.is_fast and not self._options.exact_times
        least, most = _FAST_BATCH if is_fast else _SLOW_BATCH
        return min(max(-(-queued // self.slots), least, at_least), most)

    def explanation(self) -> Sequence[str]:
        return self._abilities.explanation() if self._connector.has_logged_in else []

    async def check(self) -> None:
        await self._ask(self._prepare)

    async def has_credential(self) -> bool:
        await self.check()
        self.hang_up()  # the server may allow only one login
        return await from_twisted(self._connector.has_credential())

    async def list(self, directories: Sequence[Directory], max_entries: int) -> Listed:
        if failures := int(directories[0].failures):
            await wait(self, back_off(failures))
        listings, left = await self._lister.list(directories, max_entries)
        if self._for_files and not self._abilities.listed_file:
            self._abilities.listed_file = plain_file_in(listings)
        return listings, left

    async def resolve(self, folders: Sequence[bytes]) -> Sequence[Resolved]:
        try:
            return await self._ask(partial(questions.resolve, folders=folders))
        except TryAgainError as error:
            if not self._for_files or len(folders) > 1:
                raise
            await self._suspects.require_answers()
            return [Resolved(refusal=str(error))]

    async def entry(self, path: bytes) -> Entry | None:
        return await self._ask(partial(questions.entry, path=path, method=self._options.method))

    async def stat(self, asked: Sequence[Question]) -> Sequence[Stat]:
        if len(asked) >= _WORTH_A_TRIAL and self._may_try_queueing():
            await self.check()
        stats, groups = [Stat()] * len(asked), self._groups(asked)
        workers = 1 if self._options.delay else self.connections
        first = list(itertools.islice(groups, workers))
        has_more = bool(first) and first[-1].stop < len(asked)
        unanswered: list[slice] = []

        async def ask_some(some: slice) -> None:
            if not self._suspects.is_site_suspect(len(unanswered)):
                try:
                    step = partial(questions.stat, questions=asked[some])
                    stats[some] = await self._pool.attempt(step)
                except (FtpError, LimitError):
                    if has_more:  # or a dead server would cost a wait for each group
                        await self._suspects.require_answers()
                else:
                    self._suspects.note_answer(asked[some.start], stats[some.start])
                    return
            unanswered.append(some)

        await share_out(len(first), itertools.chain(first, groups), ask_some)
        if again := [index for some in unanswered for index in range(len(asked))[some]]:
            answers = await self._suspects.stat([asked[index] for index in again])
            for index, answer in zip(again, answers, strict=True):
                stats[index] = answer
        return stats

    async def digest(self, path: bytes, size: int) -> Digest | None:
        if not questions.offers_digests(self._abilities.features):
            return None
        timeout = self._options.timeout
        return await self._ask(partial(questions.digest, path=path, size=size, timeout=timeout))

    def fetch(
        self, path: bytes, version: Version, take: Take, start: int = 0, stop: int | None = None
    ) -> Retrieval:
        return Retrieval(self._pool, path, version, take, start, stop)

    def hang_up(self) -> None:
        self._pool.close_idle()

    def close(self, cause: SiteLostError | None = None) -> None:
        self._pool.close(cause or StoppedError("the crawl was stopped"))

    def _groups(self, asked: Sequence[Question]) -> Iterator[slice]:
        """Yield what to ask in one round trip, by what is known of the server at that moment."""
        # They are spread out, since each connection's window starts small.
        share = max(len(asked) // self.connections + 1, _LEAST_QUEUED_QUESTIONS)
        start = 0
        while start < len(asked):
            size = _UNQUEUED_QUESTIONS
            if self._abilities.may_queue:
                size = fitting_in_a_window(self._abilities, asked[start : start + share])
            yield slice(start, start := start + size)

    def _may_try_queueing(self) -> bool:
        is_untried = not self._abilities.is_probed and self._abilities.keeps_queue is None
        return is_untried and self._for_files and self._options.pipelining

    async def _prepare(self, session: Session) -> None:
        if self._may_try_queueing():
            await probe.try_queueing(session)

    async def _ask(self, step: Callable[[Session], Awaitable[_T]]) -> _T:
        failures = 0
        while True:
            try:
                return await self._pool.attempt(step, is_retry=failures > 0)
            except FtpError as error:
                if failures >= self._options.retries:
                    raise TryAgainError(self._abilities.with_advice(error)) from None
            failures += 1
            await wait(self, back_off(failures))
