"""Notice a tree that a server makes up as it is asked, in which there are always more directories.

Breadth-first, such a tree would never reach the depth limit. But a random walk down a real tree
soon comes to where it stops branching, and in a made-up one it never does.
"""

import posixpath
import random
from collections.abc import Awaitable, Callable, Sequence

from ftpcrawl.batches import batched
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.listings import Listing
from ftpcrawl.model.names import shown
from ftpcrawl.model.paths import is_within, is_within_any, join

ListAside = Callable[[Sequence[bytes]], Awaitable[Sequence[Listing]]]

_FIRST_COUNT = 2_000  # subdirectories found, before a walk is worth its round trips
_GROWTH = 1.2  # subdirectories for each listing; over a whole real tree there is one
_WALK_LEVELS = 24  # a real tree would need millions of directories to make this likely
_LEVELS_BESIDE_CRAWL = 3  # that a walk passes before the other connections stop for it
_LEVELS_LEFT = 4  # with fewer, the depth limit will end it soon enough
_MOST_CHILDREN, _AT_ONCE = 32, 8  # to list at each level
_MOST_SIBLINGS = 6


class EndlessTrees:
    def __init__(self, max_depth: int, list_aside: ListAside) -> None:
        self._max_depth = max_depth
        self._list = list_aside
        self._tops: list[bytes] = []
        self._plain: list[bytes] = []  # beside an endless subtree, and not skipped with it
        self.is_suspicious = self._is_walking = False
        self._listed = self._found = 0
        self._count_needed = _FIRST_COUNT

    def reason_to_skip(self, path: bytes) -> str | None:
        for top in self._tops:
            if is_within(path, top) and not is_within_any(path, self._plain):
                return f"the tree below {shown(top)} has no end"
        return None

    async def watch(self, listings: list[Listing]) -> None:
        counts = list(map(_subdirectory_count, listings))
        self._listed += len(counts)
        self._found += sum(counts)
        if self._found < self._count_needed or self._is_walking or max(counts, default=0) < 2:
            return
        is_growing = self._found > _GROWTH * self._listed
        self._listed = self._found = 0
        start = random.choice([each for each, n in zip(listings, counts, strict=True) if n > 1])
        if not is_growing or self._max_depth - start.directory.depth <= _LEVELS_LEFT:
            return
        self._is_walking = True
        try:
            if await self._is_endless(start):
                self._tops.append(await self._top(start))
            else:
                self._count_needed *= 2
        finally:
            self.is_suspicious = self._is_walking = False

    async def _top(self, listing: Listing) -> bytes:
        """Return the highest ancestor whose other branching subdirectories are endless too."""
        path = listing.directory.path
        for _ in range(listing.directory.depth):
            parent = await self._list([posixpath.dirname(path)])
            others = [each for found in parent for each in _subdirectories(found) if each != path]
            siblings = await self._list(others[:_MOST_CHILDREN])
            branching = list(filter(_branches, siblings))
            # Of siblings that were not listed, any could be a real one.
            if not branching or len(branching) < len(siblings) < len(others):
                break
            for sibling in branching[:_MOST_SIBLINGS]:
                if not await self._is_endless(sibling):
                    return path
            self._plain += [each.directory.path for each in siblings if not _branches(each)]
            path = posixpath.dirname(path)
        return path

    async def _is_endless(self, listing: Listing) -> bool:
        for level in range(_WALK_LEVELS):
            self.is_suspicious = self.is_suspicious or level == _LEVELS_BESIDE_CRAWL
            branching: list[Listing] = []
            for some in batched(_subdirectories(listing)[:_MOST_CHILDREN], _AT_ONCE):
                if len(branching) < 2:
                    branching += filter(_branches, await self._list(some))
            if len(branching) < 2:
                return False
            listing = random.choice(branching)
        return True


def _subdirectories(listing: Listing) -> list[bytes]:
    """Return their paths in a random order."""
    path = listing.directory.path
    found = [join(path, e.name) for e in listing.entries if e.type == DIR]
    return random.sample(found, len(found))


def _subdirectory_count(listing: Listing) -> int:
    return [entry[1] for entry in listing.entries].count(DIR)


def _branches(listing: Listing) -> bool:
    return _subdirectory_count(listing) > 1
