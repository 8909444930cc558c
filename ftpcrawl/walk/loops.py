"""Notice a subtree that repeats its ancestor. Sameness only raises the question: it is no proof."""

import posixpath

from ftpcrawl.model.listings import Listing
from ftpcrawl.sources.source import Source

_LONGEST_PATH = 1_900  # pyftpdlib refuses commands above 2,048 bytes
_FEWEST_REPEATS = 12
_MOST_REMEMBERED = 10_000


class Loops:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._disproved: set[tuple[int, bytes]] = set()

    def repeated_ancestor(self, listing: Listing) -> bytes | None:
        """Return the nearest folder above it with the same names, if it may be a loop."""
        lineage, ancestor = listing.directory.lineage, listing.directory.path
        position = lineage.rfind(listing.lineage_mark) if listing.count else -1
        if position < 0:
            return None
        for _ in range((len(lineage) - position) // len(listing.lineage_mark)):
            ancestor = posixpath.dirname(ancestor)
        is_chance = (listing.signature, _cycle(listing, ancestor)) in self._disproved
        return None if is_chance else ancestor

    async def is_loop(self, listing: Listing, ancestor: bytes) -> bool:
        path, cycle = listing.directory.path, _cycle(listing, ancestor)
        folders = [path, ancestor]
        # No real tree repeats itself to the longest path that a server takes.
        repeats = (_LONGEST_PATH - len(path)) // len(cycle)
        if most_links := self._source.findings.most_links:  # any name in the cycle may be one
            folders.append(path + cycle * max(min(repeats, most_links // cycle.count(b"/")), 1))
        elif repeats >= _FEWEST_REPEATS:
            folders.append(path + cycle * repeats)
        own, its, *deepest = await self._source.resolve(folders)
        if own.real and own.real == its.real:
            return True
        if (own.identity and own.identity == its.identity) or (deepest and deepest[0].is_folder):
            return True
        if len(self._disproved) < _MOST_REMEMBERED:
            self._disproved.add((listing.signature, cycle))
        return False


def _cycle(listing: Listing, ancestor: bytes) -> bytes:
    """Return the way from the ancestor to the listing's folder, with a slash before it."""
    return listing.directory.path[len(ancestor.rstrip(b"/")) :]
