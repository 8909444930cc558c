"""The state of one crawl, which the spider, the scheduler and the pipelines share."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator

from scrapy.crawler import Crawler

from ftpcrawl.crawl.plan import Plan
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import UsageError
from ftpcrawl.listing.directory import START, Directory

logger = logging.getLogger("ftpcrawl")

_WATCH_SECONDS = 0.2


class NoCatalog:
    """What a crawl asks of the catalogue. These are the answers when it has none."""

    async def registered(self, names: list[str]) -> list[SiteCrawl]:
        """The sites of these names; or with none, all that can be crawled."""
        return []

    async def discover(self, plan: Plan) -> AsyncIterator[SiteCrawl]:
        """Check that the plan's ranges may be scanned, and return open sites as they are found."""
        raise UsageError("Scanning a range needs the catalogue.")

    async def claim(self, visit: SiteCrawl) -> str | None:
        """Become the site's only writer and tell `visit` what is known of it, or say why not."""
        return None

    async def remaining(self, visit: SiteCrawl) -> AsyncIterator[list[Directory]]:
        """The start directories, or what an interrupted crawl of them left to do. Never nothing."""
        yield [Directory(path, origin=START) for path in visit.starts]


class Run:
    def __init__(self, crawler: Crawler, plan: Plan) -> None:
        self._crawler = crawler
        self.options = plan.options
        self.given = plan.given
        self.orders = plan.orders
        self.keeper = NoCatalog()
        self.may_resume = True
        self.visits: list[SiteCrawl] = []  # begun
        self.live: set[SiteCrawl] = set()
        self.has_admitted_all = False
        self.error: str | None = None  # why the crawl as a whole ended early
        self.error_status = 1
        self._closing: asyncio.Future[None] | None = None

    @property
    def is_stopping(self) -> bool:
        return bool(self._closing) or not self._crawler.engine.running

    @property
    def was_interrupted(self) -> bool:
        return bool(self.live) or not self.has_admitted_all

    @property
    def exit_status(self) -> int:
        if self.error:
            return self.error_status
        return int(self.was_interrupted or any(visit.has_failed for visit in self.visits))

    @property
    def tally(self) -> Counter[str]:
        total = Counter[str]()
        for visit in self.visits:
            total.update(visit.tally)
        return total

    def abort(self, message: str, status: int = 1, *, quietly: bool = False) -> None:
        if self.error:
            return
        self.error, self.error_status = message, status
        if not quietly:
            logger.error("%s", message)
        self.stop(reason="aborted", error=True)

    def stop(self, *, reason: str, error: bool = False) -> None:
        # As a task: awaited from a pipeline, this would wait for itself.
        closing = self._crawler.engine.close_spider_async(reason=reason, error=error)
        self._closing = asyncio.ensure_future(closing)

    def watch(self) -> None:
        if self.is_stopping:
            # Scrapy waits for downloads to end, and a stalled site would take minutes.
            for visit in list(self.live):
                visit.client.close()
        asyncio.get_running_loop().call_later(_WATCH_SECONDS, self.watch)


def run_of(crawler: Crawler) -> Run:
    run = getattr(crawler.spider, "run", None)
    assert isinstance(run, Run)
    return run
