"""List a site's directories on all of its connections, for callers that do not run Scrapy."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Iterable

from ftpcrawl.ftp.batching import Saturation, room_for
from ftpcrawl.ftp.client import SiteClient
from ftpcrawl.listing.directory import Directory, Listing
from ftpcrawl.listing.frontier import Frontier
from ftpcrawl.reactor import from_twisted

ROOM = 5_000  # entries in memory, for a caller that reads a listing in chunks


class ListingQueue:
    """Iterating gives listings, shallowest first, until none is left. Add more meanwhile."""

    def __init__(
        self, client: SiteClient, directories: Iterable[Directory], sites: int = 1
    ) -> None:
        """`sites` is the number of such queues that are at work."""
        self._client, self._sites = client, sites
        self._saturation = Saturation()
        self._frontier = Frontier()
        self._queued = 0
        self._retries: deque[Directory] = deque()
        self.add(list(directories))

    @property
    def room(self) -> int:
        return room_for(self._sites * self._client.slots)

    def add(self, directories: list[Directory]) -> None:
        fresh = [each for each in directories if not each.failures]
        self._retries += [each for each in directories if each.failures]
        self._frontier.push("", fresh)
        self._queued += len(fresh)

    def clear(self) -> None:
        """Begin no more of the directories that are waiting."""
        self._frontier.pop("", self._queued)
        self._queued, self._retries = 0, deque()

    async def __aiter__(self) -> AsyncIterator[list[Listing]]:
        running: set[asyncio.Future[tuple[list[Listing], list[Directory]]]] = set()
        with contextlib.closing(self._frontier):
            while running or self._queued or self._retries:
                while (self._queued or self._retries) and len(running) < self._client.slots:
                    running.add(from_twisted(self._client.list(self._next_batch(), self.room)))
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for each in done:
                    listings, unlisted = each.result()
                    self.add(unlisted)
                    yield listings

    def _next_batch(self) -> list[Directory]:
        if self._retries:  # alone, so that nothing waits through its back-off
            return [self._retries.popleft()]
        least = self._saturation.least_batch(self._sites)
        batch = self._frontier.pop("", self._client.batch_size(self._queued, least))
        self._queued -= len(batch)
        return batch
