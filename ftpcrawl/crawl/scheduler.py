"""The way of a directory through Scrapy: its site is let in, and it is queued and listed.

A user's requests for files wait beside it.

Scrapy costs about half a millisecond a request and a tenth an item, as much as listing several
directories. So requests and responses, like the items, carry a batch of directories.
"""

import asyncio
import heapq
import itertools
import logging
import sys
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.httpobj import urlparse_cached

from ftpcrawl.crawl.relay import Verdict, current_verdict
from ftpcrawl.crawl.run import Run, run_of
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.listings import Directory
from ftpcrawl.sources.source import Listed
from ftpcrawl.walk.frontier import Backlog, Frontier, Saturation, entries_for_each
from ftpcrawl.walk.plan import SitePlan
from ftpcrawl.walk.site_walk import SiteWalk

logger = logging.getLogger("ftpcrawl")


_SHARE_AT_RISK, _LEAST_AT_RISK = 0.09, 12
# Requests for files, from the start of a download to the end of its callback.
_FILES_AT_ONCE, _FILES_OF_A_HOST = 32, 8
_MOST_FILES_WAITING = 500
_ROOM_POLL_SECONDS = 0.05
SCHEME = "ftpcrawl"  # of a request for directories, whatever protocol will list them


@dataclass
class Load:
    """How many of a site's batches are under way."""

    listing: int = 0  # with the source
    unfinished: int = 0  # between the scheduler and the end of the pipelines


class DirectoryRequest(Request):
    """The spider's request to queue directories."""

    def __init__(self, walk: SiteWalk, directories: list[Directory]) -> None:
        meta = {"download_slot": walk.id, "verbatim_url": True}
        super().__init__(f"{SCHEME}:///{quote(walk.id)}", meta=meta, dont_filter=True)
        self.walk = walk
        self.directories = directories


class BatchRequest(DirectoryRequest):
    """The scheduler's request to list directories now."""

    def __init__(
        self, walk: SiteWalk, directories: list[Directory], max_entries: int, load: Load
    ) -> None:
        super().__init__(walk, directories)
        self.max_entries, self.load = max_entries, load


class ListingResponse(Response):
    def __init__(self, request: BatchRequest, listed: Listed) -> None:
        super().__init__(request.url, request=request)
        self.batch = request
        self.listings, self.again = listed


class DirectoryHandler(BaseDownloadHandler):
    async def download_request(self, request: Request) -> ListingResponse:
        assert isinstance(request, BatchRequest)
        try:
            listed = await request.walk.lister.list(request.directories, request.max_entries)
        finally:
            request.load.listing -= 1
        return ListingResponse(request, listed)


class Admission:
    """Lets sites into the crawl, a bounded number at a time, each as soon as it is ready."""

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
        self._run.hold(walk.source)
        self._run.by_server.setdefault(walk.plan.address.server, {})[walk.id] = walk
        self._run.note_pace(walk.plan)
        # A site ends when nothing is outstanding, so each batch waits for the next to be counted.
        held: list[Directory] = []
        async for directories in catalog.remaining(walk):
            walk.tally.outstanding += len(directories)
            if held:
                await self._requests.put(DirectoryRequest(walk, held))
            held = directories
        await self._requests.put(DirectoryRequest(walk, held))


