"""One transfer: many reads of an open file at once, whose bytes are passed on in order."""

import asyncio
from collections import deque
from collections.abc import Awaitable
from typing import NamedTuple

from ftpcrawl.model.entries import FILE, Version
from ftpcrawl.model.paths import is_within_any
from ftpcrawl.model.source_errors import ChangedError, RefusedError, TryAgainError
from ftpcrawl.sources.sftp.client import Client
from ftpcrawl.sources.sftp.entries import SPECIAL, SYSTEM_FOLDERS, on_server, type_of, version_of
from ftpcrawl.sources.sftp.session import Session
from ftpcrawl.sources.source import Take, Transfer

_BYTES_AHEAD = 8 * 2**20  # of all a site's transfers together
_FIRST_READS, _MOST_READS = 4, 128  # that one transfer has asked for ahead
_LEAST_BLOCK = 4_096


class _Read(NamedTuple):
    length: int
    answer: Awaitable[bytes]


class Retrieval(Transfer):
    def __init__(
        self,
        client: Client,
        running: set["Retrieval"],
        path: bytes,
        version: Version,
        take: Take,
        start: int,
        stop: int | None,
    ) -> None:
        """`running` has the site's transfers that are under way."""
        super().__init__(version, take, start, stop)
        self._client, self._running, self._path = client, running, path
        self._may_go_on = asyncio.Event()
        self._may_go_on.set()
        self._ahead = _FIRST_READS

    def pause(self) -> None:
        self._may_go_on.clear()

    def resume(self) -> None:
        self._may_go_on.set()

    async def run(self) -> None:
        before = await self._client.ask(self._look)
        if None not in (self.version.mtime, before.mtime) and self.version.mtime != before.mtime:
            raise ChangedError("it changed while it was being fetched")
        session = await self._client.session()
        path = on_server(session, self._path)
        handle = await session.open_file(path)
        self._running.add(self)
        try:
            await self._read(session, handle, before.size)
        finally:
            self._running.discard(self)
            closing = session.release(handle)
        if self.is_cut:
            return
        self.check_length()
        after = version_of(await session.stat(path))
        await asyncio.wait([closing])  # the server may allow only one open file
        if after != before:
            raise ChangedError("it changed while it was being fetched")

    async def _look(self, session: Session) -> Version:
        """Refuse all but a plain file: to open a pipe would hang the server."""
        path = on_server(session, self._path)
        attributes = await session.stat(path)
        if (kind := type_of(attributes)) != FILE:
            raise RefusedError("it is a folder" if kind else SPECIAL)
        # The files of /proc have no size, and some have no end.
        is_suspect = not (attributes.size or is_within_any(path, SYSTEM_FOLDERS))
        if is_suspect and is_within_any(await session.real_path(path) or path, SYSTEM_FOLDERS):
            raise RefusedError("it leads to a file of the system's own")
        return version_of(attributes)

    async def _read(self, session: Session, handle: bytes, size: int | None) -> None:
        """Read until `stop`, or until the server says that the file ends, whatever its `size`."""
        reads, asked_to = deque[_Read](), self.position
        while not self.is_cut:
            while len(reads) < self._most_ahead(session):
                if not (length := self._length_at(asked_to, size, session.block)):
                    break
                reads.append(_Read(length, session.read(handle, asked_to, length)))
                asked_to += length
            length, answer = reads.popleft()
            if not (data := await answer):
                return
            if len(data) > length:
                raise session.end(TryAgainError("it sent more than it was asked for"))
            if len(data) < length:  # as Windows does. The rest comes before the other reads.
                rest, offset = length - len(data), self.position + len(data)
                reads.appendleft(_Read(rest, session.read(handle, offset, rest)))
                if offset < (size or 0) and length == session.block:
                    session.block = max(len(data), _LEAST_BLOCK)
            if not self.is_cut:
                self.deliver(data)
            self._ahead += 1
            while not self._may_go_on.is_set():
                await self._may_go_on.wait()

    def _most_ahead(self, session: Session) -> int:
        if session.is_serial:
            return 1
        share = _BYTES_AHEAD // session.block // len(self._running)
        return max(min(self._ahead, share, _MOST_READS), 2)

    def _length_at(self, offset: int, size: int | None, block: int) -> int:
        """Return how much to ask for. At the size that was told, one read asks for the end."""
        if self.stop is not None:
            block = max(min(block, self.stop - offset), 0)
        if size is None or self.position > size or offset == size:
            return block
        return max(min(block, size - offset), 0)
