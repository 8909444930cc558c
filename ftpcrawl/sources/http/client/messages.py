"""A request on its way, and the head of its response."""

import asyncio
import functools
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from typing import TYPE_CHECKING

from ftpcrawl.model.entries import read_size
from ftpcrawl.model.source_errors import TryAgainError
from ftpcrawl.sources.http.locations import Url

if TYPE_CHECKING:
    from ftpcrawl.sources.http.client.connection import Connection

GET, HEAD = "GET", "HEAD"
_PIECE_BYTES = 262_144


@dataclass(slots=True)
class Response:
    url: Url  # that gave it, after any redirects
    status: int
    headers: dict[bytes, bytes]  # by their names in lower case
    cookies: list[bytes]
    was_queued: bool  # it shared its connection with other requests, so could be the answer to one
    is_redirected: bool = False
    received: int = 0  # bytes of its body

    def __str__(self) -> str:
        """The server's own words are left out, since they may repeat a signed URL."""
        try:
            return f"{self.status} {HTTPStatus(self.status).phrase}"
        except ValueError:
            return f"status {self.status}"

    @property
    def is_success(self) -> bool:
        return self.status in (200, 203, 206)

    @property
    def is_missing(self) -> bool:
        return self.status in (404, 410)

    @property
    def may_pass(self) -> bool:
        """True if it tells of a fault that another try may not meet."""
        return self.status >= 500 or self.status in (408, 429)

    @property
    def length(self) -> int | None:
        return read_size(self.headers.get(b"content-length", b""))

    @property
    def is_framed(self) -> bool:
        """True if more than the connection's end marks the end of its body."""
        return b"content-length" in self.headers or b"transfer-encoding" in self.headers

    @property
    def mtime(self) -> int | None:
        return http_time(self.headers.get(b"last-modified", b""))

    @property
    def media_type(self) -> bytes:
        return self.headers.get(b"content-type", b"").partition(b";")[0].strip().lower()

    @property
    def is_gzipped(self) -> bool:
        return self.headers.get(b"content-encoding", b"").lower() in (b"gzip", b"x-gzip")

    @property
    def is_static(self) -> bool:
        """True if it names its version, as a file does and a page made for the request does not."""
        return b"last-modified" in self.headers or b"etag" in self.headers


Sink = Callable[[bytes], None]  # takes a body piece by piece
Receiver = Callable[[Response, "Connection"], Sink | None]  # returns None if it needs no body


class EnoughError(Exception):
    """A sink raises it to do without the rest of a body."""


@dataclass(slots=True, eq=False)
class Exchange:
    method: str
    url: Url
    request: bytes
    receiver: Receiver | None = None
    is_alone: bool = False  # no other request may share its connection meanwhile
    is_repeatable: bool = False  # so it may be sent again, as a trial
    answer: asyncio.Future[Response] = field(default_factory=asyncio.Future)
    sent_at: float = 0
    was_queued: bool = False
    interruptions: int = 0
    refusals: int = 0  # for coming too soon

    def fail(self, error: BaseException) -> None:
        if not self.answer.done():
            self.answer.set_exception(error)


class Unpacker:
    """Undoes gzip in pieces of bounded size."""

    def __init__(self) -> None:
        self._stream = zlib.decompressobj(wbits=31)

    def unpack(self, data: bytes) -> Iterator[bytes]:
        try:
            while not self._stream.eof and (piece := self._stream.decompress(data, _PIECE_BYTES)):
                data = self._stream.unconsumed_tail
                yield piece
        except zlib.error:
            raise TryAgainError("its compressed answer is damaged") from None

    def check_end(self) -> None:
        if not self._stream.eof:
            raise TryAgainError("its compressed answer is cut short")


@functools.lru_cache(1024)
def http_time(text: bytes) -> int | None:
    try:
        fields = parsedate_tz(text.decode("latin-1"))
        return mktime_tz(fields) if fields and 1601 <= fields[0] < 9999 else None
    except (ValueError, OverflowError):
        return None
