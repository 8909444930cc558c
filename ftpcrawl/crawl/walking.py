"""Walk a site with no Scrapy and no catalogue."""

from collections.abc import AsyncIterator, Collection

from ftpcrawl.crawl import named_files
from ftpcrawl.crawl.items import ListingsItem, Packer, bounded
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.crawl.walk import Walk
from ftpcrawl.model.listings import COMPLETE, START, Directory
from ftpcrawl.sources.ftp.source import SiteClient
from ftpcrawl.walk.listing_queue import ListingQueue

_MOST_AHEAD = 50_000  # entries that wait in memory


async def items_of(
    crawl: SiteCrawl, expected: Collection[bytes] = (), sites: int = 1
) -> AsyncIterator[ListingsItem]:
    """Yield what the spider would. The client stays open, and `crawl.error` tells of a failure.

    The `expected` folders are listed first and all at once, so that no level waits for the last.
    `sites` is the number that are walked at once, which share the memory.
    """
    await named_files.settle_starts(crawl)
    await _list_ahead(crawl.client, [path for path in expected if path not in crawl.starts])
    walk, packer = Walk(crawl), Packer(crawl)
    starts = [Directory(path, origin=START) for path in crawl.starts]
    queue, crawl.outstanding = ListingQueue(crawl.client, starts, sites), len(starts)
    async for listings in queue:
        crawl.outstanding -= len(listings)
        for some in bounded(listings, queue.room):
            recorded, children = walk.step(some)
            queue.backlog.add(children)
            crawl.outstanding += len(children)
            if item := packer.pack(recorded):
                yield item
    walk.finish()
    for item in packer.finish():
        yield item


async def _list_ahead(client: SiteClient, paths: list[bytes]) -> None:
    room = _MOST_AHEAD
    queue = ListingQueue(client, map(Directory, paths))
    async for listings in queue:
        for listing in listings:
            if listing.status == COMPLETE:
                client.answer_with(listing)
                room -= listing.count
        if room < 0:
            queue.backlog.clear()
