"""The state of one crawl, which the spider, the scheduler and the pipelines share."""

import asyncio
import logging
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable

from scrapy.core.engine import EngineState
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from ftpcrawl.crawl.plan import Plan
from ftpcrawl.errors import UsageError
from ftpcrawl.model.listings import START, Directory
from ftpcrawl.sources.source import Source
from ftpcrawl.walk.items import ListingsItem
from ftpcrawl.walk.plan import SitePlan
from ftpcrawl.walk.site_walk import SiteWalk, counts_of
from ftpcrawl.walk.starts import settle_starts

logger = logging.getLogger("ftpcrawl")

_WATCH_SECONDS = 0.2
_CLOSING = (EngineState.SPIDER_CLOSING, EngineState.STOPPING, EngineState.STOPPED)


class NoCatalog:
    """What a crawl asks of the catalogue. These are the answers when it has none."""

    async def on_their_sites(self, plans: list[SitePlan]) -> list[SitePlan]:
        """Return the plans for URLs, each with the paths that its site has for them."""
        return plans

    async def for_file(self, plan: SitePlan) -> SitePlan:
        """Return a plan whose one start is a file, with the path and login of that file's site."""
        return plan

    async def prove(self, plan: SitePlan, source: Source) -> None:
        """Give a catalogued site up unless its server is proved. Its source then tells why."""

    async def registered(self, names: list[str]) -> list[SitePlan]:
        """Return the plans of these sites or, with no names, of all that can be crawled."""
        return []

    async def discover(self, plan: Plan) -> AsyncIterator[SitePlan]:
        """Check that the plan's ranges may be scanned, and return open sites as they are found."""
        raise UsageError("Scanning a range needs the catalogue.")

    async def begin(self, walk: SiteWalk) -> str | None:
        """Make the site ready for its walk, or return why it cannot be crawled."""
        await settle_starts(walk)
        return None

    async def remaining(self, walk: SiteWalk) -> AsyncIterator[list[Directory]]:
        """Yield the start directories, or what an interrupted crawl left to do: never nothing."""
        yield [Directory(path, origin=START) for path in walk.starts]

    async def finish_work(self) -> None:
        """Wait for what follows the listing of each site. Until then the crawl stays open."""


class Run:
    def __init__(self, crawler: Crawler, plan: Plan) -> None:
        self._crawler = crawler
        self.plan = plan
        self.options = plan.options
        self.given = plan.given
        self.job = plan.job
        self.catalog = NoCatalog()
        # What the product's own pipelines do to a batch, in their order.
        self.stages: list[Callable[[ListingsItem], Awaitable[object]]] = []
        self.may_resume = True
        self.walks: list[SiteWalk] = []  # begun
        self.live: set[SiteWalk] = set()
        self.has_admitted_all = False
        self.by_server: dict[str, dict[str, SiteWalk]] = {}  # and by id, once their plans are final
        self.sources: Counter[Source] = Counter()  # that are open, and how many hold each
        self.unfetched = 0  # requests for files that wait, or that the crawl's end has cut off
        self.has_failed_to_fetch = False
        self.undelivered: str | None = None  # why the watches that followed it have failed
        self._has_told_of_pace = False
        self.error: str | None = None  # why the crawl as a whole ended early
        self.error_status = 1
        self._closing: asyncio.Future[None] | None = None

    @property
    def is_stopping(self) -> bool:
        return bool(self._closing) or self._crawler.engine.state in _CLOSING

    @property
    def was_interrupted(self) -> bool:
        return bool(self.live or self.unfetched) or not self.has_admitted_all

    @property
    def has_enough(self) -> bool:
        """True if the crawl has given as many items as were asked for."""
        wanted = self._crawler.settings.getint("CLOSESPIDER_ITEMCOUNT")
        return 0 < wanted <= self._crawler.stats.get_value("item_scraped_count", 0)

    @property
    def exit_status(self) -> int:
        if self.error:
            return self.error_status
        is_cut_short = self.was_interrupted and not self.has_enough
        has_failed = self.has_failed_to_fetch or any(walk.has_failed for walk in self.walks)
        return int(is_cut_short or has_failed or bool(self.undelivered))

    @property
    def counts(self) -> Counter[str]:
        return counts_of(self.walks)

    def hold(self, source: Source) -> None:
        self.sources[source] += 1

    def release(self, source: Source) -> None:
        """Close it, unless something else still holds it."""
        self.sources[source] -= 1
        if not self.sources[source]:
            del self.sources[source]
            source.close()

    def note_pace(self, plan: SitePlan) -> None:
        """Say once that Scrapy's delay applies, since its project template sets a long one."""
        if plan.falls_back_on("delay") and not self._has_told_of_pace:
            self._has_told_of_pace = True
            logger.warning(
                "DOWNLOAD_DELAY makes this crawl wait %g s between a site's directories, and "
                "between its files; to lift it, add -a delay=0, or set FTPCRAWL_DELAY = 0.",
                plan.options.delay,
            )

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
            for source in {*self.sources, *(walk.source for walk in self.live)}:
                source.close()
        asyncio.get_running_loop().call_later(_WATCH_SECONDS, self.watch)


def find_run(crawler: Crawler) -> Run | None:
    run = getattr(crawler.spider, "run", None)
    return run if isinstance(run, Run) else None


def run_of(crawler: Crawler) -> Run:
    """Return the run of the FTP spider. For any other spider, disable the component that asks."""
    if not (run := find_run(crawler)):
        raise NotConfigured
    return run
