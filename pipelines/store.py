"""Store listings in the catalogue, in large writes, holding the crawl back when it is behind."""

import asyncio
import contextlib
import logging
from typing import Self

from scrapy.crawler import Crawler

from ftpcrawl.crawl.keeper import CatalogKeeper
from ftpcrawl.crawl.messages import ListingsItem
from ftpcrawl.crawl.run import Run, run_of
from ftpcrawl.errors import FtpcrawlError

logger = logging.getLogger("ftpcrawl")

_FLUSH_SIZE = 10_000  # entries and listings; as many again may wait while these are written
_FLUSH_SECONDS = 0.5


class StorePipeline:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._keeper = CatalogKeeper(run)
        self._waiting: list[ListingsItem] = []
        self._waiting_size = 0
        self._is_due = asyncio.Event()
        self._turn = asyncio.Lock()  # first come, first served, which keeps items in order
        self._has_room = asyncio.Event()
        self._is_closing = False
        self._writing: asyncio.Task[None] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        run = run_of(crawler)
        # A feed is written anew each time, so it needs the whole site.
        run.may_resume = not crawler.settings.getdict("FEEDS")
        return cls(run)

    async def open_spider(self) -> None:
        try:
            await self._keeper.open()
        except FtpcrawlError as error:
            self._run.abort(str(error), error.exit_status)
            return
        self._run.keeper = self._keeper
        self._writing = asyncio.create_task(self._write())

    async def process_item(self, item: ListingsItem) -> ListingsItem:
        async with self._turn:
            if self._waiting_size >= _FLUSH_SIZE and not self._run.error:
                self._has_room.clear()
                await self._has_room.wait()
            self._waiting.append(item)
            self._waiting_size += sum(len(listing.entries) + 1 for listing in item.listings)
            if self._waiting_size >= _FLUSH_SIZE or item.is_last:
                self._is_due.set()
        return item

    async def close_spider(self) -> None:
        self._is_closing = True
        self._is_due.set()
        if self._writing:
            await self._writing

    async def _write(self) -> None:
        try:
            while self._waiting or not self._is_closing:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._is_due.wait(), _FLUSH_SECONDS)
                if not self._is_closing:
                    self._is_due.clear()
                items, self._waiting, self._waiting_size = self._waiting, [], 0
                self._has_room.set()
                await self._keeper.store(items)
            await self._keeper.close()
        except Exception as error:
            if not isinstance(error, FtpcrawlError):
                logger.exception("The store failed.")
            self._run.abort(f"The crawl could not be stored. {error}")
            self._has_room.set()
            await self._keeper.close_after_failure(error)
