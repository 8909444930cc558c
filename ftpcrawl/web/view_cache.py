"""Give each request a current view, or soon say why there is none."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor

from ftpcrawl.config.operators import Operators
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.operations.admin.settings import share_logouts
from ftpcrawl.operations.opening import Catalog, DatabaseLostError, connect
from ftpcrawl.operations.views.builder import ViewBuilder, Views

logger = logging.getLogger("ftpcrawl")

_FRESH_SECONDS = 0.05  # a reading serves the requests of this long, or of 5 times its own length
_ANSWER_SECONDS = 3
_INDEX_WAIT_SECONDS = 5
_IDLE_SECONDS = 2


class IndexMissingError(FtpcrawlError):
    """The index cannot be searched yet, since it is being built."""


class ViewCache:
    def __init__(self) -> None:
        self._builder: ViewBuilder | None = None
        self._reading: asyncio.Future[tuple[Catalog, Views | None]] | None = None
        self._thread = ThreadPoolExecutor(1, "view")  # so that it never waits behind searches
        self._began = self._stale_at = 0.0
        self._behind_since: float | None = None
        self._last_error = ""

    async def catalog(self) -> Catalog:
        """Return a catalogue that has just answered."""
        return (await self._current())[0]

    async def views(self) -> Views:
        """After a crawl, it waits a little for the index, so that a search sees that crawl."""
        while True:
            _, views = await self._current()
            if views and not views.visitors.is_behind:
                return views
            if time.monotonic() - (self._behind_since or 0) > _INDEX_WAIT_SECONDS:
                if views:
                    return views
                raise IndexMissingError("The search index is being built. Try again shortly.")
            await asyncio.sleep(_FRESH_SECONDS)

    async def changed(self) -> None:
        """After this, no request gets what was read before it."""
        if self._reading:
            await asyncio.wait([self._reading], timeout=_ANSWER_SECONDS)
        self._stale_at = 0

    async def share_logouts(self) -> None:
        """Exchange logouts with the other websites, unless the database is away."""

        def share(catalog: Catalog) -> None:
            with contextlib.suppress(FtpcrawlError), catalog.explaining_errors():
                share_logouts(catalog, Operators(catalog.options))

        with contextlib.suppress(FtpcrawlError):
            sharing = asyncio.ensure_future(asyncio.to_thread(share, await self.catalog()))
            await asyncio.wait([sharing], timeout=_ANSWER_SECONDS)

    def suspect_damage(self) -> None:
        if self._builder:
            self._builder.suspect_damage()

    @contextlib.asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        """Keep the index and the logouts up to date while no request asks for them."""

        async def follow() -> None:
            while True:
                await asyncio.sleep(_IDLE_SECONDS)
                await self.share_logouts()  # which reads the catalogue first

        await asyncio.wait([self._fresh_reading()])  # the embedded server may have to start
        task = asyncio.create_task(follow())
        try:
            yield
        finally:
            task.cancel()
            if self._builder:
                self._builder.close()

    async def _current(self) -> tuple[Catalog, Views | None]:
        reading = self._fresh_reading()
        if not reading.done():
            await asyncio.wait([reading], timeout=self._began + _ANSWER_SECONDS - time.monotonic())
        if not reading.done():
            raise DatabaseLostError("MongoDB does not answer.")
        return reading.result()

    def _fresh_reading(self) -> asyncio.Future[tuple[Catalog, Views | None]]:
        if not self._reading or (self._reading.done() and time.monotonic() > self._stale_at):
            self._began = time.monotonic()
            self._reading = asyncio.get_running_loop().run_in_executor(self._thread, self._read)
            self._reading.add_done_callback(self._report)
        return self._reading

    def _report(self, reading: asyncio.Future[tuple[Catalog, Views | None]]) -> None:
        error = None if reading.cancelled() else reading.exception()
        if error and type(error).__name__ != self._last_error:
            is_expected = isinstance(error, FtpcrawlError)
            logger.error("The website waits: %s", error, exc_info=None if is_expected else error)
        self._last_error = type(error).__name__

    def _read(self) -> tuple[Catalog, Views | None]:
        try:
            options = Options.load()
            if self._builder and self._builder.catalog.options != options:
                builder, self._builder = self._builder, None
                builder.close()
            self._builder = self._builder or ViewBuilder(connect(options))
            with self._builder.catalog.explaining_errors():
                views = self._builder.build()
        finally:
            now = time.monotonic()
            self._stale_at = now + min(max(5 * (now - self._began), _FRESH_SECONDS), 1)
        is_behind = not views or views.visitors.is_behind
        self._behind_since = (self._behind_since or now) if is_behind else None
        if is_behind:
            self._stale_at = now + _FRESH_SECONDS
        return self._builder.catalog, views
