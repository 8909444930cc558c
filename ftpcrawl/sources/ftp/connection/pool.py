"""A site's logged-in connections: never more than it allows, opened as work asks for them."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from twisted.internet.defer import CancelledError, Deferred

from ftpcrawl.config.options import Options
from ftpcrawl.model.sites.state import Event
from ftpcrawl.model.source_errors import ContactError, LimitError, SiteLostError
from ftpcrawl.sources.ftp.connection.abilities import Abilities
from ftpcrawl.sources.ftp.connection.errors import FtpError
from ftpcrawl.sources.ftp.connection.login import Connector
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.source import back_off

_T = TypeVar("_T")
_LIMIT_RETEST_SECONDS = 120
# A site that has let us in is probably restarting, and deserves more patience.
_EXTRA_RETRIES_ONCE_REACHED = 3


def from_twisted(coroutine: Coroutine[Any, Any, _T]) -> asyncio.Future[_T]:
    """Let Twisted drive a coroutine, which then resumes inside each read, with no turn of the loop.

    Everything that uses a session awaits Deferreds, and so must be run this way.
    """
    return Deferred.fromCoroutine(coroutine).asFuture(asyncio.get_running_loop())


class Pool:
    def __init__(
        self, connector: Connector, options: Options, abilities: Abilities, *, for_files: bool
    ) -> None:
        self._connector = connector
        self._options = options
        self.abilities = abilities
        self._sessions: set[Session] = set()
        self._idle: list[Session] = []
        self._waiters: deque[Deferred[Session]] = deque()
        self._opening = 0
        self._failures = 0
        self._limit_expires = 0.0
        self._pause: asyncio.TimerHandle | None = None
        self.error: SiteLostError | None = None
        self._for_files = for_files

    @property
    def size(self) -> int:
        limit = self.abilities.login_limit
        most = self._options.connections or (
            4 if self.abilities.is_fast and not self._for_files else 8
        )
        return min(limit, most) if limit and time.monotonic() < self._limit_expires else most

    def attempt(
        self, step: Callable[[Session], Awaitable[_T]], *, is_retry: bool = False
    ) -> asyncio.Future[_T]:
        """Run a step on the first session to come free or to open. It may raise SiteLostError."""
        return from_twisted(self._attempt(step, is_retry))

    async def _attempt(self, step: Callable[[Session], Awaitable[_T]], is_retry: bool) -> _T:
        waiter: Deferred[Session] = Deferred(self._waiters.remove)
        self._waiters.append(waiter)
        self._dispatch()
        session = await waiter
        session.is_retrying = is_retry
        try:
            return await step(session)
        except (FtpError, LimitError) as error:
            session.abandon(error)
            raise
        except CancelledError:  # its replies would be taken for the next step's
            session.control.fail(FtpError("the call was cancelled"))
            raise
        finally:
            session.is_retrying = False
            self._idle.append(session)
            self._dispatch()

    def close_idle(self) -> None:
        while self._idle:
            self._idle.pop().control.quit()

    def close(self, error: SiteLostError) -> None:
        self.error = self.error or error
        if self._pause:
            self._pause.cancel()
        self._connector.give_up()
        for session in list(self._sessions):
            session.control.quit()
        self._dispatch()

    def _dispatch(self) -> None:
        while self._waiters and self.error:
            self._waiters.popleft().errback(self.error)
        while self._waiters and self._idle:
            session = self._idle.pop()
            if session.is_alive:
                self._waiters.popleft().callback(session)
        self._sessions = {session for session in self._sessions if session.is_alive}
        # With none alive, one login at a time: a refusal is then not of our own making.
        size = self.size if self._sessions else 1
        while not self._pause and self._opening < min(
            len(self._waiters), size - len(self._sessions)
        ):
            self._opening += 1
            Deferred.fromCoroutine(self._open())

    async def _open(self) -> None:
        try:
            session = await self._connector.open()
        except Exception as error:
            self._opening -= 1
            self._note_failure(error)
        else:
            self._opening -= 1
            self._failures = 0
            self._sessions.add(session)
            self._idle.append(session)
            if limit := self.abilities.login_limit:  # it was under way when another was refused
                self.abilities.login_limit = max(limit, self._alive())
            if self.error:
                session.control.quit()
        self._dispatch()

    def _alive(self) -> int:
        return sum(session.is_alive for session in self._sessions)

    def _note_failure(self, error: Exception) -> None:
        if self.error:
            return
        if alive := self._alive():
            self.abilities.login_limit = alive
            self._limit_expires = time.monotonic() + _LIMIT_RETEST_SECONDS
            return
        self._failures += 1
        retries = self._options.retries
        if retries and self._connector.has_logged_in:
            retries += _EXTRA_RETRIES_ONCE_REACHED
        if not isinstance(error, FtpError) or self._failures > retries:
            event = error.event if isinstance(error, ContactError) else Event.UNREACHABLE
            self.error = SiteLostError(str(error), event)
        elif not self._pause:
            self._pause = asyncio.get_running_loop().call_later(
                back_off(self._failures), self._resume
            )

    def _resume(self) -> None:
        self._pause = None
        self._dispatch()
