"""Lets sites into the crawl, a bounded number at a time, each as soon as it is ready."""

import asyncio
import logging
from collections.abc import AsyncIterator

from ftpcrawl.crawl.downloading import DirectoryRequest
from ftpcrawl.crawl.run import Run
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.listings import Directory
from ftpcrawl.walk.plan import SitePlan
from ftpcrawl.walk.site_walk import SiteWalk

logger = logging.getLogger("ftpcrawl")


class Admission:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._places = asyncio.Semaphore(run.options.max_sites)
        self._requests: asyncio.Queue[DirectoryRequest | None] = asyncio.Queue(1)

    async def requests(self, plans: AsyncIterator[SitePlan]) -> AsyncIterator[DirectoryRequest]:
        admitting = asyncio.create_task(self._admit_all(plans))
        try:
            while request := await self._requests.get():
                yield request
            await admitting
            await self._run.catalog.finish_work()
            self._run.has_admitted_all = True
        finally:
            admitting.cancel()

    def leave(self, walk: SiteWalk) -> None:
        self._run.live.remove(walk)
        self._places.release()

    async def _admit_all(self, plans: AsyncIterator[SitePlan]) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                async for plan in plans:
                    await self._places.acquire()
                    walk = SiteWalk(plan)
                    self._run.walks.append(walk)
                    self._run.live.add(walk)
                    tasks.create_task(self._admit(walk))
        except ExceptionGroup as errors:
            if isinstance(error := errors.exceptions[0], FtpcrawlError):
                self._run.abort(str(error), error.exit_status)
            else:
                logger.exception("A site could not be begun.")
                self._run.abort(f"A component failed: {error!r}.", quietly=True)
        await self._requests.put(None)

    async def _admit(self, walk: SiteWalk) -> None:
        catalog = self._run.catalog
        if refusal := await catalog.begin(walk):
            walk.tally.error = f"{walk.id} was not crawled: {refusal}."
            logger.error("%s", walk.tally.error)
            self.leave(walk)
            return
        # A site ends when nothing is outstanding, so each batch waits for the next to be counted.
        held: list[Directory] = []
        async for directories in catalog.remaining(walk):
            walk.tally.outstanding += len(directories)
            if held:
                await self._requests.put(DirectoryRequest(walk, held))
            held = directories
        await self._requests.put(DirectoryRequest(walk, held))
