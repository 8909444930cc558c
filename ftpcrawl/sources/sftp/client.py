"""A site's one connection: opened when there is work, and again when it is lost."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ftpcrawl.config.logins import Login
from ftpcrawl.model.sites.traits import Handshake
from ftpcrawl.model.source_errors import ContactError, SiteLostError, TryAgainError
from ftpcrawl.sources.sftp.login import log_in
from ftpcrawl.sources.sftp.session import Session, StalledError
from ftpcrawl.sources.source import back_off

_T = TypeVar("_T")
# A site that has let us in is probably restarting, and deserves more patience.
_EXTRA_RETRIES_ONCE_REACHED = 3
_STALL = 3  # faults, where a connection that is lost counts as one
_MOST_BARREN = 12  # sessions in a row that answered nothing


class Client:
    def __init__(self, login: Login, *, has_stalled_before: bool) -> None:
        self._login, self._options = login, login.options
        self.error: SiteLostError | None = None
        self.version: str | None = None  # of the server, once it has let us in
        self.handshake = Handshake()
        self._session: Session | None = None
        self._opening: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()
        self._faults = _STALL if has_stalled_before else 0  # while several requests were open
        self._serial_requests = self._patience()
        self._barren = 0

    @property
    def is_serial(self) -> bool:
        """True if it sends one request at a time, since more may be what the server fails on."""
        session = self._live_session()
        return session.is_serial if session else self._serial_requests > 0

    async def session(self) -> Session:
        """Return the live one, or raise SiteLostError."""
        while not self.error:
            if session := self._live_session():
                return session
            if not self._opening or self._opening.done():
                self._opening = asyncio.create_task(self._open())
            opening = self._opening
            await asyncio.wait([opening])
            if not opening.cancelled():
                opening.result()
        raise self.error

    async def ask(self, step: Callable[[Session], Awaitable[_T]]) -> _T:
        """Run a few requests, and again if the connection fails, as often as the options allow."""
        failures = 0.0
        while True:
            is_alone = self.is_serial
            try:
                if not is_alone:
                    return await step(await self.session())
                async with self._turn:  # so that one which hangs takes no other with it
                    return await step(await self.session())
            except TryAgainError as error:
                failures += blame(error, is_alone=is_alone)
                if failures >= self._options.retries + 1:
                    raise self.error or error from None

    def hang_up(self) -> None:
        if (session := self._live_session()) and session.is_idle:
            self._session = None
            session.end(TryAgainError("we hung up"))

    def close(self, error: SiteLostError) -> None:
        self.error = self.error or error
        if self._opening:
            self._opening.cancel()
        if self._session:
            self._session.end(TryAgainError(str(self.error)))

    def _live_session(self) -> Session | None:
        """Learn from a session that has ended."""
        session = self._session
        if not session or session.is_alive:
            return session
        self._session = None
        self._serial_requests = session.queues_after - session.answers
        if session.was_crowded:
            self._faults += _STALL if isinstance(session.error, StalledError) else 1
            self._serial_requests = self._patience()
        self._barren = self._barren + 1 if session.error and not session.answers else 0
        if self._barren >= _MOST_BARREN:
            self.error = self.error or SiteLostError(str(session.error))
        return None

    def _patience(self) -> float:
        """Return how many requests to send singly. One slow disk must not slow a whole crawl."""
        if not self._options.pipelining:
            return math.inf
        return 100 * 10.0 ** min(self._faults // _STALL, 9) if self._faults >= _STALL else 0

    async def _open(self) -> None:
        retries = self._options.retries
        if retries and self.version is not None:
            retries += _EXTRA_RETRIES_ONCE_REACHED
        for failures in range(retries + 1):
            await asyncio.sleep(back_off(failures) if failures else 0)
            try:
                await self._open_once()
                return
            except ContactError as error:
                if isinstance(error, SiteLostError) or failures == retries:
                    self.error = self.error or SiteLostError(str(error), error.event)
                    return

    async def _open_once(self) -> None:
        connection = await log_in(self._login)
        try:
            self._session = await Session.start(connection, self._options.timeout)
        except BaseException:
            connection.abort()
            raise
        self._session.queues_after = self._serial_requests
        self.version = connection.get_extra_info("server_version", "")
        key = connection.get_server_host_key()
        named = f"{key.get_algorithm()} {key.get_fingerprint()}" if key else None
        self.handshake = Handshake(self.version.encode(), "SSH", host_key=named)


def blame(error: TryAgainError, *, is_alone: bool) -> float:
    """Return how much a failure counts against the retries of a path that was being asked for."""
    if not is_alone:
        return 0.25
    return 2 if isinstance(error, StalledError) else 1
