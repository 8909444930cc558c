"""One folder's page, read within limits as it arrives."""

import pickle
import re
import tempfile
from collections.abc import Iterator
from typing import IO

from ftpcrawl.model.listings import Doubt
from ftpcrawl.model.source_errors import LimitError, TryAgainError
from ftpcrawl.sources.http.client.messages import Response, Unpacker
from ftpcrawl.sources.http.pages.evidence import Evidence, NoIndexError
from ftpcrawl.sources.http.pages.html_index import HtmlIndex
from ftpcrawl.sources.http.pages.json_index import JsonIndex
from ftpcrawl.sources.http.pages.rows import Row

HTML_TYPES = (b"text/html", b"application/xhtml+xml")
ROWS_AT_ONCE = 2_000
# A page may have this many bytes, once unpacked, and that many more for each row.
_FREE_BYTES, _BYTES_PER_ROW = 16_000_000, 4_096
_LONGEST_NAME = 4_096
_END = re.compile(rb"(?i)</(?:html|body)>|</(?:pre|table|ul)>\s*$")
_CADDYS_LIMIT = 10_000  # entries, after which it stops without a word, from version 2.9


class Page:
    """`take` and `close` raise NoIndexError, LimitError or TryAgainError."""

    def __init__(self, response: Response, most_rows: int) -> None:
        self.response, self._most_rows = response, most_rows
        names = response.url.names
        folder = names[-1].decode(errors="replace") if names else ""
        self.evidence = Evidence(folder, response.is_static)
        self.count = 0
        self.doubt: Doubt | None = None
        self._rows: dict[bytes, Row] = {}
        self._overflow: IO[bytes] | None = None
        self._bytes, self._tail = 0, b""
        self._unpacker = Unpacker() if response.is_gzipped else None
        self._index: HtmlIndex | JsonIndex
        if response.media_type == b"application/json":
            self._index = JsonIndex(self._add)
        elif response.media_type in (*HTML_TYPES, b""):
            self._index = HtmlIndex(response.url, self.evidence, self._add)
        else:
            raise NoIndexError("it gives a file, and no directory index")

    @property
    def shortfall(self) -> str | None:
        """Why it is known not to show the whole folder."""
        if self.evidence.has_next_page:
            return "its index goes on in another page"
        if self.count == _CADDYS_LIMIT and self.response.headers.get(b"server") == b"Caddy":
            return f"Caddy shows only {_CADDYS_LIMIT:,} entries, unless its file_limit is raised"
        return None

    def take(self, data: bytes) -> None:
        for piece in self._unpacker.unpack(data) if self._unpacker else (data,):
            self._bytes += len(piece)
            if self._bytes > _FREE_BYTES + self.count * _BYTES_PER_ROW:
                raise LimitError("its page is far larger than its entries need")
            self._index.feed(piece)
            self._tail = (self._tail + piece[-512:])[-512:]

    def close(self) -> None:
        if self._unpacker:
            self._unpacker.check_end()
        self._index.close()
        if isinstance(self._index, JsonIndex):
            self.evidence.has_slashed_child = True  # it gives each entry's type
            return
        self.doubt = self.evidence.judge()
        if not (self.response.is_framed or self._unpacker or _END.search(self._tail)):
            raise TryAgainError("its page was cut short")

    def chunks(self) -> Iterator[list[Row]]:
        """Yield its rows, once. Beside rows with dates, a stray link to a folder is a menu's."""
        has_table = self.evidence.dated > 0
        for rows in self._all_chunks():
            yield [row for row in rows if not (has_table and row.is_stray and row.is_folder)]

    def _all_chunks(self) -> Iterator[list[Row]]:
        if self._overflow:
            with self._overflow as file:
                end = file.tell()
                file.seek(0)
                while file.tell() < end:
                    yield pickle.load(file)
        yield list(self._rows.values())

    def _add(self, row: Row) -> None:
        if earlier := self._rows.get(row.name):  # its prose may link to a row's file too
            if earlier.is_stray or (row.time and not earlier.time):
                self._rows[row.name] = row
            return
        self.count += 1
        if self.count > self._most_rows:
            raise LimitError(f"it has more than {self._most_rows:,} entries")
        if len(row.name) > _LONGEST_NAME:
            raise LimitError("its page has a name that is too long for any file")
        if len(self._rows) >= ROWS_AT_ONCE:
            self._overflow = self._overflow or tempfile.TemporaryFile()  # noqa: SIM115
            pickle.dump(list(self._rows.values()), self._overflow)
            self._rows = {}
        self._rows[row.name] = row

    def __del__(self) -> None:
        if self._overflow:
            self._overflow.close()
