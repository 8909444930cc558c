"""A source that takes and gives a site's own paths, around one that has the server's.

The folders that lead to the base are not on the server, so each is shown with its one subfolder.
The base itself is trusted as a server's root is, even if a link leads there.
"""

import asyncio
import posixpath
from collections.abc import Sequence

from ftpcrawl.model.bases import NO_BASE, Base
from ftpcrawl.model.checksums import Digest
from ftpcrawl.model.entries import DIR, Entry, Version
from ftpcrawl.model.listings import DENIED, FAILED, Directory, Listing
from ftpcrawl.model.paths import is_within, lineage
from ftpcrawl.model.sites.traits import Findings
from ftpcrawl.model.source_errors import RefusedError, SiteLostError, SourceError
from ftpcrawl.model.spool import EntrySpool
from ftpcrawl.sources.source import (
    Listed,
    Memory,
    Question,
    Remembering,
    Resolved,
    Source,
    Stat,
    Take,
    Transfer,
)

_OUTSIDE = "it is outside the site's base"
_ENTRIES_AT_ONCE = 10_000


def rebased(source: Source, base: Base) -> Source:
    return source if base == NO_BASE else RebasedSource(source, base)


class RebasedSource:
    def __init__(self, source: Source, base: Base) -> None:
        self._source, self._base = source, base
        self._real_base: Base | None = None  # with no link in its path on the server

    @property
    def slots(self) -> int:
        return self._source.slots

    @property
    def connections(self) -> int:
        return self._source.connections

    @property
    def error(self) -> SiteLostError | None:
        return self._source.error

    @property
    def findings(self) -> Findings:
        return self._source.findings

    def remember(self, memory: Memory) -> None:
        async def recall(paths: list[bytes]) -> dict[bytes, Entry]:
            asked = {own: path for path in paths if (own := self._base.to_site(path))}
            return {asked[own]: entry for own, entry in (await memory.recall([*asked])).items()}

        if isinstance(self._source, Remembering):
            self._source.remember(memory._replace(recall=recall))

    def batch_size(self, queued: int, at_least: int) -> int:
        return self._source.batch_size(queued, at_least)

    def explanation(self) -> Sequence[str]:
        return self._source.explanation()

    async def check(self) -> None:
        await self._source.check()

    async def has_credential(self) -> bool:
        return await self._source.has_credential()

    async def list(self, directories: Sequence[Directory], max_entries: int) -> Listed:
        listings, asked = [], []
        for directory in directories:
            if path := self._base.to_server(directory.path):
                asked.append(directory._replace(path=path))
            else:
                listings.append(self._listing_outside(directory))
        if not asked:
            return listings, []
        found, again = await self._source.list(asked, max_entries)
        listings += [await self._own_listing(listing) for listing in found]
        return listings, [self._own_directory(directory) for directory in again]

    async def resolve(self, folders: Sequence[bytes]) -> Sequence[Resolved]:
        paths = [self._base.to_server(folder) for folder in folders]
        asked = [path for path in paths if path]
        answers = iter(await self._source.resolve(asked) if asked else ())
        found = []
        for folder, path in zip(folders, paths, strict=True):
            if path:
                told = next(answers)
                found.append(told._replace(real=told.real and await self._own_real(told.real)))
            elif self._base.is_below(folder):
                found.append(Resolved(True, folder))
            else:
                found.append(Resolved(False, refusal=_OUTSIDE))
        return found

    async def entry(self, path: bytes) -> Entry | None:
        if is_within(self._base.on_site, path):
            return _folder(path)
        on_server = self._base.to_server(path)
        entry = await self._source.entry(on_server) if on_server else None
        return self._own_entry(entry) if entry else None

    async def stat(self, asked: Sequence[Question]) -> Sequence[Stat]:
        paths = [self._base.to_server(question.path) for question in asked]
        pairs = [*zip(asked, paths, strict=True)]
        inside = [question._replace(path=path) for question, path in pairs if path]
        answers = iter(await self._source.stat(inside) if inside else ())
        return [next(answers) if path else self._stat_outside(each.path) for each, path in pairs]

    async def digest(self, path: bytes, size: int) -> Digest | None:
        on_server = self._base.to_server(path)
        return await self._source.digest(on_server, size) if on_server else None

    def fetch(
        self, path: bytes, version: Version, take: Take, start: int = 0, stop: int | None = None
    ) -> Transfer:
        if not (on_server := self._base.to_server(path)):
            raise RefusedError(_OUTSIDE)
        return self._source.fetch(on_server, version, take, start, stop)

    def hang_up(self) -> None:
        self._source.hang_up()

    def close(self, cause: SiteLostError | None = None) -> None:
        self._source.close(cause)

    def _listing_outside(self, directory: Directory) -> Listing:
        if not self._base.is_below(directory.path):
            return Listing(directory, DENIED, _OUTSIDE)
        way, listing = lineage(self._base.on_site), Listing(directory)
        listing.add([_folder(way[way.index(directory.path) + 1])], 1)
        return listing

    def _stat_outside(self, path: bytes) -> Stat:
        return Stat(is_folder=True) if self._base.is_below(path) else Stat(refusal=_OUTSIDE)

    def _own_directory(self, directory: Directory) -> Directory:
        path = self._base.to_site(directory.path)
        assert path, "a source gives back only what it was asked for"
        return directory._replace(path=path)

    async def _own_listing(self, listing: Listing) -> Listing:
        listing.directory = self._own_directory(listing.directory)
        try:
            real = listing.real and await self._own_real(listing.real)
        except SourceError as error:
            return Listing(listing.directory, FAILED, str(error))
        listing.real = None if real == listing.directory.path else real
        listing.entries = [self._own_entry(entry) for entry in listing.entries]
        if whole := listing.spool:
            listing.spool = EntrySpool()
            for chunk in whole.chunks(_ENTRIES_AT_ONCE):
                listing.spool.add([self._own_entry(entry) for entry in chunk])
                await asyncio.sleep(0)  # a huge listing must not hold up other sites
        return listing

    def _own_entry(self, entry: Entry) -> Entry:
        """Only an absolute target can be inside the base. Any other stays as it is."""
        target = entry.target and self._base.to_site(entry.target)
        return entry._replace(target=target) if target else entry

    async def _own_real(self, real: bytes) -> bytes:
        """A real path outside the base begins with `/..`, so that it is no folder of the site."""
        if path := self._base.to_site(real):
            return path
        if not self._real_base:
            (top,) = await self._source.resolve([self._base.on_server])
            self._real_base = self._base._replace(on_server=top.real or self._base.on_server)
        return self._real_base.to_site(real) or b"/.." + real


def _folder(path: bytes) -> Entry:
    return Entry(posixpath.basename(path), DIR, None, None, None)