class SiteScheduler(BaseScheduler):
    """Hands each site as many batches as it has connections, so no site waits for another."""

    supports_skip_dupefilter_once = True  # it filters nothing

    def __init__(self, run: Run, files: "FileQueue") -> None:
        self._run, self._files = run, files
        self._frontier = Frontier()
        self._saturation = Saturation()
        self._backlogs: dict[SiteWalk, Backlog] = {}
        self._loads: dict[SiteWalk, Load] = defaultdict(Load)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        run = run_of(crawler)
        return cls(run, FileQueue(crawler, run))

    def open(self, spider: Any) -> None:
        self._callback = spider.parse_listings

    def has_pending_requests(self) -> bool:
        return bool(self._backlogs or self._files)

    def enqueue_request(self, request: Request) -> bool:
        if not isinstance(request, DirectoryRequest):
            self._files.push(request)
        elif request.directories:
            new = Backlog(self._frontier, request.walk.id)
            self._backlogs.setdefault(request.walk, new).add(request.directories)
        return True

    def next_request(self) -> Request | None:
        for walk, backlog in self._backlogs.items():
            # While one batch is stored, its connection lists the next.
            slots, load = walk.lister.slots, self._loads[walk]
            if load.listing >= slots or load.unfinished >= 2 * slots:
                continue
            sites = len(self._run.live)
            count = walk.lister.batch_size(backlog.untried, self._saturation.least_batch(sites))
            directories = backlog.take(min(count, _most_unstored(walk)))
            if not backlog:
                del self._backlogs[walk]
            load.listing += 1
            load.unfinished += 1
            request = BatchRequest(walk, directories, entries_for_each(sites * slots), load)
            request.callback = self._callback
            return request
        return self._files.pop() if self._files else None

    def close(self, reason: str) -> None:
        self._frontier.close()


def _most_unstored(walk: SiteWalk) -> int:
    """Return the largest batch, such that a crash would lose little of the site's work."""
    if not (site := walk.plan.site):
        return sys.maxsize
    size = max(site.totals.directories if site.totals else 0, walk.tally.counts[DIR])
    return max(int(size * _SHARE_AT_RISK / (2 * walk.lister.slots)), _LEAST_AT_RISK)


class FileQueue:
    """A user's requests, by priority and then in order. A slow host holds up only its own."""

    def __init__(self, crawler: Crawler, run: Run) -> None:
        self._crawler, self._run = crawler, run
        self._waiting: dict[str, list[tuple[int, int, Request]]] = defaultdict(list)  # by host
        self._turns = itertools.count()
        self._under_way: dict[Request, str] = {}  # and the host of each

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def push(self, request: Request) -> None:
        host = urlparse_cached(request).netloc
        heapq.heappush(self._waiting[host], (-request.priority, next(self._turns), request))
        self._run.unfetched += 1

    def pop(self) -> Request | None:
        self._under_way = {r: host for r, host in self._under_way.items() if self._is_active(r)}
        loads = Counter(self._under_way.values())
        if loads.total() >= _FILES_AT_ONCE:
            return None
        host = min(self._waiting, key=loads.__getitem__)
        if loads[host] >= _FILES_OF_A_HOST:
            return None
        *_, request = heapq.heappop(self._waiting[host])
        if not self._waiting[host]:
            del self._waiting[host]
        self._under_way[request] = host
        self._run.unfetched -= 1
        return request

    def _is_active(self, request: Request) -> bool:
        engine = self._crawler.engine
        is_with_its_callback = engine.scraper.slot and request in engine.scraper.slot.active
        return bool(is_with_its_callback or request in engine.downloader.active)


class Backpressure:
    """The spider middleware that holds the spider's code back while many files wait."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._held_callbacks = 0  # of files

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(run_of(crawler))

    async def process_start(self, start: AsyncIterator[object]) -> AsyncIterator[object]:
        async for output in start:
            yield output
            await self._wait_for_room()
        self._run.has_admitted_all = True

    async def process_spider_output(
        self, response: Response | None, result: AsyncIterator[object]
    ) -> AsyncIterator[object]:
        # This task may have inherited an entry's, which its own items must not decide.
        current_verdict.set(Verdict())
        async for output in result:
            yield output
            if self._run.unfetched < _MOST_FILES_WAITING:
                continue
            if isinstance(response, ListingResponse):
                await self._wait_for_room()
            # Each of these keeps a place, and the queue needs some in order to shorten.
            elif self._held_callbacks < _FILES_OF_A_HOST // 2:
                self._held_callbacks += 1
                await self._wait_for_room()
                self._held_callbacks -= 1

    async def _wait_for_room(self) -> None:
        while self._run.unfetched >= _MOST_FILES_WAITING and not self._run.is_stopping:
            await asyncio.sleep(_ROOM_POLL_SECONDS)
