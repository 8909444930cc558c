"""Find what a site's files can be checked against, and check them."""

import asyncio
import hashlib
import os
import posixpath
from collections.abc import Iterator, Sequence
from functools import partial

from ftpcrawl.model import checksums
from ftpcrawl.model.checksums import Digest
from ftpcrawl.model.entries import DIR, Version
from ftpcrawl.model.listings import COMPLETE, DENIED, START, Directory, Listing
from ftpcrawl.model.paths import join, lineage, resolved
from ftpcrawl.model.source_errors import FileError, RefusedError
from ftpcrawl.model.urls import is_sendable
from ftpcrawl.reactor import from_twisted
from ftpcrawl.sources.ftp import file_facts
from ftpcrawl.sources.ftp.connection.replies import shown
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.retrieval import Retrieval
from ftpcrawl.transfer.source import Source, share_out
from ftpcrawl.transfer.wanted import IN_PLACE, TO_FETCH, Wanted, WantedFiles
from ftpcrawl.walk.listing_queue import ROOM, ListingQueue

MOST_CHECKSUM_BYTES = 64 * 1024 * 1024
_READ_BYTES = 1024 * 1024


class MismatchError(FileError):
    """The file's bytes are not those that a digest describes."""


class Checksums:
    """A file's digests are those of the nearest folder, from its own upwards, that has any."""

    def __init__(self, source: Source, site: str, wanted: WantedFiles) -> None:
        self._source, self._site, self._wanted = source, site, wanted
        self._read: set[bytes] = set()  # folders
        self.troubles: list[str] = []
        self.notes: list[str] = []  # which do not fail the run

    async def find(self) -> None:
        while folders := self._next_folders():
            self._read |= folders
            queue = ListingQueue(self._source.client, (Directory(f, origin=START) for f in folders))
            async for listings in queue:
                found = [path for listing in listings for path in self._checksum_files(listing)]
                await share_out(self._source, found, self._take_in)

    async def of(self, file: Wanted) -> list[Digest]:
        """What is published comes first, since it also shows damage on the server's own disk."""
        client = self._source.client
        if published := self._wanted.digests_of(file):
            return published
        if not file_facts.offers_digests(client.abilities.features):
            return []
        size, timeout = file.size or 0, self._source.client.options.timeout
        step = partial(file_facts.digest_of, path=file.path, size=size, timeout=timeout)
        return list(filter(None, [await from_twisted(client.run(step))]))

    def _next_folders(self) -> set[bytes]:
        """Return the deepest folders that are unread and lie above a file with no digest yet."""
        unread = set()
        for file in self._wanted.each(*TO_FETCH, *IN_PLACE, site=self._site):
            if not (checksums.is_checksum_file(file.path) or self._wanted.digests_of(file)):
                for path in filter(None, [file.path, file.target]):
                    upwards = reversed(lineage(posixpath.dirname(path)))
                    unread.add(next((each for each in upwards if each not in self._read), b""))
        return set() if self._source.client.error else unread - {b""}

    def _checksum_files(self, listing: Listing) -> Iterator[tuple[bytes, set[bytes]]]:
        """Yield the path of each that may be of use, with the names that are beside it."""
        folder = listing.directory.path
        if listing.status not in (COMPLETE, DENIED):
            self.troubles.append(f"{shown(folder)} could not be searched: {listing.reason}")
        entries = (entry for chunk in listing.chunks(ROOM) for entry in chunk.entries)
        names = {entry.name + b"/" * (entry.type == DIR) for entry in entries}
        for name in sorted(filter(checksums.is_checksum_file, names)):
            subject = checksums.subject_of(name) or b""
            if subject not in names or self._wanted.copies_of(self._site, join(folder, subject)):
                yield join(folder, name), names

    async def _take_in(self, found: tuple[bytes, set[bytes]]) -> None:
        path, beside = found
        try:
            content = await from_twisted(self._source.client.run(partial(_content, path=path)))
        except FileError as error:
            self.troubles.append(f"{shown(path)} could not be read: {error}")
            return
        if not content or content.isspace():
            return
        folder, name = posixpath.split(path)
        is_understood = False
        for named, digest in checksums.read_checksums(content, name, beside, shown(path)):
            is_understood = True
            for file in self._wanted.copies_of(self._site, resolved(folder, named)):
                self._wanted.add_digest(file, digest, len(folder))
        if not is_understood:
            self.notes.append(f"{shown(path)} went unused: no line has a digest in a known form")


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


async def _content(session: Session, path: bytes) -> bytes:
    content = bytearray()

    def take(data: bytes, _: int) -> None:
        content.extend(data)
        if len(content) > MOST_CHECKSUM_BYTES:
            raise RefusedError(f"it is larger than {MOST_CHECKSUM_BYTES:,} bytes")

    if not is_sendable(path):
        return b""
    await Retrieval(path, Version(None, None), take).run(session)
    return bytes(content)
