"""One connection, on which requests may be queued (RFC 9112, section 9.3.2). httptools parses."""

import asyncio
import re
import time
from collections import deque
from collections.abc import Iterator
from typing import Protocol, cast

import httptools

from ftpcrawl.model.source_errors import LimitError, TryAgainError
from ftpcrawl.sources.http.client.messages import HEAD, EnoughError, Exchange, Response, Sink

_MOST_HEAD_BYTES = 262_144
_MOST_UNWANTED_BYTES = 131_072  # of a body, that are read to keep the connection
_LARGE_BODY_BYTES = 1_000_000
_LEAST_PROGRESS_BYTES = 256  # for a server not to count as silent
_BLANK_LINE = re.compile(rb"\n\r?\n")


class HungUpError(TryAgainError):
    """The server closed the connection."""


class StalledError(TryAgainError):
    """The server went silent."""


class GarbledError(TryAgainError):
    """What the server sent is not the response that was due."""


class Owner(Protocol):
    def on_answer(self, connection: "Connection", exchange: Exchange, response: Response) -> None:
        """Take a response whose body has ended, or is not wanted."""

    def on_end(self, connection: "Connection", error: Exception | None) -> None:
        """Take back the exchanges in its `queue`. There is no error if the end was orderly."""


class Connection(asyncio.Protocol):
    def __init__(self, owner: Owner, timeout: float) -> None:
        self._owner, self._timeout = owner, timeout
        self.queue: deque[Exchange] = deque()
        self.sent = self.served = 0
        self.is_open = False
        self.is_last_response = False  # the server has said that it will close
        self.response: Response | None = None  # whose body is arriving
        self._unsent: list[bytes] = []
        self._heads_due = 0
        self._parser = self._new_parser()
        self._headers: dict[bytes, bytes] = {}
        self._cookies: list[bytes] = []
        self._head_bytes = self._unwanted_bytes = self._recent_bytes = 0
        self._bytes_left = 0  # of a large body
        self._sink: Sink | None = None
        self._is_paused = False
        self._heard_at = 0.0
        self._watchdog: asyncio.TimerHandle | None = None

    def send(self, exchange: Exchange) -> None:
        """Queue a request, which leaves at the next `flush`."""
        exchange.sent_at, exchange.was_queued = time.monotonic(), bool(self.queue)
        if self.queue:
            self.queue[-1].was_queued = True
        else:
            self._heard_at = exchange.sent_at
        self.queue.append(exchange)
        self._unsent.append(exchange.request)
        self.sent += 1
        self._heads_due += exchange.method == HEAD

    def flush(self) -> None:
        if self._unsent and self.is_open and not self._transport.is_closing():
            self._transport.write(b"".join(self._unsent))
            self._unsent.clear()
            if not self._watchdog:
                self._watch()

    def pause(self) -> None:
        if self.is_open and not self._is_paused:
            self._is_paused = True
            self._transport.pause_reading()

    def resume(self) -> None:
        if self.is_open and self._is_paused:
            self._is_paused, self._heard_at = False, time.monotonic()
            self._transport.resume_reading()

    def close(self, error: Exception | None = None) -> None:
        if self.is_open:
            self.is_open = False
            self._transport.abort()
            if self._watchdog:
                self._watchdog.cancel()
            self._owner.on_end(self, error)

    # asyncio calls these.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport, self.is_open = cast(asyncio.Transport, transport), True

    def connection_lost(self, error: Exception | None) -> None:
        if self.is_open and self.response and not self.response.is_framed and not error:
            self.is_last_response = True
            self._finish()
        self.close(HungUpError("the server closed the connection"))

    def data_received(self, data: bytes) -> None:
        self._recent_bytes += len(data)
        if self._recent_bytes >= _LEAST_PROGRESS_BYTES:
            self._recent_bytes, self._heard_at = 0, time.monotonic()
        if self._bytes_left:
            data = self._pass_on(data)
        if data:
            self._parse(data)

    def _pass_on(self, data: bytes) -> bytes:
        """Take a large body without the parser, which would copy it. Return what follows."""
        body, rest = data[: self._bytes_left], data[self._bytes_left :]
        self._bytes_left -= len(body)
        self.on_body(body)
        if not self._bytes_left:
            self._parser = self._new_parser()
            self.on_message_complete()
        return rest

    def _parse(self, data: bytes) -> None:
        try:
            for piece in _cut_at_blank_lines(data) if self._heads_due else (data,):
                if self.is_open:
                    self._head_bytes += 0 if self.response else len(piece)
                    self._parser.feed_data(piece)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.close(GarbledError("the server's answer is not HTTP"))
        if self._head_bytes > _MOST_HEAD_BYTES:
            self.close(LimitError("the head of the server's answer has no end"))
        if self.response and (length := self.response.length) and length > _LARGE_BODY_BYTES:
            self._bytes_left = length - self.response.received

    # The parser calls these.

    def on_header(self, name: bytes, value: bytes) -> None:
        if self.response:  # a trailer
            return
        if (name := name.lower()) == b"set-cookie":
            self._cookies.append(value)
        else:
            self._headers[name] = value.rstrip()

    def on_headers_complete(self) -> None:
        status, headers, cookies = self._parser.get_status_code(), self._headers, self._cookies
        self._headers, self._cookies = {}, []
        if not self.is_open or status < 200:
            return
        if not self.queue:
            self.close(GarbledError("the server answered what was not asked"))
            return
        exchange = self.queue[0]
        self._head_bytes = self._unwanted_bytes = 0
        self.is_last_response = not self._keeps_alive(exchange, headers)
        self.response = response = Response(
            exchange.url, status, headers, cookies, exchange.was_queued
        )
        if exchange.method == HEAD:
            self._parser = self._new_parser()  # the old one would wait for a body
            self._finish()
            return
        if exchange.receiver and not exchange.answer.done():
            try:
                self._sink = exchange.receiver(response, self)
            except Exception as error:
                exchange.fail(error)
        if not self._sink:
            self._drop(0)

    def on_body(self, data: bytes) -> None:
        if not (self.is_open and self.response):
            return
        exchange = self.queue[0]
        self.response.received += len(data)
        if not self._sink or exchange.answer.done():
            self._drop(len(data))
            return
        try:
            self._sink(data)
        except Exception as error:
            self._sink = None
            if not isinstance(error, EnoughError):
                exchange.fail(error)
            self._drop(0)

    def on_message_complete(self) -> None:
        if self.is_open and self.response:
            self._finish()

    def _keeps_alive(self, exchange: Exchange, headers: dict[bytes, bytes]) -> bool:
        """To the parser, a HEAD's answer with no length has a body that only a close would end."""
        if exchange.method == HEAD and self._parser.get_http_version() == "1.1":
            return b"close" not in headers.get(b"connection", b"").lower()
        return self._parser.should_keep_alive()

    def _new_parser(self) -> httptools.HttpResponseParser:
        parser = httptools.HttpResponseParser(self)
        parser.set_dangerous_leniencies(lenient_optional_cr_before_lf=True)  # as browsers are
        return parser

    def _drop(self, count: int) -> None:
        """Pass over bytes that nobody wants, unless a new connection would be cheaper."""
        assert self.response
        self._unwanted_bytes += count
        to_come = (self.response.length or 0) - self.response.received
        if max(self._unwanted_bytes, to_come) > _MOST_UNWANTED_BYTES:
            self.is_last_response = False
            self._finish()
            self.close()

    def _finish(self) -> None:
        exchange, response = self.queue.popleft(), self.response
        assert response
        self.response = self._sink = None
        self.served += 1
        self._heads_due -= exchange.method == HEAD
        self._heard_at = time.monotonic()
        self.resume()
        self._owner.on_answer(self, exchange, response)
        if self.is_last_response:
            self.close()

    def _watch(self) -> None:
        self._watchdog = None
        if not self.queue:
            return
        left = self._timeout - (0 if self._is_paused else time.monotonic() - self._heard_at)
        if left > 0:
            self._watchdog = asyncio.get_running_loop().call_later(left, self._watch)
        else:
            self.close(StalledError(f"the server was silent for {self._timeout:g} seconds"))


def _cut_at_blank_lines(data: bytes) -> Iterator[bytes]:
    """Yield pieces, so that each response's head ends one. The parser cannot be told of a HEAD."""
    start = 0
    if data[0] in b"\r\n":  # a blank line may have begun in the data before
        start = data.find(b"\n", 0, 2) + 1
        yield data[:start]
    for found in _BLANK_LINE.finditer(data, max(start - 1, 0)):
        yield data[start : found.end()]
        start = found.end()
    yield data[start:]
