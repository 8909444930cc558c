"""List sites' entries with no catalogue."""

import asyncio
import sqlite3
from collections.abc import Callable, Mapping, Sequence

from ftpcrawl import reactor
from ftpcrawl.config.options import Options
from ftpcrawl.crawl import report, walking
from ftpcrawl.crawl.items import ListingsItem
from ftpcrawl.crawl.plan import make_plan
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.tuning import prepare_for_crawling


def crawls_of(
    options: Options, urls: Sequence[str], given: Mapping[str, object]
) -> list[SiteCrawl]:
    plan = make_plan({"sites": urls, **given}, options)
    if plan.has_ranges:
        raise UsageError("Scanning a range needs the catalogue.")
    return plan.crawls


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
