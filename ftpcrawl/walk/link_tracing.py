"""Learn where the links on a walk's way lead, so that an exclude holds under every path."""

import posixpath

from ftpcrawl.model.entries import LINK
from ftpcrawl.model.listings import COMPLETE, Listing
from ftpcrawl.model.paths import Aliases, join, lineage
from ftpcrawl.sources.source import Source


class LinkTracer:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.aliases = Aliases()
        self._asked: set[bytes] = set()  # real paths of which it is known whether they are links
        self._seen: set[bytes] = set()  # real folders whose links all have a known target
        self._blind: set[bytes] = set()  # links whose target the server does not list

    def note(self, listing: Listing) -> None:
        """Take the links of a listing, which saves asking for each."""
        links = [entry for entry in listing.entries if entry.type == LINK]
        if not links or listing.status != COMPLETE or listing.spool:
            return
        if all(link.target and not link.target.startswith(b"/") for link in links):
            self._seen.add(folder := self.aliases.real(listing.directory.path))
            for link in links:
                self.aliases.add(join(folder, link.name), link.target or b"")

    async def trace(self, path: bytes) -> None:
        """Find each link on the way to a path, and on the way to where that leads."""
        while step := self._first_unknown(path):
            self._asked.add(step)
            entry = await self._source.entry(step)
            if entry and entry.type == LINK and entry.target:
                self.aliases.add(step, await self._as_served(entry.target))
            elif entry and entry.type == LINK:
                self._blind.add(step)

    def is_traced(self, path: bytes) -> bool:
        return not self._blind or self._blind.isdisjoint(lineage(self.aliases.real(path)))

    def learn(self, path: bytes, real: bytes) -> None:
        """Take the server's word for where a folder is."""
        if (traced := self.aliases.real(path)) != real:
            self.aliases.add(traced, real)

    def _first_unknown(self, path: bytes) -> bytes | None:
        for step in lineage(self.aliases.real(path))[1:]:
            if step not in self._asked and posixpath.dirname(step) not in self._seen:
                return step
        return None

    async def _as_served(self, target: bytes) -> bytes:
        """A server with no chroot lists an absolute target as its machine knows it."""
        if not target.startswith(b"/"):
            return target
        ends = [target[len(each.rstrip(b"/")) :] for each in lineage(target)[:-1]]
        found = zip(ends, await self._source.resolve(ends), strict=True)
        return next((end for end, there in found if not there.refusal), target)
