"""A data connection that receives one listing or file.

A crawl can open thousands of these a second, so each is a bare socket on the event loop, at a
fraction of the cost of a Twisted connector and transport.
"""

import asyncio
import contextlib
import errno
import os
import socket
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from OpenSSL import SSL
from twisted.internet.defer import Deferred

from ftpcrawl.model.source_errors import LimitError
from ftpcrawl.sources.ftp.connection.errors import DataConnectionError, FtpError

_READS_PER_TURN = 8  # then other connections get theirs
_NOT_REACHED = (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.ETIMEDOUT)


class Sink(Protocol):
    size: int  # of all that it has been given

    def write(self, data: bytes) -> None: ...


_S = TypeVar("_S", bound=Sink)


class DataConnection(Generic[_S]):
    read_bytes = 64 * 1024

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        sink: _S,
        secure: Callable[[socket.SocketType], SSL.Connection] | None,
        on_error: Callable[[Exception], None],
        on_end: Callable[[], None],
    ) -> None:
        """`on_end` is called if the data ends well before anybody waits for that."""
        self.sink = sink
        self.is_paused = False
        self.is_awaited = False  # the command that fills it has been sent
        self.is_finished = False
        self.error: Exception | None = None
        self._secure, self._on_error, self._on_end = secure, on_error, on_end
        self._tls: SSL.Connection | None = None
        self._waiter: Deferred[None] | None = None
        self._reported = 0
        self._is_writing = False  # the loop may be watching for that
        self._loop = loop

    def connect(self, host: str, port: int) -> None:
        """Begin to connect. It completes while we go on."""
        connection = socket.SocketType(_family(host))
        connection.setblocking(False)
        status = connection.connect_ex((host, port))
        if status not in (0, errno.EINPROGRESS):
            connection.close()
            raise DataConnectionError(f"the data connection failed ({os.strerror(status)})")
        self.use(connection)

    def listen(self, host: str) -> int:
        """Open a port on this address of ours, and return its number."""
        try:
            self._listener = listener = socket.create_server((host, 0), family=_family(host))
        except OSError as error:
            raise DataConnectionError(f"no port could be opened ({error.strerror})") from None
        listener.setblocking(False)
        self._socket: socket.SocketType = listener
        self._descriptor = listener.fileno()
        return int(listener.getsockname()[1])

    def accept(self, is_the_server: Callable[[str], bool]) -> None:
        """Take the server's connection to that port when it comes, and nobody else's."""

        def on_connection() -> None:
            with contextlib.suppress(OSError):
                connection, peer = self._listener.accept()
                if not is_the_server(peer[0]):  # RFC 2577, section 4
                    connection.close()
                    return
                self._loop.remove_reader(self._descriptor)
                self._listener.close()
                connection.setblocking(False)
                self.use(connection)

        self._loop.add_reader(self._descriptor, on_connection)

    def use(self, connection: socket.SocketType) -> None:
        """Read from a socket that does not block."""
        self._socket, self._descriptor = connection, connection.fileno()
        self._loop.add_reader(self._descriptor, self._read)
        if self._secure:
            self._tls = self._secure(connection)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._loop.add_writer(self._descriptor, self._continue_handshake)

    def wait(self) -> Deferred[None]:
        """Fires when a connection that is still open has ended, well or with `error`."""
        self._waiter = Deferred()
        return self._waiter

    def close_our_side(self) -> None:
        """Say that we will send nothing, as soon as the connection is made."""

        def shut() -> None:
            self._loop.remove_writer(self._descriptor)
            with contextlib.suppress(OSError):  # reading will tell why
                self._socket.shutdown(socket.SHUT_WR)

        self._is_writing = True
        self._loop.add_writer(self._descriptor, shut)

    def pause(self) -> None:
        self.is_paused = True
        self._loop.remove_reader(self._descriptor)

    def resume(self) -> None:
        if self.is_paused and not self.is_finished:
            self.is_paused = False
            self._loop.add_reader(self._descriptor, self._read)

    def take_progress(self) -> int:
        progress, self._reported = self.sink.size - self._reported, self.sink.size
        return progress

    def is_connected(self) -> bool:
        try:
            return self.is_finished or bool(self._socket.getpeername())
        except OSError:
            return False

    def finish(self, error: Exception | None = None) -> None:
        if self.is_finished:
            return
        self.is_finished, self.error = True, error
        self._loop.remove_reader(self._descriptor)
        if self._tls or self._is_writing:
            self._loop.remove_writer(self._descriptor)
        if self._tls:
            try:
                self._tls.shutdown()
            except SSL.Error:
                # OpenSSL will not resume a session that ended without a shutdown.
                self._tls.set_shutdown(SSL.SENT_SHUTDOWN)
        self._socket.close()
        if self._waiter:
            self._waiter.callback(None)

    def _continue_handshake(self) -> None:
        self._loop.remove_writer(self._descriptor)
        self._read()

    def _read(self) -> None:
        error: Exception | None = None
        try:
            for _ in range(_READS_PER_TURN):
                data = (self._tls or self._socket).recv(self.read_bytes)
                if not data:
                    break
                self.sink.write(data)
                if self.is_paused or self.is_finished:
                    return
            else:
                return
        except (BlockingIOError, SSL.WantReadError):
            return
        except SSL.WantWriteError:
            self._loop.add_writer(self._descriptor, self._continue_handshake)
            return
        except SSL.ZeroReturnError:
            pass
        except LimitError as limit:
            error = limit
        except (OSError, SSL.Error) as cause:
            error = _explained(cause)
        if not (error or self._waiter):
            self._on_end()
        self.finish(error)
        # For any other error the server's reply is still to come, and tells more.
        if isinstance(error, LimitError | DataConnectionError):
            self._on_error(error)


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def _explained(cause: Exception) -> Exception | None:
    if "unexpected eof" in str(cause).lower():
        return None  # many servers close without TLS's close_notify; their reply vouches
    if "certificate verify failed" in str(cause):
        return DataConnectionError("the data connection showed another certificate")
    kind = DataConnectionError if cause.args and cause.args[0] in _NOT_REACHED else FtpError
    return kind(f"the data connection failed ({cause.args[-1] if cause.args else cause})")
