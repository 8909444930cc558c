"""Prepare the download of a catalogued file for a reader, and record what came of it."""

import asyncio
import contextlib
import posixpath
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.stats import usage
from ftpcrawl.catalog.writing import starts
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.inside.limits import TooSlowError, UnreadableError
from ftpcrawl.model.entries import DIR, FILE
from ftpcrawl.model.paths import lineage
from ftpcrawl.model.sites import visibility
from ftpcrawl.model.sites.access import Obstacle, Who
from ftpcrawl.model.sites.roots import unknown_link
from ftpcrawl.model.sites.state import Event
from ftpcrawl.model.source_errors import (
    BusyError,
    ChangedError,
    RefusedError,
    SourceError,
    UnprovedError,
)
from ftpcrawl.model.tree import TreeEntry
from ftpcrawl.operations.files.site_files import SiteFiles
from ftpcrawl.operations.sites.checks import record_contact
from ftpcrawl.operations.views.view import View
from ftpcrawl.sources.source import Question
from ftpcrawl.transfer.reader import Links, RemoteFile
from ftpcrawl.walk.locating import links_to


class DownloadFailure(NamedTuple):
    status: int  # of HTTP
    cause: str


_NOT_PASSED_ON = DownloadFailure(
    403, "This site's files are not passed on here. Use an FTP client."
)
_REPLACED = DownloadFailure(502, "Another server is now at this site's address.")
_GONE = DownloadFailure(404, "The server no longer has this file.")
_UNREADABLE = DownloadFailure(403, "The server has this file, but does not let it be read.")
_REFUSED = DownloadFailure(403, "The server refuses this file, and does not tell if it is there.")
_LOCKED = DownloadFailure(503, "The server will not send this file now. It may be locked or busy.")
_CHANGED = DownloadFailure(
    502, "The file has changed on its server since it was listed, or is changing."
)
_BROKEN = DownloadFailure(502, "The server answered, but the transfer failed. Try again later.")
_NO_LOGIN = DownloadFailure(
    502, "The server no longer accepts our login. An operator must see to that."
)
_BY_EVENT = {
    Event.BUSY: DownloadFailure(503, "The file's server is busy. Try again later."),
    Event.UNREACHABLE: DownloadFailure(502, "The file's server is offline. Try again later."),
    Event.ANONYMOUS_REFUSED: _NO_LOGIN,
    Event.PASSWORD_MISSING: _NO_LOGIN,
    Event.PASSWORD_REFUSED: _NO_LOGIN,
}


def plain_file(view: View, site_id: str, path: bytes) -> TreeEntry | None:
    """Return None unless the reader may see one there. A link could lead out of what they may."""
    file = view.entry(site_id, path)
    return file if file and file.type == FILE else None


def obstacle(view: View, site_id: str) -> DownloadFailure | None:
    """Return why nothing can be fetched from the site, if that is known without connecting."""
    found = view.access(site_id).obstacle
    if found == Obstacle.NOT_PASSED_ON:
        return _NOT_PASSED_ON
    return _REPLACED if found else None


class SiteDownloads:
    """One reader's way to a site's files. Nothing connects until a file is opened."""

    def __init__(self, view: View, site_id: str) -> None:
        self._view, self._site = view, view.sites[site_id]
        self._files = SiteFiles(view.catalog, self._site, Who.READER)
        self.last_path: bytes | None = None  # that was asked for

    async def open(self, path: bytes, listed_size: int | None) -> RemoteFile:
        self.last_path = path
        links = await asyncio.to_thread(self._allowed_links, path)
        return await self._files.open(path, listed_size, links)

    async def failure(self, error: Exception, path: bytes) -> DownloadFailure:
        """Return what to tell the reader of an error that a file has met."""
        if isinstance(error, RefusedError):
            with contextlib.suppress(SourceError):
                return await self._refusal(path)
            return _REFUSED
        if isinstance(error, BusyError):
            return _LOCKED
        if isinstance(error, UnreadableError):
            return DownloadFailure(
                502 if isinstance(error, TooSlowError) else 404,
                f"The archive cannot be read: {error}.",
            )
        if isinstance(error, UnprovedError):
            return _REPLACED
        if isinstance(error, ChangedError):
            return _CHANGED
        contact = self._files.source.findings.contact
        return _BY_EVENT.get(contact.event, _BROKEN) if contact else _BROKEN

    def record_contact(self) -> None:
        record_contact(self._view.catalog, self._site, self._files.source.findings.contact)

    def close(self) -> None:
        self._files.source.close()

    def _allowed_links(self, path: bytes) -> Links:
        if self._view.is_operator or visibility.shows_all_it_can_read(self._site):
            return None
        return starts.known_links(self._view.catalog, self._site, posixpath.dirname(path))

    async def _refusal(self, path: bytes) -> DownloadFailure:
        """Many refusals do not tell whether the file is there. It is gone only if that is shown."""
        source, way = self._files.source, lineage(path)
        links = await asyncio.to_thread(self._allowed_links, path)
        if links is not None and unknown_link(await links_to(source, way[-2]), links):
            return _GONE  # what is there now may be private, so it is not asked about
        # The server can tell only of what is in a folder that it lets us enter.
        entered = await source.resolve(way[:-1])
        last = max((at for at, found in enumerate(entered) if found.is_folder), default=0)
        step = way[last + 1]
        if entry := await source.entry(step):
            return _UNREADABLE if entry.type == (FILE if step == path else DIR) else _GONE
        (told,) = await source.stat([Question(step, None)])
        if told.is_missing:
            return _GONE
        return _UNREADABLE if step == path and told.version.size is not None else _REFUSED


def count(catalog: Catalog, site_id: str, path: bytes) -> None:
    with contextlib.suppress(FtpcrawlError), catalog.explaining_errors():
        usage.count(catalog, usage.DOWNLOADED, [(site_id, path)])
