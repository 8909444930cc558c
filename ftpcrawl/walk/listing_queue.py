"""List a site's directories on all of its connections, for callers that do not run Scrapy."""

import asyncio
from collections.abc import AsyncIterator, Iterable

from ftpcrawl.model.listings import Directory, Listing
from ftpcrawl.sources.source import Listed
from ftpcrawl.walk.frontier import Backlog, Frontier, Saturation, entries_for_each
from ftpcrawl.walk.lister import Lister

CHUNK_ENTRIES = 5_000  # in memory, for a caller that reads a listing in chunks


class ListingQueue:
    """Iterating gives listings, shallowest first, until none is left. `backlog` takes more."""

    def __init__(self, lister: Lister, directories: Iterable[Directory], sites: int = 1) -> None:
        """`sites` is the number of such queues that are at work."""
        self._lister, self._sites = lister, sites
        self._saturation = Saturation()
        self._frontier = Frontier()
        self.backlog = Backlog(self._frontier, "")
        self.backlog.add(list(directories))

    @property
    def max_entries(self) -> int:
        return entries_for_each(self._sites * self._lister.slots)

    async def __aiter__(self) -> AsyncIterator[list[Listing]]:
        running: set[asyncio.Task[Listed]] = set()
        try:
            while running or self.backlog:
                while self.backlog and len(running) < self._lister.slots:
                    listing = self._lister.list(self._next_batch(), self.max_entries)
                    running.add(asyncio.create_task(listing))
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for each in done:
                    listings, again = each.result()
                    self.backlog.add(again)
                    yield listings
        finally:
            self._frontier.close()
            for each in running:
                each.cancel()

    def _next_batch(self) -> list[Directory]:
        least = self._saturation.least_batch(self._sites)
        return self.backlog.take(self._lister.batch_size(self.backlog.untried, least))


async def listings_of(lister: Lister, directories: Iterable[Directory]) -> AsyncIterator[Listing]:
    """Yield their listings with the entries in memory, a large one in several chunks."""
    async for listings in ListingQueue(lister, directories):
        for listing in listings:
            for chunk in listing.chunks(CHUNK_ENTRIES):
                yield chunk
