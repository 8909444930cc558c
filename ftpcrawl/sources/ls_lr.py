"""A published `ls -lR`: every directory's listing in one file, under a line with its path."""

import bz2
import gzip
import lzma
import posixpath
import sqlite3
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ftpcrawl.config.logins import Login
from ftpcrawl.errors import UsageError
from ftpcrawl.model.listings import FAILED, SKIPPED, Directory, Listing
from ftpcrawl.model.paths import is_within, join
from ftpcrawl.model.source_errors import LimitError
from ftpcrawl.sources.ftp.connection.replies import Reply
from ftpcrawl.sources.ftp.connection.session import Answer
from ftpcrawl.sources.ftp.formats.parser import ListingParser
from ftpcrawl.sources.ftp.formats.raw import MAX_LINE_BYTES, RawListing
from ftpcrawl.sources.ftp.listing.reader import Reader
from ftpcrawl.sources.ftp.source import SiteClient

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_LINES_PER_ROW = 2_000
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class LsLr:
    """Read to its end first, so that a damaged file stores nothing."""

    def __init__(self, path: Path, base: bytes) -> None:
        self._base = base
        self._current = base  # where the file's relative paths begin
        self._top: bytes | None = None  # where the file's absolute paths begin
        self._database = sqlite3.connect("")  # a temporary file
        self._database.execute("CREATE TABLE sections (path, parent, lines)")
        try:
            self.time = path.stat().st_mtime  # gives the year of dates that have none
            with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
                rows = self._sections(iter(lambda: file.readline(MAX_LINE_BYTES), b""))
                self._database.executemany("INSERT INTO sections VALUES (?, ?, ?)", rows)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise UsageError(
                f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}."
            ) from None
        self._database.execute("CREATE INDEX by_path ON sections (path)")
        tops = self._database.execute(
            "SELECT DISTINCT path FROM sections AS child WHERE path = parent"
            " OR NOT EXISTS (SELECT 1 FROM sections WHERE path = child.parent)"
        )
        self.starts: list[bytes] = [top for (top,) in tops]
        if not any(map(self._has_entries, self.starts)):
            raise UsageError(f"{path} is not the output of ls -lR: it has no entries.")

    def listing(self, path: bytes, max_entries: int) -> RawListing | None:
        raw = None
        query = "SELECT lines FROM sections WHERE path = ? ORDER BY rowid"
        for (lines,) in self._database.execute(query, (path,)):
            raw = raw or RawListing(max_entries)
            raw.write(lines)
        return raw

    def _has_entries(self, path: bytes) -> bool:
        query = "SELECT lines FROM sections WHERE path = ? LIMIT 1"
        return _holds_entries(self._database.execute(query, (path,)).fetchone()[0])

    def _sections(self, lines: Iterator[bytes]) -> Iterator[tuple[bytes, bytes, bytes]]:
        path: bytes | None = None
        held: list[bytes] = []
        may_be_header = True
        for line in lines:
            text = line.rstrip(b"\r\n").removeprefix(_BYTE_ORDER_MARK)
            # Only a header follows a blank line or a title: a file's name may end in a colon too.
            if text.endswith(b":") and (may_be_header or not path) and not _holds_entries(text):
                if path or _holds_entries(b"".join(held)):  # the first may lack its header
                    yield _row(path or self._base, held)
                else:
                    self._begin_at(posixpath.normpath(text[:-1]))
                path, held = self._resolve(text[:-1]), []
            elif text.strip():
                held.append(text + b"\n")
                if len(held) == _LINES_PER_ROW:
                    yield _row(path := path or self._base, held)
                    held = []
            may_be_header = not text.strip()
        yield _row(path or self._base, held)

    def _begin_at(self, header: bytes) -> None:
        """`ls -lR pub` was run above the URL's /pub, and not in it."""
        if self._base.endswith(b"/" + header):
            self._current = posixpath.normpath(self._base.removesuffix(header))

    def _resolve(self, header: bytes) -> bytes:
        if b".." in header.split(b"/"):
            raise UsageError(
                f"The directory {header.decode(errors='replace')!r} is outside the site."
            )
        if header.startswith(b"/"):
            header = posixpath.normpath(b"/" + header.lstrip(b"/"))
            if is_within(header, self._base):
                return header
            self._top = self._top or header  # such as /srv/ftp, on the publisher's disk
            header = posixpath.relpath(header, self._top)
        return posixpath.normpath(join(self._current, header))


def _row(path: bytes, lines: list[bytes]) -> tuple[bytes, bytes, bytes]:
    return path, posixpath.dirname(path), b"".join(lines)


def _holds_entries(lines: bytes) -> bool:
    return bool(ListingParser(0).parse(lines).entries)


_BATCH = 400


class LsLrClient(SiteClient):
    def __init__(self, login: Login, archive: LsLr) -> None:
        super().__init__(login)
        self._archive = archive
        self._reader = Reader(login.options, self.abilities, lambda: archive.time)

    @property
    def was_reached(self) -> bool:
        return True

    def batch_size(self, queued: int, at_least: int) -> int:
        return _BATCH

    async def list(
        self, directories: list[Directory], room: int
    ) -> tuple[list[Listing], list[Directory]]:
        listings = []
        for directory in directories:
            listings.append(await self._read(directory, room))
            room -= len(listings[-1].entries)
            if room <= 0:
                break
        return listings, directories[len(listings) :]

    async def _read(self, directory: Directory, room: int) -> Listing:
        try:
            raw = self._archive.listing(directory.path, self.options.max_directory_entries)
        except LimitError as error:
            return Listing(directory, FAILED, str(error))
        if raw is None:
            return Listing(directory, SKIPPED, "the file does not list it")
        answer = Answer(b"ls", Reply(226, b"in the file"), raw)
        return await self._reader.read(None, directory, answer, room)
