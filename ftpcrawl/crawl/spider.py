"""The `ftp` spider."""

import contextlib
import inspect
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any, Self

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.spider import iterate_spider_output

from ftpcrawl.config.options import AUTO, Options
from ftpcrawl.crawl.files import FetchError
from ftpcrawl.crawl.pipelines import Stats
from ftpcrawl.crawl.plan import Plan, make_plan
from ftpcrawl.crawl.relay import (
    EntryItem,
    Relay,
    Verdict,
    current_verdict,
    item_maker,
    relay_is_needed,
)
from ftpcrawl.crawl.run import Run
from ftpcrawl.crawl.scheduler import Admission, DirectoryRequest, ListingResponse
from ftpcrawl.crawl.subclasses import arguments_of
from ftpcrawl.crawl.wiring import fallbacks_of, wire
from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import Entry
from ftpcrawl.model.listings import Listing
from ftpcrawl.walk.items import ListingsItem, Packer, bounded
from ftpcrawl.walk.plan import SitePlan
from ftpcrawl.walk.site_walk import SiteWalk
from ftpcrawl.walk.tally import RETRIES
from ftpcrawl.walk.traversal import Traversal

_SEE_ENTRIES = ("parse_entry", "parse_listings")


class FtpSpider(Spider):
    """Walks each site breadth-first. docs/scrapy.md has its arguments, and how to subclass it."""

    name = "ftp"
    run: Run

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        cls._check_hooks()
        settings = crawler.settings
        spider = super().from_crawler(crawler, *args, **kwargs)
        own: dict[str, Any] = {}
        if cls is not FtpSpider:
            kwargs, own = arguments_of(spider, FtpSpider, kwargs, settings)
        chosen = Options.chosen(settings)
        plan = make_plan(kwargs, Options(**chosen), own)
        fallbacks: dict[str, Any] = {
            n: value for n, value in fallbacks_of(settings).items() if n not in chosen
        }
        if plan.job.catalogue and plan.options.robots == AUTO:  # a manager has started it
            fallbacks["robots"] = "yes"
        plan.fallbacks = fallbacks
        wire(settings)
        spider._prepare(plan)
        return spider

    @classmethod
    def _overrides(cls, *methods: str) -> bool:
        return any(getattr(cls, name) is not getattr(FtpSpider, name) for name in methods)

    @classmethod
    def _check_hooks(cls) -> None:
        if cls._overrides("parse") and not cls._overrides("start", *_SEE_ENTRIES):
            raise UsageError(f"{cls.__name__} has no pages to parse; define parse_entry(entry).")
        if inspect.iscoroutinefunction(cls.should_follow):
            raise UsageError(f"{cls.__name__}.should_follow cannot be async.")

    def _prepare(self, plan: Plan) -> None:
        crawler = self.crawler
        self.run = Run(crawler, plan)
        self._admission = Admission(self.run)
        self._stats = Stats(crawler, self.run)
        self._site_parsers: dict[SiteWalk, _SiteParser] = {}
        crawler.signals.connect(self.run.watch, signals.engine_started)
        if feeds := crawler.settings.getdict("FEEDS"):
            from ftpcrawl.crawl.feeds import export_entries

            export_entries(crawler.settings)
        # A feed is written anew each time, and the requests that waited are not stored.
        self.run.may_resume = not (feeds or self._overrides(*_SEE_ENTRIES))
        if crawler.settings.get("JOBDIR"):
            self.logger.warning("JOBDIR keeps no queue here; a crawl resumes from the catalogue.")

    def should_follow(self, entry: EntryItem) -> bool:
        """Return False to leave a folder, or a link that would be followed, unlisted."""
        return True

    def parse_entry(self, entry: EntryItem) -> Any:
        """Return or yield requests and items, as a callback does. The entry is an item anyway."""

    async def start(self) -> AsyncIterator[Any]:
        plan, is_selective = self.run.plan, self._overrides("should_follow")
        plans = (
            replace(each, own=plan.own, fallbacks=plan.fallbacks, is_selective=is_selective)
            async for each in self._plans()
        )
        async for request in self._admission.requests(plans):
            yield request

    async def _plans(self) -> AsyncIterator[SitePlan]:
        plan, catalog = self.run.plan, self.run.catalog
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
            yield site
        if discovered:
            async for site in discovered:
                yield site

    async def parse_listings(self, response: Response) -> AsyncIterator[object]:
        """Yield a batch's items and requests. An override must pass on all that is no EntryItem."""
        assert isinstance(response, ListingResponse)
        walk = response.batch.walk
        if self.run.is_stopping and walk.source.error:
            return  # we closed its connections ourselves, so its failures mean nothing
        if walk not in self._site_parsers:
            self._site_parsers[walk] = _SiteParser(self, walk)
        parser = self._site_parsers[walk]

        async for output in parser.parse(response):
            yield output
        if parser.is_cut_short:
            return
        walk.tally.counts[RETRIES] += sum(bool(each.failures) for each in response.again)
        # Scrapy resumes here only when the last item has passed the pipelines.
        yield DirectoryRequest(walk, response.again) if response.again else None
        response.batch.load.unfinished -= 1
        walk.tally.outstanding -= len(response.listings)
        if walk.tally.outstanding:
            return

        del self._site_parsers[walk]
        async for output in parser.finish():
            yield output
        if not parser.is_cut_short:
            self._admission.leave(walk)


