"""List sites' entries with no catalogue."""

import asyncio
import sqlite3
from collections.abc import Callable, Mapping, Sequence

from ftpcrawl import reactor
from ftpcrawl.concurrency import all_or_none
from ftpcrawl.config.options import Options
from ftpcrawl.crawl.plan import plans_of
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.tuning import prepare_for_crawling
from ftpcrawl.walk import report, walking
from ftpcrawl.walk.items import ListingsItem
from ftpcrawl.walk.site_walk import SiteWalk


def walks_of(options: Options, urls: Sequence[str], given: Mapping[str, object]) -> list[SiteWalk]:
    """Return a walk of each site that the URLs name. `given` are site options, as typed."""
    return list(map(SiteWalk, plans_of(options, urls, given)))


def walk(walks: Sequence[SiteWalk], take: Callable[[ListingsItem], object]) -> None:
    """Give each batch of entries to `take`, and log what is missing. Each walk has its outcome."""
    at_once = min(len(walks), walks[0].options.max_sites)
    places = asyncio.Semaphore(at_once)

    async def walk_site(walk: SiteWalk) -> None:
        async with places:
            try:
                async for item in walking.items_of(walk, sites=at_once):
                    item.drop_repeats()
                    take(item)
                    report.record(item)
            finally:
                walk.source.close()

    prepare_for_crawling()
    try:
        reactor.run(lambda: all_or_none(map(walk_site, walks)))
    except BrokenPipeError:
        raise
    except (OSError, sqlite3.OperationalError) as error:
        raise FtpcrawlError(f"A file could not be written: {error}.") from None
