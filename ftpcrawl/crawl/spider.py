"""The `ftp` spider."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any, Self

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings import BaseSettings

from ftpcrawl.config.options import Options
from ftpcrawl.crawl.pipelines import Stats
from ftpcrawl.crawl.plan import Plan, make_plan
from ftpcrawl.crawl.relay import Relay, relay_is_needed
from ftpcrawl.crawl.run import Run
from ftpcrawl.crawl.scheduler import Admission, DirectoryRequest, ListingResponse
from ftpcrawl.crawl.subclasses import arguments_of
from ftpcrawl.crawl.wiring import resolve_short_names, wire
from ftpcrawl.errors import UsageError
from ftpcrawl.walk.items import ListingsItem, Packer, bounded
from ftpcrawl.walk.plan import SitePlan
from ftpcrawl.walk.site_walk import SiteWalk
from ftpcrawl.walk.tally import RETRIES
from ftpcrawl.walk.traversal import Traversal


class FtpSpider(Spider):
    """Walks each site breadth-first. docs/scrapy.md has its arguments, and how to subclass it."""

    name = "ftp"
    run: Run

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        wire(settings)
        super().update_settings(settings)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        if cls.parse is not Spider.parse:
            raise UsageError(f"{cls.__name__} has no pages to parse; use an item pipeline.")
        spider = super().from_crawler(crawler, *args, **kwargs)
        own: dict[str, Any] = {}
        if cls is not FtpSpider:
            kwargs, own = arguments_of(spider, FtpSpider, kwargs, crawler.settings)
        spider._prepare(make_plan(kwargs, Options.load(crawler.settings), own))
        return spider

    def _prepare(self, plan: Plan) -> None:
        crawler = self.crawler
        resolve_short_names(crawler.settings)
        self.run, self._plan = Run(crawler, plan), plan
        self._admission = Admission(self.run)
        self._stats = Stats(crawler, self.run)
        self._parsing: dict[SiteWalk, tuple[Traversal, Packer, Relay | None]] = {}
        crawler.signals.connect(self.run.watch, signals.engine_started)
        if crawler.settings.getdict("FEEDS"):
            from ftpcrawl.crawl.feeds import export_entries

            export_entries(crawler.settings)
        if crawler.settings.get("JOBDIR"):
            self.logger.warning("JOBDIR keeps no queue here; a crawl resumes from the catalogue.")

    async def start(self) -> AsyncIterator[DirectoryRequest]:
        async for request in self._admission.requests(self._plans()):
            yield request

    async def _plans(self) -> AsyncIterator[SitePlan]:
        plan, catalog = self._plan, self.run.catalog
        # First, so that a range that is refused stops the crawl before it has begun.
        discovered = await catalog.discover(plan) if plan.has_ranges else None
        sites = await catalog.on_their_sites(plan.sites)
        if plan.registered or not (sites or discovered):
            named = {each.address.name for each in sites}
            registered = await catalog.registered(plan.registered)
            sites += [each for each in registered if each.address.name not in named]
        if not sites and not discovered:
            raise UsageError("No site is registered yet; name one, such as ftp://host/pub.")
        for site in sites:
            yield replace(site, own=plan.own)
        if discovered:
            async for site in discovered:
                yield replace(site, own=plan.own)

    async def parse_listings(self, response: Response) -> AsyncIterator[object]:
        assert isinstance(response, ListingResponse)
        walk = response.batch.walk
        if self.run.is_stopping and walk.source.error:
            return  # we closed its connections ourselves, so its failures mean nothing
        if walk not in self._parsing:
            relay = Relay(self.run) if relay_is_needed(self.crawler, self.run) else None
            self._parsing[walk] = Traversal(walk), Packer(walk), relay
        traversal, packer, relay = self._parsing[walk]
        async with relay.turn if relay else contextlib.nullcontext():
            for listings in bounded(response.listings, response.batch.max_entries):
                listings, children = traversal.step(listings)
                walk.tally.outstanding += len(children)
                async for item in self._items(packer.pack(listings), relay):
                    yield item
                wanted = (
                    [c for c in children if not relay.is_dropped(c.path)] if relay else children
                )
                walk.tally.outstanding -= len(children) - len(wanted)
                if relay and self.run.is_stopping:
                    return
                if wanted:
                    yield DirectoryRequest(walk, wanted)
        walk.tally.counts[RETRIES] += sum(bool(each.failures) for each in response.again)
        # Scrapy resumes here only when the last item has passed the pipelines.
        yield DirectoryRequest(walk, response.again) if response.again else None
        response.batch.load.unfinished -= 1
        walk.tally.outstanding -= len(response.listings)
        if not walk.tally.outstanding:
            traversal.finish()
            walk.source.close()
            del self._parsing[walk]
            for batch in packer.finish():
                async for item in self._items(batch, relay):
                    yield item
                if relay and self.run.is_stopping:
                    return
            self._admission.leave(walk)

    async def _items(
        self, batch: ListingsItem | None, relay: Relay | None
    ) -> AsyncIterator[object]:
        if not (relay and batch):
            yield batch
            return
        async for item in relay.items(batch):
            yield item
        for stage in self.run.stages:
            await stage(batch)
        self._stats.record(batch)
