"""Tell a path that a server chokes on from a server that is dead.

When a group of questions costs its connection, each is asked alone. A path is to blame only if the
server still answers for another: one that it has answered for, or else one that is not there.
"""

import itertools
import random
from collections.abc import Sequence

from ftpcrawl.concurrency import share_out
from ftpcrawl.config.options import Options
from ftpcrawl.model.source_errors import LimitError, TryAgainError
from ftpcrawl.sources.ftp import questions
from ftpcrawl.sources.ftp.connection.errors import FtpError, StalledError
from ftpcrawl.sources.ftp.connection.pool import Pool
from ftpcrawl.sources.ftp.connection.session import NO_SUCH_NAME, Session
from ftpcrawl.sources.source import Question, Source, Stat, back_off, wait

MOST_FAILED_FIRST = 8  # paths, with none answered for, until the server itself is blamed
_STALL = 2  # failures, since it takes so long


class Suspects:
    def __init__(self, source: Source, pool: Pool, options: Options) -> None:
        self._source, self._pool, self._options = source, pool, options
        self._answered: Question | None = None

    def is_site_suspect(self, failures: int) -> bool:
        """True if so many failures, with no path answered for, point at the server or its disk."""
        return not self._answered and failures >= MOST_FAILED_FIRST

    def note_answer(self, question: Question, stat: Stat) -> None:
        # Any other answer can be given with nothing sent.
        if (
            stat.is_folder
            or stat.version.mtime
            or stat.version.size not in (None, question.listed_size)
        ):
            self._answered = question

    async def require_answers(self) -> None:
        """Raise TryAgainError unless the server answers for a path that is beyond suspicion."""
        harmless = self._answered or Question(b"/" + NO_SUCH_NAME, may_be_folder=True)
        for failures in itertools.count(1):
            try:
                await self._attempt(harmless)
                return
            except (FtpError, LimitError) as error:
                if failures >= self._options.retries - 1:  # two tries have gone before it
                    raise TryAgainError(self._pool.abilities.with_advice(error)) from None
            await wait(self._source, back_off(failures))

    async def stat(self, asked: Sequence[Question]) -> list[Stat]:
        """Ask again about each path alone. Raise TryAgainError if the site is at fault."""
        stats, failed = [Stat()] * len(asked), set[int]()

        async def settle(index: int) -> None:
            failures = 1
            while True:
                try:
                    stats[index] = await self._attempt(asked[index])
                except (FtpError, LimitError) as error:
                    cause = self._pool.abilities.with_advice(error)
                    failures += _STALL if isinstance(error, StalledError) else 1
                else:
                    self.note_answer(asked[index], stats[index])
                    return
                if index not in failed:
                    failed.add(index)
                    if self.is_site_suspect(len(failed)):
                        raise TryAgainError(cause)
                    await self.require_answers()
                if failures > self._options.retries:
                    stats[index] = Stat(failure=cause)
                    return
                await wait(self._source, back_off(failures))

        # Bad paths tend to lie together, and must not be all that is tried at first.
        order = random.Random(0).sample(range(len(asked)), len(asked))
        workers = 1 if self._options.delay else min(self._source.connections, len(asked))
        await wait(self._source, back_off(1))
        await share_out(workers, order, settle)
        return stats

    async def _attempt(self, question: Question) -> Stat:
        async def step(session: Session) -> Stat | None:
            try:
                return (await questions.stat(session, [question]))[0]
            except FtpError:
                if not session.control.was_spent_on_trial:
                    raise
                return None  # it was lost to a command that will soon be done without

        while True:
            if stat := await self._pool.attempt(step, is_retry=True):
                return stat
