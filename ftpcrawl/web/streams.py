"""Long responses: limited in number, and never held for ever by a reader who has stopped."""

import asyncio
import contextlib
import logging
from collections.abc import Iterator
from urllib.parse import quote

from fastapi import HTTPException, Request
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from ftpcrawl.inside.limits import UnreadableError
from ftpcrawl.model.names import printable
from ftpcrawl.model.source_errors import SourceError
from ftpcrawl.web.services import services_of

logger = logging.getLogger("ftpcrawl")

_SEND_SECONDS = 120  # for one chunk


class TooManyError(HTTPException):
    def __init__(self) -> None:
        message = "Too many downloads are under way. Try again shortly."
        super().__init__(503, message, {"Retry-After": "10"})


@contextlib.contextmanager
def one_of_few(request: Request, kind: str, most: int) -> Iterator[None]:
    streams = services_of(request).streams
    if streams[kind] >= most:
        raise TooManyError
    streams[kind] += 1
    try:
        yield
    finally:
        streams[kind] -= 1
        if not streams[kind]:
            del streams[kind]


def attachment(name: str) -> dict[str, str]:
    """RFC 6266, section 4.3. A proxy is asked not to gather the whole body first."""
    name = printable(name)
    plain = "".join(c if c.isascii() and c not in '"\\%' else "_" for c in name)
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
    return {"Content-Disposition": disposition, "X-Accel-Buffering": "no"}


class Stream(StreamingResponse):
    """If it breaks off, the server closes the connection, so the client knows."""

    held: contextlib.ExitStack  # released when it ends, however that is

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_left = False

        async def watch() -> Message:
            nonlocal has_left
            message = await receive()
            has_left |= message["type"] == "http.disconnect"
            return message

        async def send_in_time(message: Message) -> None:
            # Starlette cancels a stream only while it waits, which a fast one seldom does.
            if has_left:
                raise ClientDisconnect
            async with asyncio.timeout(_SEND_SECONDS):
                await send(message)

        with self.held, contextlib.suppress(ClientDisconnect):
            try:
                await super().__call__(scope, watch, send_in_time)
            except (SourceError, UnreadableError, TimeoutError, HTTPException) as error:
                cause = str(error) or "its reader stalled"
                logger.warning("The download %s broke off: %s.", printable(scope["path"]), cause)
