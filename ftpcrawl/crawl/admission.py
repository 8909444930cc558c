"""Lets sites into the crawl, a bounded number at a time, each as soon as it is ready."""

import asyncio
import logging
from collections.abc import AsyncIterator

from ftpcrawl.crawl.messages import DirectoryRequest
from ftpcrawl.crawl.run import Run
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.listings import Directory

logger = logging.getLogger("ftpcrawl")


class Admission:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._places = asyncio.Semaphore(run.options.max_sites)
        self._requests: asyncio.Queue[DirectoryRequest | None] = asyncio.Queue(1)

    async def requests(self, crawls: AsyncIterator[SiteCrawl]) -> AsyncIterator[DirectoryRequest]:
        admitting = asyncio.create_task(self._admit_all(crawls))
        try:
            while request := await self._requests.get():
                yield request
            await admitting
            await self._run.catalog.finish_work()
            self._run.has_admitted_all = True
        finally:
            admitting.cancel()

    def leave(self, crawl: SiteCrawl) -> None:
        self._run.live.remove(crawl)
        self._places.release()

    async def _admit_all(self, crawls: AsyncIterator[SiteCrawl]) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                async for crawl in crawls:
                    await self._places.acquire()
                    self._run.crawls.append(crawl)
                    self._run.live.add(crawl)
                    tasks.create_task(self._admit(crawl))
        except* FtpcrawlError as errors:
            self._run.abort(
                str(errors.exceptions[0]), getattr(errors.exceptions[0], "exit_status", 1)
            )
        finally:
            if not asyncio.current_task().cancelling():  # type: ignore[union-attr]
                await self._requests.put(None)

    async def _admit(self, crawl: SiteCrawl) -> None:
        catalog = self._run.catalog
        if refusal := await catalog.begin(crawl):
            crawl.error = f"{crawl.id} was not crawled: {refusal}."
            logger.error("%s", crawl.error)
            self.leave(crawl)
            return
        # A site ends when nothing is outstanding, so each batch waits for the next to be counted.
        held: list[Directory] = []
        async for directories in catalog.remaining(crawl):
            crawl.outstanding += len(directories)
            if held:
                await self._requests.put(DirectoryRequest(crawl, held))
            held = directories
        await self._requests.put(DirectoryRequest(crawl, held))
