"""Find what a site's files can be checked against, and check them."""

import asyncio
import hashlib
import os
import posixpath
from collections.abc import Iterator, Sequence
from functools import cached_property

from ftpcrawl.concurrency import share_out
from ftpcrawl.model import checksums
from ftpcrawl.model.checksums import Digest
from ftpcrawl.model.entries import DIR, Version
from ftpcrawl.model.listings import COMPLETE, DENIED, START, Directory, Listing
from ftpcrawl.model.names import NameIndex, shown
from ftpcrawl.model.paths import join, lineage, resolved
from ftpcrawl.model.source_errors import FileError, RefusedError, SiteLostError, SourceError
from ftpcrawl.transfer.context import GetSite
from ftpcrawl.transfer.reader import RemoteFile
from ftpcrawl.transfer.wanted import IN_PLACE, TO_FETCH, Wanted, WantedFiles
from ftpcrawl.walk.listing_queue import CHUNK_ENTRIES, ListingQueue

MOST_CHECKSUM_BYTES = 64 * 1024 * 1024
_READ_BYTES = 1024 * 1024


class MismatchError(FileError):
    """The file's bytes are not those that a digest describes."""


class Checksums:
    """A file's digests are those of the nearest folder, from its own upwards, that has any."""

    def __init__(self, site: GetSite, wanted: WantedFiles) -> None:
        self._site, self._wanted = site.id, wanted
        self._source, self._reader, self._lister = site.source, site.reader, site.walk.lister
        self._read: set[bytes] = set()  # folders
        self.troubles: list[str] = []
        self.notes: list[str] = []  # which do not fail the run

    async def find(self) -> None:
        while folders := self._next_folders():
            self._read |= folders
            queue = ListingQueue(self._lister, (Directory(f, origin=START) for f in folders))
            async for listings in queue:
                found = [path for listing in listings for path in self._checksum_files(listing)]
                await share_out(self._reader.connections, found, self._take_in)

    async def of(self, file: Wanted) -> list[Digest]:
        """What is published comes first, since it also shows damage on the server's own disk."""
        if published := self._wanted.digests_of(file):
            return published
        computed = await self._source.digest(file.path, file.size or 0)
        return [computed] if computed else []

    def _next_folders(self) -> set[bytes]:
        """Return the deepest folders that are unread and lie above a file with no digest yet."""
        unread = set()
        for file in self._wanted.each(*TO_FETCH, *IN_PLACE, site=self._site):
            if not (checksums.is_checksum_file(file.path) or self._wanted.digests_of(file)):
                for path in filter(None, [file.path, file.target]):
                    upwards = reversed(lineage(posixpath.dirname(path)))
                    unread.add(next((each for each in upwards if each not in self._read), b""))
        return set() if self._source.error else unread - {b""}

    def _checksum_files(self, listing: Listing) -> Iterator[tuple[bytes, set[bytes]]]:
        """Yield the path of each that may be of use, with the names that are beside it."""
        folder = listing.directory.path
        if listing.status not in (COMPLETE, DENIED):
            self.troubles.append(f"{shown(folder)} could not be searched: {listing.reason}")
        entries = (entry for chunk in listing.chunks(CHUNK_ENTRIES) for entry in chunk.entries)
        names = {entry.name + b"/" if entry.type == DIR else entry.name for entry in entries}
        for name in sorted(filter(checksums.is_checksum_file, names)):
            subject = checksums.subject_of(name) or b""
            if subject not in names or self._wanted.copies_of(self._site, join(folder, subject)):
                yield join(folder, name), names

    async def _take_in(self, found: tuple[bytes, set[bytes]]) -> None:
        path, beside = found
        remote = RemoteFile(self._reader, path, Version(None, None))
        try:
            content = await remote.read(0, MOST_CHECKSUM_BYTES + 1)
            if len(content) > MOST_CHECKSUM_BYTES:
                raise RefusedError(f"it is larger than {MOST_CHECKSUM_BYTES:,} bytes")
        except SiteLostError:  # each of its files will fail, and say so
            return
        except SourceError as error:
            self.troubles.append(f"{shown(path)} could not be read: {error}")
            return
        if not content or content.isspace():
            return
        folder, name = posixpath.split(path)
        is_understood, unmatched, matched = False, [], set()
        for named, digest in checksums.read_checksums(content, name, beside, shown(path)):
            is_understood, listed = True, resolved(folder, named)
            is_wanted = self._add_digest(listed, digest, folder)
            if is_wanted and not named.isascii():
                matched.add(listed)
            elif not (is_wanted or named.isascii() or named in beside):
                unmatched.append((listed, digest))
        for listed, digest in unmatched:  # the list may be in another charset than the server
            if (spelled := self._by_text.find(listed)) and spelled not in matched:
                self._add_digest(spelled, digest, folder)
        if not is_understood:
            self.notes.append(f"{shown(path)} went unused: no line has a digest in a known form")

    def _add_digest(self, path: bytes, digest: Digest, folder: bytes) -> bool:
        """Return False if no wanted file has that path."""
        files = self._wanted.copies_of(self._site, path)
        for file in files:
            self._wanted.add_digest(file, digest, len(folder))
        return bool(files)

    @cached_property
    def _by_text(self) -> NameIndex:
        files = self._wanted.each(site=self._site)
        return NameIndex(path for file in files for path in (file.path, file.target) if path)


async def check(descriptor: int, digests: Sequence[Digest]) -> None:
    """Raise MismatchError unless the open file has each of these digests."""
    found = await asyncio.to_thread(_hash, os.dup(descriptor), {d.algorithm for d in digests})
    for algorithm, expected, origin in digests:
        is_wrong = found[algorithm] != expected
        if is_wrong and algorithm == "sha512":  # b2sum's lines look the same
            other = await asyncio.to_thread(_hash, os.dup(descriptor), {"blake2b"})
            is_wrong = other["blake2b"] != expected
        if is_wrong:
            raise MismatchError(
                f"its {algorithm} is {found[algorithm]}, but {origin} gives {expected}"
            )


def _hash(descriptor: int, algorithms: set[str]) -> dict[str, str]:
    hashes = {each: hashlib.new(each, usedforsecurity=False) for each in algorithms}
    with open(descriptor, "rb") as file:
        file.seek(0)
        while block := file.read(_READ_BYTES):
            for each in hashes.values():
                each.update(block)
    return {name: each.hexdigest() for name, each in hashes.items()}
