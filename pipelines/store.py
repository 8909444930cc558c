"""Store listings in the catalogue.

An item passes only once it is stored, which holds the crawl back while the database is behind.
Items that arrive during one write go together into the next.
"""

import asyncio
import logging
from collections import deque
from typing import Self

from scrapy.crawler import Crawler

from ftpcrawl.crawl.catalog_session import CatalogSession
from ftpcrawl.crawl.run import Run, run_of
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.walk.items import ListingsItem

logger = logging.getLogger("ftpcrawl")

_MOST_PER_WRITE = 20_000  # entries and listings


class StorePipeline:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._catalog = CatalogSession(run)
        self._waiting: deque[tuple[ListingsItem, asyncio.Event]] = deque()
        self._has_work = asyncio.Event()
        self._is_closing = False
        self._writing: asyncio.Task[None] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        run = run_of(crawler)
        # A feed is written anew each time, so it needs the whole site.
        run.may_resume = not crawler.settings.getdict("FEEDS")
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
