"""Find the checksum lists that lie beside and above a site's files, and read them."""

import asyncio
import contextlib
import functools
import itertools
import posixpath
import sqlite3
import tempfile
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator
from typing import IO

from ftpcrawl.concurrency import share_out
from ftpcrawl.model import checksums
from ftpcrawl.model.entries import DIR, FILE, Version
from ftpcrawl.model.listed_names import FolderNames
from ftpcrawl.model.listings import COMPLETE, DENIED, START, Directory, Listing
from ftpcrawl.model.names import shown
from ftpcrawl.model.paths import join, lineage
from ftpcrawl.model.sites.wording import counted
from ftpcrawl.model.source_errors import RefusedError, SourceError
from ftpcrawl.transfer.checking.digests import Digests, Unmatched
from ftpcrawl.transfer.checking.hashing import Expected
from ftpcrawl.transfer.context import GetContext, GetSite
from ftpcrawl.transfer.reader import RemoteFile
from ftpcrawl.transfer.wanted import FETCHED, REPLACED, UNCHANGED, Wanted
from ftpcrawl.walk.listing_queue import listings_of

MOST_LIST_BYTES = 2**30
_BLOCK_BYTES = 2**18


class Checksums:
    """One site's. `note` takes the listings that are made anyway, and `read` makes the rest."""

    def __init__(self, site: GetSite, context: GetContext) -> None:
        self._site, self._context = site, context
        self._digests = Digests(context.wanted, site.id)
        self._listed: set[bytes] = set()  # folders, outside those that the walk has shown in full
        self._with_lists: set[bytes] = set()
        self._unread: dict[bytes, str] = {}  # why a list, or a folder's lists, may be had later

    def note(self, listing: Listing) -> None:
        """Keep the names of a folder that has checksum lists."""
        folder, entries = listing.directory.path, listing.entries + listing.left_out
        if not self._site.has_walked(folder):
            self._listed.add(folder)
        names = [entry[0] for entry in entries]
        has_lists = checksums.may_name_checksum_file(b"/".join(names)) and any(
            map(checksums.is_checksum_file, names)
        )
        if has_lists:
            self._with_lists.add(folder)
        if has_lists or listing.whole:  # another chunk may have them
            names = [entry.name for entry in entries if entry.type != DIR]
            names += [entry.name + b"/" for entry in entries if entry.type != FILE]
            self._names.execute("INSERT INTO names VALUES (?,?)", (folder, b"\0".join(names)))

    async def read(self, files: Callable[[], Iterable[Wanted]]) -> None:
        """Read the lists that may tell of these files, the nearest first.

        One outside the walked folders may be huge, so it is read only if some file needs it.
        """
        own = _folders_of(files())
        above = _with_all_above(own)
        await self._list([each for each in above if not self._is_listed(each)], own)
        folders = sorted(above & self._with_lists, key=_depth, reverse=True)
        for _, group in itertools.groupby(folders, _depth):
            level = list(group)
            if not all(map(self._site.has_walked, level)):
                lacking = (file for file in files() if not self._digests.of(file).deciding)
                needed = _with_all_above(_folders_of(lacking))
                level = [each for each in level if each in needed or self._site.has_walked(each)]
            lists = (found for folder in level for found in self._lists_in(folder, folder in own))
            await share_out(self._site.reader.connections, lists, self._take_in)

    async def of(self, file: Wanted) -> Expected:
        """Return a file's digests. Raise SourceError if it may have some that could not be read."""
        expected = self._digests.of(file)
        if expected.deciding:
            return expected
        for path in lineage(file.path) if self._unread else ():
            if cause := self._unread.get(path):
                raise SourceError(f"it cannot be checked, since {cause}")
        if rivals := self._digests.rival_lines(file):
            file.doubt(f"several lines of a checksum list may mean it: {_named(rivals)}")
        # What is published comes first, since it also shows damage on the server's own disk.
        if self._context.request.verify:
            computed = await self._site.source.digest(file.path, file.size or 0)
            return Expected([computed] if computed else [])
        return expected

    def _is_listed(self, folder: bytes) -> bool:
        return folder in self._listed or self._site.has_walked(folder)

    async def _list(self, folders: Collection[bytes], own: Collection[bytes]) -> None:
        directories = (Directory(folder, origin=START) for folder in folders)
        async for listing in listings_of(self._site.plain_lister, directories):
            self.note(listing)
            folder = listing.directory.path
            if listing.status not in (COMPLETE, DENIED) and folder in own and not listing.until:
                self._doubt(folder, f"could not be searched: {listing.reason}", is_unread=True)

    def _lists_in(self, folder: bytes, is_own: bool) -> Iterator[tuple[bytes, FolderNames, bool]]:
        """Yield the path of each that may be of use, with the names that are beside it."""
        rows = self._names.execute("SELECT names FROM names WHERE folder = ?", (folder,))
        beside = FolderNames({name for (chunk,) in rows for name in chunk.split(b"\0")} - {b""})
        for name in sorted(filter(checksums.is_checksum_file, beside.names)):
            subject = checksums.subject_of(name) or b""
            is_for_others = subject in beside.names and not self._context.wanted.copies_of(
                self._site.id, join(folder, subject)
            )
            if not is_for_others:
                yield join(folder, name), beside, is_own

    async def _take_in(self, found: tuple[bytes, FolderNames, bool]) -> None:
        path, beside, is_own = found
        folder, name = posixpath.split(path)
        try:
            async with self._opened(path) as file:
                unmatched = await self._match(file, path, beside)
        except RefusedError as error:
            self._doubt(path, f"could not be read: {error}", is_unread=True)
        except SourceError as error:
            subject = checksums.subject_of(name) or b""
            covered = join(folder, subject) if subject in beside.names else folder
            self._unread[covered] = f"{shown(path)} could not be read: {error}"
        else:
            if unmatched.count and (is_own or self._site.has_walked(folder)):
                lines = counted(unmatched.count, "line")
                more = ", and more" if unmatched.count > len(unmatched.names) else ""
                self._doubt(
                    path, f"has {lines} for no file on the server: {_named(unmatched.names)}{more}"
                )

    async def _match(self, file: IO[bytes], path: bytes, beside: FolderNames) -> Unmatched:
        folder, name = posixpath.split(path)
        is_walked = self._site.has_walked(folder) and self._site.is_unfiltered
        unmatched, is_understood = Unmatched(), False
        for lines in checksums.read_lines(iter(lambda: file.read(_BLOCK_BYTES), b""), name):
            is_understood = is_understood or bool(lines)
            meant = beside.about_subject(lines, name)
            self._digests.add(path, meant, beside, unmatched, is_walked=is_walked)
            await asyncio.sleep(0)
        file.seek(0)
        if not is_understood and file.read(_BLOCK_BYTES).strip():
            self._doubt(path, "went unused: no line has a digest in a known form")
        return unmatched

    @contextlib.asynccontextmanager
    async def _opened(self, path: bytes) -> AsyncIterator[IO[bytes]]:
        """Yield the list's bytes: from its copy in the mirror, if that is current."""
        context, copy = self._context, self._context.wanted.at(self._site.id, path)
        current = (FETCHED, REPLACED) if context.request.verify else (FETCHED, REPLACED, UNCHANGED)
        if copy and copy.state in current:
            with open(context.destination.open_file(copy.local), "rb") as local:
                yield local
            return
        pieces = RemoteFile(self._site.reader, path, Version(None, None)).stream()
        with tempfile.SpooledTemporaryFile(_BLOCK_BYTES) as file:
            async with contextlib.aclosing(pieces):
                async for piece in pieces:
                    file.write(piece)
                    if file.tell() > MOST_LIST_BYTES:
                        raise RefusedError(f"it is larger than {MOST_LIST_BYTES:,} bytes")
            file.seek(0)
            yield file

    def _doubt(self, path: bytes, clause: str, *, is_unread: bool = False) -> None:
        remarks = self._context.remarks
        is_fatal = is_unread and self._context.request.verify
        sentence = f"Checksums in {self._site.id}{shown(path)} {clause}."
        (remarks.troubles if is_fatal else remarks.doubts).append(sentence)

    @functools.cached_property
    def _names(self) -> sqlite3.Connection:
        database = sqlite3.connect("")  # a temporary file
        database.executescript(
            """PRAGMA journal_mode = OFF; CREATE TABLE names (folder, names);
            CREATE INDEX by_folder ON names (folder);"""
        )
        return database


def _folders_of(files: Iterable[Wanted]) -> set[bytes]:
    data = (file for file in files if not (file.is_pinned or checksums.is_checksum_file(file.path)))
    return {posixpath.dirname(path) for file in data for path in (file.path, file.target) if path}


def _with_all_above(folders: Iterable[bytes]) -> set[bytes]:
    return {each for folder in folders for each in lineage(folder)}


def _depth(folder: bytes) -> int:
    return folder.rstrip(b"/").count(b"/")


def _named(names: Iterable[bytes]) -> str:
    return ", ".join(map(shown, names))
