"""List a site's directories on all of its connections, for callers that do not run Scrapy."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable

from ftpcrawl.model.listings import Directory, Listing
from ftpcrawl.reactor import from_twisted
from ftpcrawl.sources.ftp.source import SiteClient
from ftpcrawl.walk.frontier import Backlog, Frontier, Saturation, room_for

ROOM = 5_000  # entries in memory, for a caller that reads a listing in chunks


class ListingQueue:
    """Iterating gives listings, shallowest first, until none is left. `backlog` takes more."""

    def __init__(
        self, client: SiteClient, directories: Iterable[Directory], sites: int = 1
    ) -> None:
        """`sites` is the number of such queues that are at work."""
        self._client, self._sites = client, sites
        self._saturation = Saturation()
        self._frontier = Frontier()
        self.backlog = Backlog(self._frontier, "")
        self.backlog.add(list(directories))

    @property
    def room(self) -> int:
        return room_for(self._sites * self._client.slots)

    async def __aiter__(self) -> AsyncIterator[list[Listing]]:
        running: set[asyncio.Future[tuple[list[Listing], list[Directory]]]] = set()
        with contextlib.closing(self._frontier):
            while running or self.backlog:
                while self.backlog and len(running) < self._client.slots:
                    running.add(from_twisted(self._client.list(self._next_batch(), self.room)))
                done, running = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for each in done:
                    listings, unlisted = each.result()
                    self.backlog.add(unlisted)
                    yield listings

    def _next_batch(self) -> list[Directory]:
        least = self._saturation.least_batch(self._sites)
        return self.backlog.take(self._client.batch_size(self.backlog.untried, least))


async def listings_of(
    client: SiteClient, directories: Iterable[Directory]
) -> AsyncIterator[Listing]:
    """Yield their listings with the entries in memory, a large one in several chunks."""
    async for listings in ListingQueue(client, directories):
        for listing in listings:
            for chunk in listing.chunks(ROOM):
                yield chunk
