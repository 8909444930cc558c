"""The `ftp` spider."""

from collections.abc import AsyncIterator, Iterator
from typing import Any, Self

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response

from ftpcrawl.config.options import Options
from ftpcrawl.crawl import report
from ftpcrawl.crawl.admission import Admission
from ftpcrawl.crawl.items import ListingsItem, Packer, bounded
from ftpcrawl.crawl.messages import DirectoryRequest, ListingResponse
from ftpcrawl.crawl.plan import Plan, make_plan
from ftpcrawl.crawl.run import Run
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.crawl.walk import Walk
from ftpcrawl.errors import UsageError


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
        async for request in self._admission.requests(self._crawls()):
            yield request

    async def _crawls(self) -> AsyncIterator[SiteCrawl]:
        plan, catalog = self._plan, self.run.catalog
        # First, so that a range that is refused stops the crawl before it has begun.
        discovered = await catalog.discover(plan) if plan.has_ranges else None
        crawls = plan.crawls
        if plan.registered or not (crawls or discovered):
            named = {crawl.address.name for crawl in crawls}
            crawls += [
                each
                for each in await catalog.registered(plan.registered)
                if each.address.name not in named
            ]
        if not crawls and not discovered:
            raise UsageError("No site is registered yet; name one, such as ftp://host/pub.")
        for crawl in crawls:
            yield crawl
        if discovered:
            async for crawl in discovered:
                yield crawl

    def parse(
        self, response: Response, **_: Any
    ) -> Iterator[ListingsItem | DirectoryRequest | None]:
        assert isinstance(response, ListingResponse)
        crawl = response.crawl
        if self.run.is_stopping and crawl.client.error:
            return  # we closed its connections ourselves, so its failures mean nothing
        if crawl not in self._walks:
            self._walks[crawl] = Walk(crawl), Packer(crawl)
        walk, packer = self._walks[crawl]
        for listings in bounded(response.listings, response.room):
            listings, children = walk.step(listings)
            crawl.outstanding += len(children)
            yield packer.pack(listings)
            if children:
                yield DirectoryRequest(crawl, children)
        # Scrapy resumes here only when the last item has passed the pipelines.
        yield DirectoryRequest(crawl, response.unlisted) if response.unlisted else None
        crawl.busy -= 1
        crawl.outstanding -= len(response.listings)
        if not crawl.outstanding:
            walk.finish()
            crawl.client.close()
            del self._walks[crawl]
            yield from packer.finish()
            self._admission.leave(crawl)
