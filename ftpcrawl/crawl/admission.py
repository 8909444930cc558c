"""Lets sites into the crawl, a bounded number at a time, each as soon as it is ready."""

import asyncio
import logging
from collections.abc import AsyncIterator

from ftpcrawl.crawl.messages import DirectoryRequest
from ftpcrawl.crawl.run import Run
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.listing.directory import Directory

logger = logging.getLogger("ftpcrawl")


class Admission:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._places = asyncio.Semaphore(run.options.max_sites)
        self._requests: asyncio.Queue[DirectoryRequest | None] = asyncio.Queue(1)

    async def requests(self, visits: AsyncIterator[SiteCrawl]) -> AsyncIterator[DirectoryRequest]:
        admitting = asyncio.create_task(self._admit_all(visits))
        try:
            while request := await self._requests.get():
                yield request
            await admitting
            self._run.has_admitted_all = True
        finally:
            admitting.cancel()

    def leave(self, visit: SiteCrawl) -> None:
        self._run.live.remove(visit)
        self._places.release()

    async def _admit_all(self, visits: AsyncIterator[SiteCrawl]) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                async for visit in visits:
                    await self._places.acquire()
                    self._run.visits.append(visit)
                    self._run.live.add(visit)
                    tasks.create_task(self._admit(visit))
        except* FtpcrawlError as errors:
            self._run.abort(
                str(errors.exceptions[0]), getattr(errors.exceptions[0], "exit_status", 1)
            )
        finally:
            if not asyncio.current_task().cancelling():  # type: ignore[union-attr]
                await self._requests.put(None)

    async def _admit(self, visit: SiteCrawl) -> None:
        keeper = self._run.keeper
        if refusal := await keeper.claim(visit):
            visit.error = f"{visit.site.id} was not crawled: {refusal}."
            logger.error("%s", visit.error)
            self.leave(visit)
            return
        # A site ends when nothing is outstanding, so each batch waits for the next to be counted.
        held: list[Directory] = []
        async for directories in keeper.remaining(visit):
            visit.outstanding += len(directories)
            if held:
                await self._requests.put(DirectoryRequest(visit, held))
            held = directories
        await self._requests.put(DirectoryRequest(visit, held))
