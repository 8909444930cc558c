"""The requests that we make on one connection. None of them writes, and each has a deadline."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Self, TypeVar

import asyncssh
from asyncssh import SFTPAttrs, SFTPName

from ftpcrawl.model.source_errors import RefusedError, SiteLostError, TryAgainError
from ftpcrawl.sources.sftp.login import words_of

_T = TypeVar("_T")
LONGEST_PATH = 4_096
_LEAST_BLOCK, _MOST_BLOCK = 2**15, 2**18  # bytes to read in one request
_ABOUT_THE_CONNECTION = (
    asyncssh.SFTPBadMessage,
    asyncssh.SFTPConnectionLost,
    asyncssh.SFTPNoConnection,
)


class MissingError(RefusedError):
    """The server says that nothing is there."""


class StalledError(TryAgainError):
    """A request was not answered in time."""


class Session:
    """Its methods raise RefusedError for one path, or TryAgainError once it has ended.

    Those that are not async send their request at once, so that it can be awaited later.
    """

    def __init__(
        self, connection: asyncssh.SSHClientConnection, sftp: asyncssh.SFTPClient, timeout: float
    ) -> None:
        # The public methods wait for each answer, and hide the end of a file and a short read.
        self._connection, self._handler, self._timeout = connection, sftp._handler, timeout
        self.block = min(max(sftp.limits.max_read_len, _LEAST_BLOCK), _MOST_BLOCK)
        self.home = b""
        self.error: TryAgainError | None = None
        self.was_crowded = False  # it had several requests open when it failed
        self.answers = self.open_handles = 0
        self.queues_after: float = 0  # so many answers; until then it sends one request at a time
        self._turn = asyncio.Lock()
        self._waiting: dict[object, None] = {}  # the requests, oldest first
        self._tasks: set[asyncio.Task[Any]] = set()
        self._loop = asyncio.get_running_loop()
        self._oldest_since = 0.0
        self._watch()

    @classmethod
    async def start(cls, connection: asyncssh.SSHClientConnection, timeout: float) -> Self:
        try:
            async with asyncio.timeout(timeout / 3):
                sftp = await connection.start_sftp_client(env=None, send_env=None)
                home = await sftp.realpath(b".")
        except (asyncssh.Error, OSError, ValueError) as error:
            kind = SiteLostError if isinstance(error, asyncssh.ChannelOpenError) else TryAgainError
            raise kind(f"it took the login, but did not start SFTP ({words_of(error)})") from None
        session = cls(connection, sftp, timeout)
        session.home = home
        return session

    @property
    def is_serial(self) -> bool:
        return self.answers < self.queues_after

    @property
    def is_alive(self) -> bool:
        return not (self.error or self._connection.is_closed())

    @property
    def is_idle(self) -> bool:
        return not (self._tasks or self.open_handles)

    def stat(self, path: bytes) -> Awaitable[SFTPAttrs]:
        return self._ask(self._handler.stat, path, 0)

    def lstat(self, path: bytes) -> Awaitable[SFTPAttrs]:
        return self._ask(self._handler.lstat, path, 0)

    def real_path(self, path: bytes) -> Awaitable[bytes | None]:
        return self._ask(_only_name, self._handler.realpath, path)

    def target(self, link: bytes) -> Awaitable[bytes | None]:
        return self._ask(_only_name, self._handler.readlink, link)

    async def open_file(self, path: bytes) -> bytes:
        return await self._open(self._handler.open, path, asyncssh.FXF_READ, SFTPAttrs())

    async def open_folder(self, path: bytes) -> bytes:
        return await self._open(self._handler.opendir, path)

    def read(self, handle: bytes, offset: int, length: int) -> Awaitable[bytes]:
        """Ask for some bytes. It may give fewer, and gives none at the end of the file."""
        return self._ask(_first_part, self._handler.read, b"", handle, offset, length)

    def names(self, handle: bytes) -> Awaitable[list[SFTPName[bytes]] | None]:
        """Ask for the next part of a folder. It gives None at the end."""
        return self._ask(_first_part, self._handler.readdir, None, handle)

    def release(self, handle: bytes) -> asyncio.Future[None]:
        self.open_handles -= 1
        return self._send(self._handler.close, handle)

    def end(self, error: TryAgainError, *, is_crowded: bool = False) -> TryAgainError:
        """Drop the connection, which fails every request, and return the first cause."""
        if not self.error:
            self.error, self.was_crowded = error, is_crowded or len(self._waiting) > 1
            self._timer.cancel()
            self._connection.abort()
        return self.error

    async def _open(self, request: Callable[..., Awaitable[bytes]], *arguments: object) -> bytes:
        def release_unwanted(opened: asyncio.Future[bytes]) -> None:
            if not (opened.cancelled() or opened.exception()):
                self._send(self._handler.close, opened.result())

        opening = self._send(request, *arguments)
        try:
            handle = await asyncio.shield(opening)
        except asyncio.CancelledError:
            opening.add_done_callback(release_unwanted)
            raise
        self.open_handles += 1
        return handle

    def _ask(self, request: Callable[..., Awaitable[_T]], *arguments: object) -> Awaitable[_T]:
        """A request outlives a caller that is cancelled, since the server still works on it."""
        answer = asyncio.shield(self._send(request, *arguments))
        answer.add_done_callback(_heed)
        return answer

    def _send(self, request: Callable[..., Awaitable[_T]], *arguments: object) -> asyncio.Task[_T]:
        task = self._loop.create_task(self._in_turn(partial(request, *arguments)))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(_heed)
        return task

    async def _in_turn(self, request: Callable[[], Awaitable[_T]]) -> _T:
        if not (self.is_serial or self._turn.locked()):
            return await self._exchange(request)
        async with self._turn:
            return await self._exchange(request)

    async def _exchange(self, request: Callable[[], Awaitable[_T]]) -> _T:
        if self.error:
            raise self.error
        if not self._waiting:
            self._oldest_since = self._loop.time()
        self._waiting[request] = None
        try:
            return await request()
        except (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath) as error:
            raise MissingError(words_of(error)) from None
        except (asyncssh.Error, OSError, ValueError) as error:
            if _is_refusal(error):
                raise RefusedError(words_of(error)) from None
            raise self.end(TryAgainError(f"the connection was lost ({words_of(error)})")) from None
        finally:
            if request is next(iter(self._waiting)):
                self._oldest_since = self._loop.time()
            del self._waiting[request]
            self.answers += not self.error

    def _watch(self) -> None:
        """A request's time runs once those before it are answered, so a slow link is no fault."""
        # One of several is given less, since it will be tried again alone.
        seconds = self._timeout / 3 if len(self._waiting) > 1 else self._timeout
        if self._waiting and self._loop.time() - self._oldest_since > seconds:
            self.end(StalledError(f"it gave no answer in {seconds:.3g} s"))
        elif not self._connection.is_closed():
            self._timer = self._loop.call_later(self._timeout / 20, self._watch)


async def _first_part(request: Callable[..., Awaitable[Any]], at_end: object, *more: object) -> Any:
    try:
        return (await request(*more))[0]
    except asyncssh.SFTPEOFError:
        return at_end


async def _only_name(request: Callable[[bytes], Awaitable[Any]], path: bytes) -> bytes | None:
    try:
        names, _ = await request(path)
    except _ABOUT_THE_CONNECTION:
        raise
    except asyncssh.SFTPError:
        return None
    return names[0].filename if names and len(names[0].filename) <= LONGEST_PATH else None


def _is_refusal(error: Exception) -> bool:
    return isinstance(error, asyncssh.SFTPError) and not isinstance(error, _ABOUT_THE_CONNECTION)


def _heed(answer: asyncio.Future[Any]) -> None:
    """Keep asyncio from logging the failure of a request that nobody waits for any more."""
    if not answer.cancelled():
        answer.exception()
