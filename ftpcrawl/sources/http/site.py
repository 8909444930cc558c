"""Ask a web server for a folder's page, or about one path."""

import contextlib
import posixpath
import re
from typing import NamedTuple

from ftpcrawl.model.entries import Version, read_size
from ftpcrawl.model.paths import ROOT, is_within, lineage
from ftpcrawl.model.source_errors import LimitError, RefusedError, TryAgainError
from ftpcrawl.sources.http import stand_ins
from ftpcrawl.sources.http.client.client import AS_STORED, BodyStart, Client, Request, check_fault
from ftpcrawl.sources.http.client.connection import Connection
from ftpcrawl.sources.http.client.messages import GET, Response, Sink
from ftpcrawl.sources.http.client.pace import BusyError
from ftpcrawl.sources.http.locations import Url
from ftpcrawl.sources.http.pages.evidence import NoIndexError
from ftpcrawl.sources.http.pages.page import HTML_TYPES, Page
from ftpcrawl.sources.http.pages.rows import Rounded, is_as_listed

_FOR_A_PAGE = "Accept: text/html,*/*;q=0.5\r\nAccept-Encoding: gzip\r\n"
_CONTENT_RANGE = re.compile(rb"(?i)bytes[ =](?:(\d{1,19})-(\d{1,19})|\*)/(\d+|\*)")
_PACKED_NAME = re.compile(rb"(?i)(?:gz|gzip|\.z|[a-z]z)$")
_MOST_MOVED = 10_000  # folders
_MOST_REFUSED_HEADS = 3  # before no more are sent, unless one has worked


class MissingError(RefusedError):
    """The server says that nothing is there."""


class Told(NamedTuple):
    version: Version
    is_folder: bool
    response: Response


class Site:
    """Each method makes one attempt, and raises SourceError."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._root = Url(client.origin, "/")
        self._moved: dict[bytes, Url] = {}  # folders whose pages came from somewhere else
        self._refused_heads: int | None = 0  # None once one has worked
        self._has_true_titles = False

    def url_of(self, path: bytes) -> Url:
        for folder in reversed(lineage(path)[:-1]) if self._moved else ():
            if url := self._moved.get(folder):
                return url.below(path[len(folder.rstrip(b"/")) :])
        return self._root.below(path)

    async def page(self, folder: bytes) -> Page:
        """Return a folder's index. It may also raise NoIndexError."""
        url = self.url_of(folder)
        url = url if url.has_slash else url._replace(target=url.target + "/")
        page = await self._read(url, is_alone=False)
        if self._has_other_title(page) and page.response.was_queued:
            first, page = page, await self._read(url, is_alone=True)
            if page.evidence.titled_path != first.evidence.titled_path:
                self.client.distrust_queueing(page.response)
        final = page.response.url
        if page.response.is_redirected and (final.origin, final.path) != (url.origin, url.path):
            if final.origin == url.origin and is_within(url.path, final.path):
                raise NoIndexError("it redirects to a folder above it")
            if len(self._moved) < _MOST_MOVED:
                self._moved[folder] = final
        self.client.has_given = True
        return page

    async def tell(
        self, path: bytes, listed_size: int | Rounded | None, *, is_alone: bool = False
    ) -> Told:
        """Return what a path is. A page in its place is refused, unless it has the listed size."""
        url, start = self.url_of(path), None
        response = await self._head(url, is_alone=is_alone)
        if not (response and _is_enough(path, response, listed_size)):
            is_page = response and response.is_success and response.media_type in HTML_TYPES
            response, start = await self._get(url, stand_ins.TELLING_BYTES if is_page else 1)
            if self._refused_heads is not None and response.is_success:
                self._refused_heads += 1
        if response.status == 416:  # even its first byte is beyond its end
            return Told(Version(0, response.mtime), False, response)
        check_status(response)
        size = size_in(path, response)
        if path == ROOT or _is_folder(path, response):
            return Told(Version(None, None), True, response)
        if stand_ins.may_stand_in(path, response) and not is_as_listed(size, listed_size):
            if await self._has_index(path):  # its server adds no slash
                return Told(Version(None, None), True, response)
            if start is None or len(start) == 1:
                _, start = await self._get(url, stand_ins.TELLING_BYTES)
            stand_ins.check_start(path, response, start)
        self.client.has_given = True
        return Told(Version(size, response.mtime), False, response)

    async def _head(self, url: Url, *, is_alone: bool) -> Response | None:
        if self._refused_heads is not None and self._refused_heads >= _MOST_REFUSED_HEADS:
            return None
        try:
            response = await self.client.head(url, is_alone=is_alone)
        except BusyError:
            raise
        except TryAgainError:  # some servers hang up on any HEAD
            return None
        if response.is_success:
            self._refused_heads = None
        return response

    async def _get(self, url: Url, count: int) -> tuple[Response, bytes]:
        """Ask for so many of a file's first bytes."""
        start, headers = BodyStart(count), f"{AS_STORED}Range: bytes=0-{count - 1}\r\n"
        response = await self.client.ask(Request(GET, url, lambda _: headers, start))
        return response, start.data

    async def _has_index(self, path: bytes) -> bool:
        """True if the path gives an index with a slash after it. A catch-all page is none."""
        if not posixpath.splitext(path)[1].lower().startswith(b".htm"):
            with contextlib.suppress(NoIndexError, RefusedError, LimitError):
                return bool(await self.page(path))
        return False

    async def _read(self, url: Url, *, is_alone: bool) -> Page:
        pages: list[Page] = []

        def receive(response: Response, _: Connection) -> Sink:
            pages.append(Page(response, self.client.options.max_directory_entries))
            return pages[-1].take

        request = Request(GET, url, lambda _: _FOR_A_PAGE, receive, is_alone, is_repeatable=True)
        check_status(await self.client.ask(request))
        (page := pages.pop()).close()
        return page

    def _has_other_title(self, page: Page) -> bool:
        """True if it is titled as another folder, on a site whose titles have been right."""
        titled, own = page.evidence.titled_path, page.evidence.folder
        if not (titled and own and own.isascii()):
            return False
        is_own = titled.rstrip("/").endswith(own)
        self._has_true_titles |= is_own
        return self._has_true_titles and not is_own


def check_status(response: Response) -> None:
    """Raise the error that a response stands for, unless it is a success."""
    if not response.is_success:
        check_fault(response)
        raise (MissingError if response.is_missing else RefusedError)(str(response))


def content_range(response: Response) -> tuple[int | None, int | None]:
    """Return where a partial response begins, and the size of the whole."""
    found = _CONTENT_RANGE.fullmatch(response.headers.get(b"content-range", b""))
    return (read_size(found[1] or b""), read_size(found[3])) if found else (None, None)


def is_named_as_packed(path: bytes) -> bool:
    return bool(_PACKED_NAME.search(path))


def size_in(path: bytes, response: Response) -> int | None:
    """Return the whole file's size. A server that packs a file unasked tells another."""
    if response.is_gzipped and not is_named_as_packed(path):
        return None
    return content_range(response)[1] if response.status == 206 else response.length


def _is_enough(path: bytes, head: Response, listed_size: int | Rounded | None) -> bool:
    """Servers refuse HEAD with any status, or leave out the length, or give it as 0."""
    if not head.is_success:
        return False
    is_told = bool(head.length) or (head.length == 0 and head.is_static and not listed_size)
    return is_told or _is_folder(path, head)


def _is_folder(path: bytes, response: Response) -> bool:
    url = response.url
    return url.has_slash and url.names[-1:] == [posixpath.basename(path)]
