"""A published `ls -lR`: every directory's listing in one file, under a line with its path."""

import asyncio
import bz2
import gzip
import lzma
import posixpath
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

from ftpcrawl.config.options import AUTO, Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.checksums import Digest
from ftpcrawl.model.durations import HOUR
from ftpcrawl.model.entries import MINUTE, Entry, Version
from ftpcrawl.model.listings import DENIED, FAILED, MAYBE_UNREADABLE, SKIPPED, Directory, Listing
from ftpcrawl.model.paths import is_within, join
from ftpcrawl.model.sites.traits import Findings
from ftpcrawl.model.source_errors import LimitError, RefusedError, SiteLostError, StoppedError
from ftpcrawl.sources import ls_styles
from ftpcrawl.sources.ftp.formats.dates import zone_offset
from ftpcrawl.sources.ftp.formats.parser import ListingParser, Unparsed
from ftpcrawl.sources.ftp.formats.raw import MAX_LINE_BYTES, RawListing
from ftpcrawl.sources.source import Listed, Question, Resolved, Stat, Take, Transfer

Entries = list[Entry]
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_LINES_PER_ROW = 2_000
_BATCH = 400  # directories
_AT_ONCE = 5_000  # entries
_NO_BYTES = "a listing has no contents of files"
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class LsLr:
    """The file's sections. It is read to its end first, so that a damaged one stores nothing."""

    def __init__(self, path: Path, base: bytes) -> None:
        self._base = base
        self._current = base  # where the file's relative paths begin
        self._top: bytes | None = None  # where the file's absolute paths begin
        self._database = sqlite3.connect("")  # a temporary file
        self._database.execute("CREATE TABLE sections (path, parent, lines)")
        try:
            self.time = path.stat().st_mtime  # gives the year of dates that have none
            opener = _OPENERS.get(path.suffix.lower(), open)
            with opener(path, "rb") as file, tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(file, copy)  # it is read more than once, and may be a pipe
                self.style = ls_styles.style_of(partial(_lines, copy, path))
                rows = self._sections(_lines(copy, path))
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

    def has_folder(self, path: bytes) -> bool:
        query = "SELECT 1 FROM sections WHERE path = ?"
        return bool(self._database.execute(query, (path,)).fetchone())

    def _has_entries(self, path: bytes) -> bool:
        query = "SELECT lines FROM sections WHERE path = ? LIMIT 1"
        return _holds_entries(self._database.execute(query, (path,)).fetchone()[0])

    def _sections(self, lines: Iterator[bytes]) -> Iterator[tuple[bytes, bytes, bytes]]:
        path: bytes | None = None
        held: list[bytes] = []
        may_be_header = True
        for text in lines:
            # Only a header follows a blank line or a title: a file's name may end in a colon too.
            if text.endswith(b":") and (may_be_header or not path) and not _holds_entries(text):
                header = self.style.header(text[:-1])
                if path or _holds_entries(b"".join(held)):  # the first may lack its header
                    yield _row(path or self._base, held)
                else:
                    self._begin_at(posixpath.normpath(header))
                path, held = self._resolve(header), []
            elif text.strip():
                held.append(self.style.line(text) + b"\n")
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


def _lines(file: IO[bytes], path: Path) -> Iterator[bytes]:
    """Yield all lines, without their ends and their colours."""
    file.seek(0)
    line = text = b""
    for line in iter(lambda: file.readline(MAX_LINE_BYTES), b""):
        text = ls_styles.without_colours(line.rstrip(b"\r\n").removeprefix(_BYTE_ORDER_MARK))
        yield text
    # ls ends every line, so the last name may have lost its end.
    if text.strip() and not line.endswith((b"\n", b"\r")):
        raise UsageError(
            f"{path} is cut short, or is not the output of ls -lR: its last line has no end. If "
            "it is whole, add a line break."
        )


def _row(path: bytes, lines: list[bytes]) -> tuple[bytes, bytes, bytes]:
    return path, posixpath.dirname(path), b"".join(lines)


def _holds_entries(lines: bytes) -> bool:
    return bool(ListingParser(0).parse(lines).entries)


class LsLrSource:
    """A source that has only listings, and no server to connect to."""

    slots = connections = 1
    findings = Findings()

    def __init__(self, file: LsLr, options: Options) -> None:
        self._file, self._options = file, options
        self._parser = ListingParser(file.time)
        self._shows_dots = False
        self.error: SiteLostError | None = None

    def batch_size(self, queued: int, at_least: int) -> int:
        return _BATCH

    def explanation(self) -> Sequence[str]:
        return []

    async def check(self) -> None:
        """The file has been read already."""

    async def has_credential(self) -> bool:
        return False

    async def list(self, directories: Sequence[Directory], max_entries: int) -> Listed:
        listings = []
        for directory in directories:
            listings.append(await self._listing(directory, max_entries))
            max_entries -= len(listings[-1].entries)
            if max_entries <= 0:
                break
        return listings, [*directories[len(listings) :]]

    async def resolve(self, folders: Sequence[bytes]) -> Sequence[Resolved]:
        return [Resolved(self._file.has_folder(folder) or None) for folder in folders]

    async def entry(self, path: bytes) -> Entry | None:
        parent, name = posixpath.split(path)
        chunks = (await self._listing(Directory(parent), _AT_ONCE)).chunks(_AT_ONCE)
        return next((each for chunk in chunks for each in chunk.entries if each.name == name), None)

    async def stat(self, asked: Sequence[Question]) -> Sequence[Stat]:
        return [Stat(refusal=_NO_BYTES) for _ in asked]

    async def digest(self, path: bytes, size: int) -> Digest | None:
        return None

    def fetch(
        self, path: bytes, version: Version, take: Take, start: int = 0, stop: int | None = None
    ) -> Transfer:
        raise RefusedError(_NO_BYTES)

    def hang_up(self) -> None:
        """It has no connection."""

    def close(self, cause: SiteLostError | None = None) -> None:
        self.error = self.error or cause or StoppedError("the import was stopped")

    async def _listing(self, directory: Directory, max_entries: int) -> Listing:
        if self.error:
            return Listing(directory, FAILED, str(self.error))
        try:
            raw = self._file.listing(directory.path, self._options.max_directory_entries)
        except LimitError as error:
            return Listing(directory, FAILED, str(error))
        if raw is None:
            return Listing(directory, SKIPPED, "the file does not list it")
        listing, unparsed = Listing(directory), Unparsed()
        for index, block in enumerate(raw.blocks()):
            if index:
                await asyncio.sleep(0)  # a huge listing must not hold up the renewal of a lease
            entries, dots, lines = self._parser.parse(block)
            listing.add(self._in_utc(self._file.style.entries(entries)), max_entries)
            listing.dots += dots
            unparsed.add(lines)
        self._shows_dots |= bool(listing.dots)
        if unparsed.count:
            unparsed.mark(listing)
        elif self._shows_dots and not listing.has_content:
            listing.status, listing.reason = DENIED, "ls could not read it"
        elif not raw.size:  # a folder that was read has its line of `total`
            listing.doubt = MAYBE_UNREADABLE
        return listing

    def _in_utc(self, entries: Entries) -> Entries:
        if (zone := self._options.time_zone) == AUTO:
            return entries
        return [
            each._replace(mtime=each.mtime - zone_offset(zone, each.mtime // HOUR))
            if each.precision == MINUTE and each.mtime is not None
            else each
            for each in entries
        ]
