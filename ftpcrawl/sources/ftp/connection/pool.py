"""A site's logged-in connections: never more than it allows, opened as work asks for them."""

import asyncio
import time
from collections import deque

from twisted.internet.defer import Deferred

from ftpcrawl.config.options import Options
from ftpcrawl.model.sites.state import Event
from ftpcrawl.model.source_errors import ContactError, SiteLostError
from ftpcrawl.sources.ftp.connection.abilities import Abilities
from ftpcrawl.sources.ftp.connection.errors import FtpError
from ftpcrawl.sources.ftp.connection.login import Connector
from ftpcrawl.sources.ftp.connection.session import Session

_LONGEST_BACK_OFF_SECONDS = 15
_LIMIT_RETEST_SECONDS = 120
_POLL_SECONDS = 0.25
# A site that has let us in is probably restarting, and deserves more patience.
_EXTRA_RETRIES_ONCE_REACHED = 3


def back_off(failures: int) -> float:
    return float(min(0.125 * 2**failures, _LONGEST_BACK_OFF_SECONDS))


def sleep(seconds: float) -> Deferred[None]:
    done = Deferred[None]()
    asyncio.get_running_loop().call_later(seconds, done.callback, None)
    return done


class Pool:
    def __init__(self, connector: Connector, options: Options, abilities: Abilities) -> None:
        self._connector = connector
        self._options = options
        self._abilities = abilities
        self._sessions: set[Session] = set()
        self._idle: list[Session] = []
        self._waiters: deque[Deferred[Session]] = deque()
        self._opening = 0
        self._failures = 0
        self._limit_expires = 0.0
        self._pause: asyncio.TimerHandle | None = None
        self.error: SiteLostError | None = None
        self.moves_files = False

    @property
    def size(self) -> int:
        limit = self._abilities.login_limit
        most = self._options.connections or (
            4 if self._abilities.is_fast and not self.moves_files else 8
        )
        return min(limit, most) if limit and time.monotonic() < self._limit_expires else most

    def acquire(self) -> Deferred[Session]:
        """The first session to come free or to open. Fails with SiteLostError."""
        waiter = Deferred[Session]()
        self._waiters.append(waiter)
        self._dispatch()
        return waiter

    def release(self, session: Session) -> None:
        self._idle.append(session)
        self._dispatch()

    async def wait(self, seconds: float) -> None:
        """Let time pass, unless the site is given up meanwhile."""
        deadline = time.monotonic() + seconds
        while not self.error and (left := deadline - time.monotonic()) > 0:
            await sleep(min(left, _POLL_SECONDS))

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
            if limit := self._abilities.login_limit:  # it was under way when another was refused
                self._abilities.login_limit = max(limit, self._alive())
            if self.error:
                session.control.quit()
        self._dispatch()

    def _alive(self) -> int:
        return sum(session.is_alive for session in self._sessions)

    def _note_failure(self, error: Exception) -> None:
        if self.error:
            return
        if alive := self._alive():
            self._abilities.login_limit = alive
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
