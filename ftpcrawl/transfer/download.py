"""Pass one file on as a stream, no faster than it is taken. A broken one never looks whole."""

import asyncio
import contextlib
import posixpath
from collections import deque
from collections.abc import AsyncIterator, Collection

from ftpcrawl.model.entries import FILE, Entry, Version
from ftpcrawl.model.paths import Link
from ftpcrawl.model.sites.roots import unknown_link
from ftpcrawl.model.sites.state import Contact, Event
from ftpcrawl.model.source_errors import (
    CannotResumeError,
    ChangedError,
    ContactError,
    FileError,
    LimitError,
    RefusedError,
)
from ftpcrawl.model.urls import is_sendable
from ftpcrawl.reactor import from_twisted
from ftpcrawl.sources.ftp import file_facts, locating
from ftpcrawl.sources.ftp.connection.errors import FtpError
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.retrieval import LEAST_PROGRESS, Retrieval
from ftpcrawl.sources.ftp.source import SiteClient
from ftpcrawl.transfer.remote_file import RemoteFile

__all__ = ["FTP_ERRORS", "Download", "RefusedError"]
FTP_ERRORS = (ContactError, LimitError, FileError)


class Download:
    """Call `open`, then `start`, then read `chunks`; and `close` whatever happens."""

    def __init__(
        self,
        client: SiteClient,
        path: bytes,
        listed_size: int | None = None,
        links: Collection[Link] | None = None,
    ) -> None:
        """Unless `links` is None, they are the only ones that the way to the file may have."""
        self._client, self._path, self._links = client, path, links
        self._version = Version(listed_size, None)
        self._received: deque[bytes] = deque()
        self._has_news = asyncio.Event()
        self._retrieval: Retrieval | None = None
        self._transfer: asyncio.Future[None] | None = None

    @property
    def contact(self) -> Contact | None:
        """It is what came of the login."""
        if self._client.was_reached:
            return Contact(Event.LOGGED_IN)
        return self._client.error.contact if self._client.error else None

    async def open(self) -> Version:
        """Log in, and return what the server tells of the file."""
        self._version = await from_twisted(self._client.require(self._look))
        return self._version

    async def as_remote_file(self) -> RemoteFile:
        """Open it, to read some ranges in place of the whole."""
        return RemoteFile(self._client, self._path, await self.open())

    async def start(self, wanted: range | None = None) -> bool:
        """Return whether that range is coming. If not, the whole file is."""
        stop = wanted.stop if wanted and wanted.stop != self._version.size else None
        self._transfer = from_twisted(self._retrieve(wanted.start if wanted else 0, stop))
        self._transfer.add_done_callback(lambda _: self._has_news.set())
        try:
            await self._has_more()  # a refusal is known before anything is promised
        except CannotResumeError:
            return await self.start()
        return bool(wanted)

    async def chunks(self) -> AsyncIterator[bytes]:
        """The last chunk is held back until the server has vouched for the whole."""
        held = b""
        while await self._has_more():
            if held:
                yield held
            if len(self._received) == 1 and self._retrieval:
                self._retrieval.resume()
            held = self._received.popleft()
        yield held

    async def is_listed(self) -> bool:
        """Return whether it is still the file that was crawled. Many refusals do not tell."""
        if not is_sendable(self._path):
            return False
        with contextlib.suppress(RefusedError):
            return bool(await from_twisted(self._client.run(self._plain_file)))
        return False

    def close(self) -> None:
        self._client.close()
        if self._transfer:  # what it ends with now is of no interest
            self._transfer.add_done_callback(lambda ended: ended.exception())

    def _take(self, data: bytes, _: int) -> None:
        self._received.append(data)
        self._has_news.set()
        if len(self._received) > 1 and self._retrieval:
            self._retrieval.pause()

    async def _has_more(self) -> bool:
        assert self._transfer
        while not (self._received or self._transfer.done()):
            self._has_news.clear()
            await self._has_news.wait()
        if not self._received:
            self._transfer.result()
        return bool(self._received)

    async def _look(self, session: Session) -> Version:
        is_guarded = self._links is not None and is_sendable(self._path)
        listed = await self._plain_file(session) if is_guarded else None
        version = await file_facts.version_of(session, self._path, self._version.size)
        if listed and listed.size not in (None, version.size):
            raise ChangedError("it changed while it was being checked")
        return version

    async def _plain_file(self, session: Session) -> Entry:
        """Return the file's entry, if the server's listings show that no new link leads to it."""
        method, folder = self._client.options.method, posixpath.dirname(self._path)
        found = [] if self._links is None else await locating.links_to(session, folder, method)
        entry = await locating.entry_at(session, self._path, method)
        if unknown_link(found, self._links or ()) or not entry or entry.type != FILE:
            raise RefusedError("it is no longer the plain file that was crawled")
        return entry

    async def _retrieve(self, start: int, stop: int | None) -> None:
        """Go on after a lost connection, for as long as each try gets further in the same file."""
        client, version, is_again = self._client, self._version, False

        async def step(session: Session) -> None:
            if is_again and await self._look(session) != version:
                raise ChangedError("it changed while it was being fetched")
            await taken.run(session)

        while True:
            self._retrieval = taken = Retrieval(self._path, version, self._take, start, stop)
            try:
                await client.attempt(step)
                return
            except FtpError:
                if None in version or taken.size < LEAST_PROGRESS or not client.options.retries:
                    raise
                start, is_again = taken.position, True
