"""One GET of a file, whose head must show the version and the range that were asked for."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Iterator
from email.utils import formatdate

from cachetools import LRUCache

from ftpcrawl.model.entries import Version
from ftpcrawl.model.source_errors import CannotResumeError, ChangedError, TryAgainError
from ftpcrawl.sources.http import stand_ins
from ftpcrawl.sources.http.client.client import AS_STORED, Request
from ftpcrawl.sources.http.client.connection import Connection
from ftpcrawl.sources.http.client.messages import GET, EnoughError, Response, Sink, Unpacker
from ftpcrawl.sources.http.locations import Origin, Url
from ftpcrawl.sources.http.site import (
    Site,
    check_status,
    content_range,
    is_named_as_packed,
    size_in,
)
from ftpcrawl.sources.source import Take, Transfer

# For If-Range: the tag or the date with which an origin has sent bytes of a version of a path.
Validators = LRUCache[tuple[bytes, Version, Origin], bytes]
_LARGEST_QUEUED_BYTES = 262_144  # a larger file has a connection to itself
_GZIP_MAGIC = b"\x1f\x8b"


class Download(Transfer):
    def __init__(
        self,
        site: Site,
        validators: Validators,
        path: bytes,
        version: Version,
        take: Take,
        start: int,
        stop: int | None,
    ) -> None:
        super().__init__(version, take, start, stop)
        self._site, self._validators, self._path = site, validators, path
        size = version.size
        self._is_alone = bool(start) or size is None or size > _LARGEST_QUEUED_BYTES
        self._connection: Connection | None = None
        self._response: Response | None = None
        self._to_skip = 0
        self._unpacker: Unpacker | None = None
        self._start: bytes | None = None  # of the body, while it is not known what that is
        self._held: deque[Iterator[bytes]] = deque()  # what has come, and is not yet passed on
        self._is_paused = False
        self._resumed = asyncio.Event()

    async def run(self) -> None:
        client = self._site.client
        request = Request(
            GET, self._site.url_of(self._path), self._headers, self._begin, self._is_alone
        )
        try:
            response = await client.ask(request)
            if response.status == 416:
                raise ChangedError("it is shorter than the server had said")
            check_status(response)
            with contextlib.suppress(EnoughError):
                self._end_start()
            while self._held:
                if self._is_paused:
                    self._resumed.clear()
                    await self._resumed.wait()
                self._pass_on_held()
            self._check_end(response)
        except ChangedError:
            if self._response:
                self._validators.pop(self._key(self._response.url), None)
                if self._response.was_queued:
                    client.distrust_queueing(self._response)
            raise
        finally:
            self._connection = None
        client.has_given = True

    def pause(self) -> None:
        self._is_paused = True
        if connection := self._own_connection():
            connection.pause()

    def resume(self) -> None:
        if self._is_paused:
            self._is_paused = False
            self._resumed.set()
            if connection := self._own_connection():
                connection.resume()

    def _own_connection(self) -> Connection | None:
        """Return the connection, if it is sending this file and no other waits behind it."""
        connection = self._connection
        is_own = self._is_alone and connection and connection.response is self._response
        return connection if is_own else None

    def _key(self, url: Url) -> tuple[bytes, Version, Origin]:
        return self._path, self.version, url.origin

    def _headers(self, url: Url) -> str:
        if not self.start and self.stop is None:
            return AS_STORED
        last = "" if self.stop is None else max(self.stop - 1, self.start)
        lines = f"{AS_STORED}Range: bytes={self.start}-{last}\r\n"
        validator = self._validators.get(self._key(url), b"").decode("latin-1")
        # The version's time may be the index's, which is not that of a mirror's copy.
        if (
            not validator
            and self.version.mtime is not None
            and url == self._site.url_of(self._path)
        ):
            validator = formatdate(self.version.mtime, usegmt=True)
        return f"{lines}If-Range: {validator}\r\n" if validator and self.start else lines

    def _begin(self, response: Response, connection: Connection) -> Sink:
        self._response, self._connection = response, connection
        size = size_in(self._path, response)
        is_as_told = self.version.size is not None and self.version.size in (size, response.length)
        is_suspect = stand_ins.may_stand_in(self._path, response) or response.is_gzipped
        if is_suspect and not is_as_told and response.status != 206:
            self._start = b""
        else:
            self._check_head(response, size)
        return self._receive

    def _check_head(self, response: Response, size: int | None) -> None:
        version, key = self.version, self._key(response.url)
        if None not in (size, version.size) and size != version.size:
            raise ChangedError("its size is not the one that the server had told")
        mtime = None if response.is_redirected else response.mtime
        if None not in (mtime, version.mtime) and mtime != version.mtime:
            raise ChangedError("it changed while it was being fetched")
        validator = _validator(response)
        if self.start and self._validators.get(key, validator) != validator:
            raise ChangedError("it changed while it was being fetched")
        begins = content_range(response)[0] if response.status == 206 else 0
        is_packed_anew = response.is_gzipped and size is None
        if self.start and (response.status != 206 or is_packed_anew):
            raise CannotResumeError("the server does not start where it is told")
        if begins is None or begins > self.start:
            error = CannotResumeError if self.start else TryAgainError
            raise error("the server does not start where it is told")
        self._to_skip = self.start - begins
        if self._is_alone and validator:
            self._validators[key] = validator

    def _receive(self, data: bytes) -> None:
        assert self._response
        # A shared connection is never paused, so what is held must be bounded here.
        if not self._is_alone and self._response.received > 2 * _LARGEST_QUEUED_BYTES:
            raise ChangedError("it is longer than the server had said")
        if self._start is None:
            self._accept(data)
        else:
            self._start += data
            if len(self._start) >= stand_ins.TELLING_BYTES:
                self._end_start()

    def _end_start(self) -> None:
        """Judge a body by its first bytes, and let it through."""
        start, response, self._start = self._start, self._response, None
        if start is None or not response:
            return
        size, shown = size_in(self._path, response), start
        if response.is_gzipped and start.startswith(_GZIP_MAGIC):
            inner = next(Unpacker().unpack(start), b"")
            # Servers mark a packed file as encoded. Only one that packs it again has added a layer.
            if not is_named_as_packed(self._path) or inner.startswith(_GZIP_MAGIC):
                self._unpacker, size, shown = Unpacker(), None, inner
        if stand_ins.may_stand_in(self._path, response):
            stand_ins.check_start(self._path, response, shown)
        self._check_head(response, size)
        self._accept(start)

    def _accept(self, data: bytes) -> None:
        if self._to_skip:
            data, self._to_skip = data[self._to_skip :], max(self._to_skip - len(data), 0)
        if data:
            self._held.append(self._unpacker.unpack(data) if self._unpacker else iter([data]))
            self._pass_on_held()
        if self.is_cut:
            raise EnoughError

    def _pass_on_held(self) -> None:
        while self._held and not self._is_paused:
            if (piece := next(self._held[0], None)) is None or self.is_cut:
                self._held.popleft()
            else:
                self.deliver(piece)

    def _check_end(self, response: Response) -> None:
        if self.is_cut:
            return
        if self._unpacker:
            self._unpacker.check_end()
        size = self.version.size if self.version.size is not None else size_in(self._path, response)
        is_short = size is not None and self.position < size
        # Some servers send only so much of a range at once.
        if is_short and (response.status == 206 or not response.is_framed):
            raise TryAgainError("the server stopped before the end of the file")
        self.check_length()


def _validator(response: Response) -> bytes:
    """If-Range takes no weak tag (RFC 9110, section 13.1.5)."""
    tag = response.headers.get(b"etag", b"")
    return tag if tag.startswith(b'"') else response.headers.get(b"last-modified", b"")
