"""Mend two things in uvicorn's HTTP.

It waits for a request for ever, so silent connections would use up its limit. And it sends chunks
to clients of HTTP/1.0, which take them for part of the body.
"""

import asyncio
import socket
import struct
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle


class ImpatientHttp(HttpToolsProtocol):
    request_seconds: float = 30
    _closing: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_request()

    def data_received(self, data: bytes) -> None:
        if not self.cycle or self.cycle.response_complete:  # even a blank line ends uvicorn's timer
            self._await_request()
        super().data_received(data)

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        if self.parser.get_http_version() == "1.0" and self.cycle:
            _send_without_chunks(self.cycle)

    def on_message_complete(self) -> None:
        self._stop_waiting()
        super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if not self.pipeline and self.cycle.more_body:  # one that was queued lacks its body
            self._await_request()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def _await_request(self) -> None:
        if not self._closing:
            self._closing = self.loop.call_later(self.request_seconds, self.transport.close)

    def _stop_waiting(self) -> None:
        if self._closing:
            self._closing.cancel()
            self._closing = None


def _send_without_chunks(cycle: RequestResponseCycle) -> None:
    """A body of unknown length ends with the connection, so one that breaks off must reset it."""
    send, is_open_ended = cycle.send, False

    def reset_on_close(is_on: bool) -> None:
        if not cycle.transport.is_closing():
            linger = socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", is_on, 0)
            cycle.transport.get_extra_info("socket").setsockopt(*linger)

    async def send_plainly(message: Any) -> None:
        nonlocal is_open_ended
        if message["type"] == "http.response.start":
            if is_open_ended := b"content-length" not in dict(message["headers"]):
                cycle.chunked_encoding = cycle.keep_alive = False
        elif is_open_ended:
            cycle.expected_content_length = len(message.get("body", b""))
            reset_on_close(message.get("more_body", False))
        await send(message)

    cycle.send = send_plainly  # type: ignore[method-assign]