class _SiteParser:
    """Turns one site's listings into items, and into requests for the folders in them."""

    def __init__(self, spider: FtpSpider, walk: SiteWalk) -> None:
        self._spider, self._run, self._walk = spider, spider.run, walk
        self._traversal = Traversal(walk, self._should_follow if walk.plan.is_selective else None)
        self._packer = Packer(walk)
        self._sampled: Listing | None = None
        self._parses_entries = spider._overrides("parse_entry")
        self._relay: Relay | None = None
        if spider._overrides(*_SEE_ENTRIES) or relay_is_needed(spider.crawler, spider.run):
            self._relay = Relay(spider.run, item_maker(spider.crawler))

    @property
    def is_cut_short(self) -> bool:
        """True if some entries may not have been shown, so the site must not pass for finished."""
        return bool(self._relay) and self._run.is_stopping

    async def parse(self, response: ListingResponse) -> AsyncIterator[object]:
        walk, relay = self._walk, self._relay
        async with relay.turn if relay else contextlib.nullcontext():
            for some in bounded(response.listings, response.batch.max_entries):
                listings, children = self._traversal.step(some)
                async for output in self._outputs(self._packer.pack(listings)):
                    yield output
                if self.is_cut_short:
                    return
                if relay:
                    children = [each for each in children if not relay.is_dropped(each.path)]
                if children:
                    walk.tally.outstanding += len(children)
                    yield DirectoryRequest(walk, children)

    async def finish(self) -> AsyncIterator[object]:
        self._traversal.finish()
        for batch in self._packer.finish():
            if batch.is_last:  # the files of those before it could still share the connections
                self._run.release(self._walk.source)
            async for output in self._outputs(batch):
                yield output
            if self.is_cut_short:
                return

    async def _outputs(self, batch: ListingsItem | None) -> AsyncIterator[object]:
        if not (self._relay and batch):
            yield batch
            return
        async for item in self._relay.items(batch):
            if item and self._parses_entries:
                async for output in self._parse_entry(item):
                    yield output
            yield item
        for stage in self._run.stages:
            await stage(batch)
        self._spider._stats.record(batch)

    async def _parse_entry(self, entry: EntryItem) -> AsyncIterator[object]:
        # What becomes of the user's own items says nothing of the entry.
        of_the_entry = current_verdict.set(Verdict())
        with contextlib.suppress(FetchError):  # of a request that it awaited
            result = self._spider.parse_entry(entry)
            if inspect.iscoroutine(result):
                result = await result
            async for output in as_async_generator(iterate_spider_output(result)):
                if output is not entry:
                    yield output
        current_verdict.reset(of_the_entry)

    def _should_follow(self, parent: Listing, entry: Entry) -> bool:
        walk = self._walk
        if parent is not self._sampled:  # the packer has yet to guess a charset from its names
            self._sampled = parent
            for each in parent.entries:
                walk.guess.add(each.name)
        alone = Listing(parent.directory, entries=[entry])
        (row,) = ListingsItem(walk, [alone], walk.charset).rows()
        return self._spider.should_follow(EntryItem(*row))
