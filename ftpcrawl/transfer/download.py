"""Fetch one file, no faster than it is taken, and never let a broken transfer look whole."""

import asyncio
import posixpath
import re
from collections import deque
from collections.abc import AsyncIterator, Collection, Mapping
from typing import Any

from ftpcrawl.config.logins import Login
from ftpcrawl.ftp import locating
from ftpcrawl.ftp.abilities import Abilities
from ftpcrawl.ftp.errors import ContactError, FtpError, SiteError
from ftpcrawl.ftp.login import Connector
from ftpcrawl.ftp.session import Session
from ftpcrawl.listing.entries import FILE, Entry
from ftpcrawl.listing.raw import LimitError
from ftpcrawl.model.paths import Link
from ftpcrawl.model.roots import unknown_link
from ftpcrawl.model.state import Contact, Event
from ftpcrawl.model.urls import is_sendable
from ftpcrawl.reactor import from_twisted

FTP_ERRORS = (ContactError, LimitError)
_CHUNK_BYTES = 512 * 1024


class GoneError(SiteError):
    """The server no longer gives that file."""


class Download:
    """Call `open`, then `start`, then read `chunks`; and `close` whatever happens."""

    def __init__(
        self, login: Login, path: bytes, known: Mapping[str, Any], links: Collection[Link] | None
    ) -> None:
        """`known` is the summary of the site's abilities.

        Unless `links` is None, they are the only ones that the way to the file may have.
        """
        self._login = login
        self._path = path
        self._links = links
        self.contact: Contact | None = None  # what came of the login
        self._abilities = Abilities.presumed(login.options, known)
        self._session: Session | None = None
        self._received: deque[bytes] = deque()
        self._has_news = asyncio.Event()
        self._transfer: asyncio.Future[None] | None = None
        self.size = 0  # received so far, as a data connection's sink must say

    async def open(self) -> tuple[int | None, str | None]:
        """Log in. Return the file's size and time, if the server tells them."""
        if not is_sendable(self._path):
            raise GoneError("its name has a line break, which FTP cannot send")
        return await from_twisted(self._open())

    async def start(self, offset: int) -> int:
        """Return where the transfer begins: at `offset`, or at 0 if the server cannot resume."""
        offset = await from_twisted(self._seek(offset))
        self._transfer = from_twisted(self._retrieve())
        self._transfer.add_done_callback(lambda _: self._has_news.set())
        await self._has_more()  # a refusal is known before anything is promised
        return offset

    async def chunks(self, length: int | None, *, is_to_end: bool) -> AsyncIterator[bytes]:
        """The last chunk is held back until the server has vouched for the whole."""
        held, taken = b"", 0
        while await self._has_more():
            if held:
                yield held
            held = self._take()
            taken += len(held)
            if length is not None and taken >= length and not is_to_end:
                yield held[: len(held) - (taken - length)]
                return
            if (
                length is not None
                and taken >= length
                and (taken > length or await self._has_more())
            ):
                raise FtpError("the file is longer than the server had said")
        if length is not None and taken < length:
            raise FtpError("the file is shorter than the server had said")
        yield held

    def close(self) -> None:
        if self._session:
            self._session.control.quit()
        if self._transfer:  # what it ends with now is of no interest
            self._transfer.add_done_callback(lambda ended: ended.exception())

    def write(self, data: bytes) -> None:
        self._received.append(data)
        self.size += len(data)
        self._has_news.set()
        if len(self._received) > 1 and self._session and self._session.control.data:
            self._session.control.data.pause()

    def _take(self) -> bytes:
        if len(self._received) == 1 and self._session and self._session.control.data:
            self._session.control.data.resume()
        return self._received.popleft()

    async def _has_more(self) -> bool:
        assert self._transfer
        while not (self._received or self._transfer.done()):
            self._has_news.clear()
            await self._has_news.wait()
        if not self._received:
            self._transfer.result()
        return bool(self._received)

    async def _open(self) -> tuple[int | None, str | None]:
        try:
            self._session = session = await Connector(self._login, self._abilities).open()
        except ContactError as error:
            self.contact = error.contact
            raise
        self.contact = Contact(Event.LOGGED_IN)
        listed = None if self._links is None else await self._plain_file(session, self._links)
        path = session.argument(self._path)
        kind, size, time = await session.control.ask(b"TYPE I", b"SIZE " + path, b"MDTM " + path)
        if kind.code >= 400:
            raise FtpError(f"it will not send files unchanged ({kind})")
        sized, dated = (re.match(rb"213 +(\d{1,19})\b", each.text) for each in (size, time))
        if listed and sized and listed.size not in (None, int(sized[1])):
            raise FtpError("it changed while it was being checked")
        return int(sized[1]) if sized else None, dated[1].decode() if dated else None

    async def _plain_file(self, session: Session, known: Collection[Link]) -> Entry:
        """Return the file's entry, if the server's listings show that no new link leads to it."""
        method = self._login.options.method
        found = await locating.links_to(session, posixpath.dirname(self._path), method)
        entry = await locating.entry_at(session, self._path, method)
        if unknown_link(found, known) or not entry or entry.type != FILE:
            raise GoneError("it is no longer the plain file that was crawled")
        return entry

    async def _seek(self, offset: int) -> int:
        assert self._session
        await self._session.channel.prepare(self)
        if offset:  # RFC 3659, section 5.3: REST must come last before the transfer
            (reply,) = await self._session.control.ask(b"REST %d" % offset)
            return offset if reply.code == 350 else 0
        return 0

    async def _retrieve(self) -> None:
        assert self._session
        control = self._session.control
        data = control.data
        assert data
        data.read_bytes, data.is_awaited = _CHUNK_BYTES, True
        (reply,) = await control.ask(b"RETR " + self._session.argument(self._path))
        if reply.code >= 400:
            raise (GoneError if reply.code >= 550 else FtpError)(str(reply))
        if not data.is_finished:
            await data.wait()
        if data.error:
            raise data.error
