"""The `ftp` spider."""

from collections.abc import AsyncIterator, Iterator
from typing import Any, Self

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from ftpcrawl.config.options import Options
from ftpcrawl.crawl import report
from ftpcrawl.crawl.admission import Admission
from ftpcrawl.crawl.items import Packer, bounded
from ftpcrawl.crawl.messages import DirectoryRequest, ListingResponse, ListingsItem
from ftpcrawl.crawl.plan import Plan, make_plan
from ftpcrawl.crawl.run import Run
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import UsageError
from spiders.walk import Walk


class FtpSpider(Spider):
    """Walks each site breadth-first. docs/crawling.md has its arguments."""

    name = "ftp"

    def __init__(self, run: Run, plan: Plan) -> None:
        super().__init__()
        self.run = run
        self._plan = plan
        self._admission = Admission(run)
        self._walks: dict[SiteCrawl, tuple[Walk, Packer]] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler, *_: Any, **arguments: Any) -> Self:
        plan = make_plan(arguments, Options.load(crawler.settings))
        run = Run(crawler, plan)
        crawler.signals.connect(run.watch, signals.engine_started)
        if crawler.settings.getdict("FEEDS"):
            from ftpcrawl.crawl.feeds import export_entries

            export_entries(crawler.settings)
        crawler.signals.connect(report.record, signals.item_scraped)
        return super().from_crawler(crawler, run, plan)

    async def start(self) -> AsyncIterator[DirectoryRequest]:
        async for request in self._admission.requests(self._visits()):
            yield request

    async def _visits(self) -> AsyncIterator[SiteCrawl]:
        plan, keeper = self._plan, self.run.keeper
        # First, so that a range that is refused stops the crawl before it has begun.
        discovered = await keeper.discover(plan) if plan.has_ranges else None
        visits = plan.visits
        if plan.registered or not (visits or discovered):
            named = {visit.site.id for visit in visits}
            visits += [
                v for v in await keeper.registered(plan.registered) if v.site.id not in named
            ]
        if not visits and not discovered:
            raise UsageError("No site is registered yet; name one, such as ftp://host/pub.")
        for visit in visits:
            yield visit
        if discovered:
            async for visit in discovered:
                yield visit

    def parse(
        self, response: Response, **_: Any
    ) -> Iterator[ListingsItem | DirectoryRequest | None]:
        assert isinstance(response, ListingResponse)
        visit = response.visit
        if self.run.is_stopping and visit.client.error:
            return  # we closed its connections ourselves, so its failures mean nothing
        if visit not in self._walks:
            self._walks[visit] = Walk(visit), Packer(visit)
        walk, packer = self._walks[visit]
        for listings in bounded(response.listings, response.room):
            listings, children = walk.step(listings)
            visit.outstanding += len(children)
            yield packer.pack(listings)
            if children:
                yield DirectoryRequest(visit, children)
        # Scrapy resumes here only when the last item has passed the pipelines.
        yield DirectoryRequest(visit, response.unlisted) if response.unlisted else None
        visit.busy -= 1
        visit.outstanding -= len(response.listings)
        if not visit.outstanding:
            walk.finish()
            visit.client.close()
            del self._walks[visit]
            yield from packer.finish()
            self._admission.leave(visit)
