"""Make a site's requests, and follow their redirects under the rules for each hop."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import NamedTuple, TypeVar

from ftpcrawl import __version__
from ftpcrawl.config.logins import Login
from ftpcrawl.model.sites.traits import Handshake
from ftpcrawl.model.source_errors import RefusedError, SiteLostError, TryAgainError
from ftpcrawl.model.urls import HTTP, HTTPS
from ftpcrawl.sources.http.client.connection import Connection
from ftpcrawl.sources.http.client.credentials import Credentials, LoginError
from ftpcrawl.sources.http.client.dialing import Dialer
from ftpcrawl.sources.http.client.messages import (
    GET,
    HEAD,
    EnoughError,
    Exchange,
    Receiver,
    Response,
    Sink,
)
from ftpcrawl.sources.http.client.pace import BusyError
from ftpcrawl.sources.http.client.pool import Pool, usual_size
from ftpcrawl.sources.http.client.reach import check_redirect
from ftpcrawl.sources.http.client.robots import MOST_ROBOTS_BYTES, ROBOT_NAME, Robots
from ftpcrawl.sources.http.locations import Origin, Url
from ftpcrawl.sources.source import back_off

_T = TypeVar("_T")
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 12
_MOST_OTHER_ORIGINS = 16  # whose idle connections are kept
AS_STORED = "Accept: */*\r\nAccept-Encoding: identity\r\n"


class Request(NamedTuple):
    method: str
    url: Url
    headers: Callable[[Url], str] = lambda _: AS_STORED  # gives the lines for each hop
    receiver: Receiver | None = None  # of the last hop's body, if that is a success
    is_alone: bool = False
    is_repeatable: bool = False


class Client:
    def __init__(self, login: Login) -> None:
        address, self.options = login.address, login.options
        self.origin = Origin(address.scheme, address.host, address.port)
        self.error: SiteLostError | None = None
        self.server: bytes | None = None  # as it names itself; None until it has answered
        self.handshake = Handshake()
        self.has_refused_login = False
        self.has_given = False  # a page or a file, so a refused login is not of the whole site
        self._credentials = Credentials(address, self.origin, may_borrow=login.may_borrow)
        self._pools: dict[Origin, Pool] = {}
        self._robots: Robots | None = None
        self._reading_robots = asyncio.Lock()

    @property
    def main_pool(self) -> Pool | None:
        """That of the origin which has answered most. The site's own may only redirect."""
        return max(self._pools.values(), key=lambda pool: pool.answers, default=None)

    @property
    def has_borrowed_login(self) -> bool:
        return self._credentials.has_borrowed

    @property
    def connections(self) -> int:
        pool = self.main_pool
        return pool.size if pool else usual_size(self.options)

    async def ask(self, request: Request) -> Response:
        """Make one attempt, and return the last hop's response, whatever its status but 401."""
        if self.options.robots == "yes" and not self._robots:
            await self._read_robots()
        response = await self._follow(request)
        if response.is_missing and (other := request.url.as_python_spells_it()):
            response = await self._follow(request._replace(url=other))
        return response

    async def head(self, url: Url, *, is_alone: bool = False) -> Response:
        return await self.ask(Request(HEAD, url, is_alone=is_alone, is_repeatable=True))

    async def retrying(self, attempt: Callable[[], Awaitable[_T]]) -> _T:
        failures = 0
        while True:
            try:
                return await attempt()
            except TryAgainError as error:
                failures += 1
                if failures > self.options.retries or isinstance(error, BusyError):
                    raise
            await asyncio.sleep(back_off(failures))

    def check_login(self, refusals: Iterable[LoginError]) -> None:
        """Give the site up if a login has been refused, and nothing has been given."""
        if not self.has_given and (refusal := next(iter(refusals), None)):
            self.has_refused_login = True
            self.close(SiteLostError(str(refusal), refusal.event))

    def distrust_queueing(self, response: Response) -> None:
        if pool := self._pools.get(response.url.origin):
            pool.queueing.give_up("an answer did not fit its request")

    def hang_up(self) -> None:
        for pool in self._pools.values():
            pool.close_idle()

    def close(self, error: SiteLostError) -> None:
        self.error = self.error or error
        for pool in self._pools.values():
            pool.close(self.error)

    async def _follow(self, request: Request) -> Response:
        url, came_from = request.url, self.origin
        for _ in range(_MOST_REDIRECTS + 1):
            if self._robots and url.origin == self.origin:
                self._robots.check(url)
            login = self._credentials.headers(url)
            response = await self._hop(request, url, came_from, login)
            if response.cookies:
                self._credentials.keep_cookies(response)
            if response.status == 401:
                self._credentials.meet_challenge(url, login)
            elif response.status in _REDIRECTS:
                following = url.resolve(response.headers.get(b"location") or b"none:")
                if not following:
                    raise RefusedError("it redirects to something that is no web address")
                url, came_from = following, url.origin
            else:
                response.is_redirected = url != request.url
                return response
        raise RefusedError(f"it redirects more than {_MOST_REDIRECTS} times")

    async def _hop(self, request: Request, url: Url, came_from: Origin, login: str) -> Response:
        def receive(response: Response, connection: Connection) -> Sink | None:
            response.is_redirected = url != request.url
            if request.receiver and response.is_success:
                return request.receiver(response, connection)
            return None

        if self.error:
            raise self.error
        origin = url.origin
        try:
            pool = await self._admitted(origin, came_from)
            if self.error:
                raise self.error
            head = _head(request, url, pool.dialer, login)
            exchange = Exchange(
                request.method, url, head, receive, request.is_alone, request.is_repeatable
            )
            response = await pool.ask(exchange)
        except SiteLostError as error:
            if origin != self.origin and not self.error:
                raise TryAgainError(f"it redirects to {origin}, where {error}") from None
            self.close(error)
            raise
        if self.server is None and origin == self.origin:
            self.server = response.headers.get(b"server", b"")
            self.handshake = pool.dialer.handshake._replace(greeting=self.server)
        return response

    async def _admitted(self, origin: Origin, came_from: Origin) -> Pool:
        """Return an origin's pool, unless that is further inward than those who sent us there."""
        if origin == came_from == self.origin:
            return self._pool(origin)
        senders = [await self._pool(each).dialer.reach() for each in (self.origin, came_from)]
        pool = self._pool(origin)
        check_redirect(senders, await pool.dialer.reach())
        return pool

    def _pool(self, origin: Origin) -> Pool:
        if pool := self._pools.get(origin):
            return pool
        own, options = self.origin, self.options
        if len(self._pools) > _MOST_OTHER_ORIGINS:
            for idle in [key for key, each in self._pools.items() if each.is_idle and key != own]:
                self._pools.pop(idle).close_idle()
        is_pinned = origin == own or (own.scheme == HTTP and origin.host == own.host)
        dialer = Dialer(
            origin, options, options.pin if is_pinned and origin.scheme == HTTPS else ""
        )
        self._pools[origin] = pool = Pool(dialer, options, options.retries if origin == own else 0)
        return pool

    async def _read_robots(self) -> None:
        """A site whose robots.txt cannot be read is not crawled (RFC 9309, section 2.3.1.4)."""
        async with self._reading_robots:
            if self._robots:
                return
            try:
                robots = Robots(await self.retrying(self._robots_text))
            except TryAgainError as error:
                self.close(
                    lost := SiteLostError(f"its robots.txt cannot be read: {error}", error.event)
                )
                raise lost from None
            pace = self._pool(self.origin).pace
            self._robots, pace.least_gap = robots, max(pace.least_gap, robots.delay)

    async def _robots_text(self) -> bytes:
        start = BodyStart(MOST_ROBOTS_BYTES)
        try:
            response = await self._follow(
                Request(GET, Url(self.origin, "/robots.txt"), receiver=start)
            )
        except RefusedError:
            return b""
        check_fault(response)
        return start.data


class BodyStart:
    """A receiver that keeps the first bytes of a body."""

    def __init__(self, size: int) -> None:
        self._size, self.data = size, b""

    def __call__(self, response: Response, connection: Connection) -> Sink:
        return self._take

    def _take(self, data: bytes) -> None:
        self.data += data[: self._size - len(self.data)]
        if len(self.data) >= self._size:
            raise EnoughError


def check_fault(response: Response) -> None:
    if response.may_pass:
        raise TryAgainError(f"the server failed ({response})")


def _head(request: Request, url: Url, dialer: Dialer, login: str) -> bytes:
    target = url.target
    if proxy := dialer.forwarder:
        target = url.text
        login += "".join(f"{name}: {value}\r\n" for name, value in proxy.headers)
    return (
        f"{request.method} {target} HTTP/1.1\r\nHost: {url.origin.authority}\r\n"
        f"User-Agent: {ROBOT_NAME}/{__version__}\r\n{request.headers(url)}{login}\r\n"
    ).encode("latin-1")
