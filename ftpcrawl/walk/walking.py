"""Walk a site with no Scrapy and no catalogue."""

from collections.abc import AsyncIterator, Collection

from ftpcrawl.model.listings import COMPLETE, START, Directory
from ftpcrawl.walk.items import ListingsItem, Packer, bounded
from ftpcrawl.walk.lister import Lister
from ftpcrawl.walk.listing_queue import ListingQueue
from ftpcrawl.walk.site_walk import SiteWalk
from ftpcrawl.walk.starts import settle_starts
from ftpcrawl.walk.traversal import Traversal

_MOST_AHEAD = 50_000  # entries that wait in memory


async def items_of(
    walk: SiteWalk, expected: Collection[bytes] = (), sites: int = 1
) -> AsyncIterator[ListingsItem]:
    """Yield what the spider would. The source stays open, and the tally tells of a failure.

    The `expected` folders are listed first and all at once, so that no level waits for the last.
    `sites` is the number that are walked at once, which share the memory.
    """
    await settle_starts(walk)
    await _list_ahead(walk.lister, [path for path in expected if path not in walk.starts])
    traversal, packer = Traversal(walk), Packer(walk)
    starts = [Directory(path, origin=START) for path in walk.starts]
    queue = ListingQueue(walk.lister, starts, sites)
    walk.tally.outstanding = len(starts)
    async for listings in queue:
        walk.tally.outstanding -= len(listings)
        for some in bounded(listings, queue.max_entries):
            recorded, children = traversal.step(some)
            queue.backlog.add(children)
            walk.tally.outstanding += len(children)
            if item := packer.pack(recorded):
                yield item
    traversal.finish()
    for item in packer.finish():
        yield item


async def _list_ahead(lister: Lister, paths: list[bytes]) -> None:
    entries_left = _MOST_AHEAD
    queue = ListingQueue(lister, map(Directory, paths))
    async for listings in queue:
        for listing in listings:
            if listing.status == COMPLETE:
                lister.keep_ready(listing)
                entries_left -= listing.count
        if entries_left < 0:
            queue.backlog.clear()
