"""What becomes of a batch of listings: its repeats are dropped, and it is stored and counted."""

import asyncio
import logging
from collections import Counter, deque
from typing import Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.statscollectors import StatsCollector
from twisted.python.failure import Failure

from ftpcrawl.crawl.files import FetchError
from ftpcrawl.crawl.relay import Verdict, current_verdict
from ftpcrawl.crawl.run import Run, run_of
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.entries import DIR, FILE, LINK
from ftpcrawl.model.listings import COMPLETE
from ftpcrawl.walk import report
from ftpcrawl.walk.items import ListingsItem
from ftpcrawl.walk.tally import BYTES, RETRIES

logger = logging.getLogger("ftpcrawl")

_MOST_PER_WRITE = 20_000  # entries and listings


_STATISTICS = {
    FILE: "ftp/files",
    DIR: "ftp/directories",
    LINK: "ftp/links",
    BYTES: "ftp/bytes",
    RETRIES: "ftp/retries",
    **{status: f"ftp/status/{status}" for status in (COMPLETE, *report.TROUBLES)},
}


class DedupPipeline:
    """Drops the entries that repeat a name.

    A directory reaches the pipelines once in a crawl, so a repeat can only be a name that the
    server listed twice. Between crawls, an entry's fingerprint is the unique `_id` of its document.
    """

    def __init__(self, stats: StatsCollector) -> None:
        self._stats = stats

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        pipeline = cls(crawler.stats)
        run_of(crawler).stages.append(pipeline.process_item)
        return pipeline

    async def process_item(self, item: object) -> object:
        """Single entries come from batches that have been through here."""
        if isinstance(item, ListingsItem) and (repeats := item.drop_repeats()):
            self._stats.inc_value("dedup/repeated_entries", repeats)
        return item


class StorePipeline:
    """Stores listings in the catalogue.

    An item passes only once it is stored, which holds the crawl back while the database is behind.
    Items that arrive during one write go together into the next.
    """

    def __init__(self, run: Run) -> None:
        # A crawl with no store should not wait for pymongo.
        from ftpcrawl.crawl.catalog_session import CatalogSession

        self._run = run
        self._catalog = CatalogSession(run)
        self._waiting: deque[tuple[ListingsItem, asyncio.Event]] = deque()
        self._has_work = asyncio.Event()
        self._is_closing = False
        self._writing: asyncio.Task[None] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        run = run_of(crawler)
        run.stages.append((pipeline := cls(run)).process_item)
        return pipeline

    async def open_spider(self) -> None:
        try:
            await self._catalog.open()
        except FtpcrawlError as error:
            self._run.abort(str(error), error.exit_status)
            return
        self._run.catalog = self._catalog
        self._writing = asyncio.create_task(self._write())

    async def process_item(self, item: object) -> object:
        """A single entry is stored with the rest of its batch."""
        if isinstance(item, ListingsItem) and self._writing and not self._writing.done():
            is_stored = asyncio.Event()
            self._waiting.append((item, is_stored))
            self._has_work.set()
            await is_stored.wait()
        return item

    async def close_spider(self) -> None:
        self._is_closing = True
        self._has_work.set()
        if self._writing:
            await self._writing

    async def _write(self) -> None:
        try:
            while self._waiting or not self._is_closing:
                await self._has_work.wait()
                items = self._next_items()
                await self._catalog.store(items)
                for _ in items:
                    self._waiting.popleft()[1].set()
                if not (self._waiting or self._is_closing):
                    self._has_work.clear()
            await self._catalog.close()
        except Exception as error:
            if not isinstance(error, FtpcrawlError):
                logger.exception("The store failed.")
            self._run.abort(f"The crawl could not be stored. {error}")
            await self._catalog.close_after_failure(error)
        finally:
            for _, is_stored in self._waiting:
                is_stored.set()

    def _next_items(self) -> list[ListingsItem]:
        items, size = [], 0
        for item, _ in self._waiting:
            items.append(item)
            size += sum(len(listing.entries) + 1 for listing in item.listings)
            if size >= _MOST_PER_WRITE:
                break
        return items


class Stats:
    """Tells Scrapy what a crawl has done: its statistics, and whether it failed."""

    def __init__(self, crawler: Crawler, run: Run) -> None:
        self._crawler, self._run = crawler, run
        self._counted: dict[int, Counter[str]] = {}
        connect = crawler.signals.connect
        connect(self._on_scraped, signals.item_scraped)
        connect(self._on_dropped, signals.item_dropped)
        connect(self._on_idle, signals.spider_idle)
        for signal in (signals.item_error, signals.spider_error):
            connect(self._on_error, signal)

    def record(self, batch: ListingsItem) -> None:
        tally, counted = batch.walk.tally.counts, self._counted.get(id(batch.walk), Counter())
        report.record(batch)
        for key, name in _STATISTICS.items():
            self._crawler.stats.inc_value(name, tally[key] - counted[key])
        self._counted[id(batch.walk)] = tally.copy()

    def _on_scraped(self, item: object) -> None:
        if isinstance(item, ListingsItem):
            self.record(item)
            rows = sum(len(listing.matching()) for listing in item.listings)
            self._crawler.stats.inc_value("item_scraped_count", rows - 1)  # Scrapy counts the batch

    def _on_dropped(self) -> None:
        current_verdict.get(Verdict()).is_dropped = True

    def _on_error(self, failure: Failure) -> None:
        """Scrapy has logged it, and would carry on."""
        if not isinstance(failure.value, FetchError):  # which costs only its file
            self._run.abort(f"A component failed: {failure.value!r}.", quietly=True)

    def _on_idle(self) -> None:
        if self._run.exit_status:
            raise CloseSpider("incomplete", error=True)
