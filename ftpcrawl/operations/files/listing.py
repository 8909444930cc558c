"""List sites' entries with no catalogue."""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence

from ftpcrawl import reactor
from ftpcrawl.crawl import report, walking
from ftpcrawl.crawl.items import ListingsItem
from ftpcrawl.crawl.plan import crawls_of
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.tuning import prepare_for_crawling

__all__ = ["crawls_of"]


def walk(crawls: Sequence[SiteCrawl], take: Callable[[ListingsItem], object]) -> None:
    """Give each batch of entries to `take`, and log what is missing. Each crawl has its outcome."""
    at_once = min(len(crawls), crawls[0].options.max_sites)
    places = asyncio.Semaphore(at_once)

    async def walk_site(crawl: SiteCrawl) -> None:
        async with places:
            try:
                async for item in walking.items_of(crawl, sites=at_once):
                    item.drop_repeats()
                    take(item)
                    report.record(item)
            finally:
                crawl.client.close()

    prepare_for_crawling()
    try:
        reactor.run(lambda: reactor.all_or_none(map(walk_site, crawls)))
    except BrokenPipeError:
        raise
    except (OSError, sqlite3.OperationalError) as error:
        raise FtpcrawlError(f"A file could not be written: {error}.") from None
