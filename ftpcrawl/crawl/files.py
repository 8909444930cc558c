"""Answer a user's `Request` for a file, through the one reader and with its site's login."""

import asyncio
import contextlib
import io
import logging
import os
import re
import tempfile
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import IO, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.http.response.body_file import BodyFileResponse

from ftpcrawl.config.logins import read_netrc, with_login
from ftpcrawl.crawl.run import Run, run_of
from ftpcrawl.crawl.scheduler import DirectoryRequest
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.sites import naming
from ftpcrawl.model.source_errors import SourceError
from ftpcrawl.model.urls import Address, Location, parse_url, with_account, without_password
from ftpcrawl.sources.source import Source, wait
from ftpcrawl.transfer.reader import ByteRange, Reader
from ftpcrawl.walk.plan import SitePlan
from ftpcrawl.walk.site_walk import SiteWalk

logger = logging.getLogger("ftpcrawl")

_IDLE_SECONDS = 1  # for which a site's connections wait for another request


class FetchError(IgnoreRequest):
    """One file could not be had. It has been logged, so Scrapy need not."""


class FileMiddleware:
    """A downloader middleware and not a handler, so that it meets URLs of every scheme."""

    def __init__(self, crawler: Crawler, run: Run) -> None:
        self._crawler, self._run = crawler, run
        self._channels = _Channels(run)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler, run_of(crawler))

    async def process_request(self, request: Request) -> Response | None:
        if isinstance(request, DirectoryRequest):
            return None
        try:
            response = await self._response_to(request)
        except (FtpcrawlError, SourceError, OSError) as error:
            message = f"{request.url} could not be fetched: {str(error).rstrip('.')}."
            if self._run.is_stopping:  # we closed its connections ourselves
                self._run.unfetched += 1
            else:
                logger.warning("%s", message)
                self._crawler.stats.inc_value("ftp/fetch/failed")
                self._run.has_failed_to_fetch = True
            raise FetchError(message) from error
        self._crawler.stats.inc_value("ftp/fetch/files")
        return response

    async def _response_to(self, request: Request) -> Response:
        from scrapy.responsetypes import responsetypes

        location = _location_of(request)
        if request.method != "GET":
            raise UsageError(f"its method is {request.method}, and only GET fetches a file")
        if request.meta.get("body_file"):
            return await self._response_on_disk(request, location)
        await self._copy(request, location, buffer := io.BytesIO())
        body = buffer.getvalue()
        kind = responsetypes.from_args(url=request.url, body=body)
        return kind(request.url, body=body, request=request)

    async def _response_on_disk(self, request: Request, location: Location) -> Response:
        path = request.meta["body_file"]
        with contextlib.ExitStack() as on_failure:
            if path is True:
                descriptor, path = tempfile.mkstemp()
                os.close(descriptor)
                on_failure.callback(os.unlink, path)
            with open(path, "wb") as output:
                await self._copy(request, location, output)
            on_failure.pop_all()
        request.meta["body_file"] = path
        return BodyFileResponse(request.url, body_file=path, request=request)

    async def _copy(self, request: Request, location: Location, output: IO[bytes]) -> None:
        usual = self._crawler.settings.getint("DOWNLOAD_MAXSIZE")
        most = request.meta.get("download_maxsize", usual)

        def check(size: int) -> None:
            if most and size > most:
                raise FtpcrawlError(f"it is larger than DOWNLOAD_MAXSIZE, {most:,} bytes")

        def take(data: bytes, position: int) -> None:
            check(position + len(data))  # the server may not have told the size
            output.write(data)

        def rewind() -> None:
            output.seek(0)
            output.truncate()

        channel, path = await self._channels.way_to(location)
        async with channel.turn() as reader:
            file = await reader.open(path)
            check(file.version.size or 0)
            await file.copy(ByteRange(0), take, rewind=rewind)
        self._crawler.stats.inc_value("ftp/fetch/bytes", output.tell())


def _location_of(request: Request) -> Location:
    """Any password goes from the URL to `meta`. In place, since its sender may log the request."""
    try:
        address, path = parse_url(request.url)
    except UsageError:
        if "@" in request.url:
            request._set_url(without_password(request.url))
        raise
    if address.password:
        request._set_url(re.sub(r"^(\w+://[^:/]*):[^/]*@", r"\1@", request.url))
        if address.user:
            request.meta["ftp_password"] = address.password
    user, password = request.meta.get("ftp_user", ""), request.meta.get("ftp_password", "")
    return Location(with_account(address, "", user, password), path)


class _Channel:
    """One site's reader, at the site's pace. It lets go of its source once it has been idle."""

    def __init__(self, run: Run, reader: Reader, unproved: SitePlan | None) -> None:
        self._run, self._reader = run, reader
        self._proof = unproved and asyncio.create_task(run.catalog.prove(unproved, reader.source))
        self._places = asyncio.Semaphore(reader.files_at_once)
        self._next_turn = 0.0
        self._users = 0
        self._closing: asyncio.TimerHandle | None = None
        self.is_open = True
        run.hold(reader.source)

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[Reader]:
        delay = self._reader.options.delay
        self._users += 1
        if self._closing:
            self._closing.cancel()
        try:
            if self._proof:
                await asyncio.shield(self._proof)
            async with self._places:
                await wait(self._reader.source, self._next_turn - time.monotonic())
                try:
                    yield self._reader
                finally:
                    self._next_turn = time.monotonic() + delay
        finally:
            self._users -= 1
            if not self._users:
                idle = max(_IDLE_SECONDS, delay)
                self._closing = asyncio.get_running_loop().call_later(idle, self._close)

    def _close(self) -> None:
        self.is_open = False
        self._run.release(self._reader.source)


class _Channels:
    """Finds the way to a file. A walk's connections are shared, as a server may allow no more."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._channels: dict[Source | Address, _Channel] = {}
        self._named = {each.address.server: each.address for each in run.plan.sites}

    async def way_to(self, location: Location) -> tuple[_Channel, bytes]:
        """Return a channel, whose turn must be taken at once, and the file's path on its site."""
        address, run = location.address, self._run
        if run.plan.excludes(address.host):
            raise FtpcrawlError("its host is in the excluded ranges")
        walks = run.by_server.get(address.server, {})
        if held := naming.holder({name: w.plan.address for name, w in walks.items()}, location):
            walk, path = walks[held[0]], held[1]
            if walk.tally.is_abandoned:  # such as for being another server, which is not yet stored
                raise FtpcrawlError(walk.tally.error)
            if walk.source in run.sources and _has_login_for(walk, address):
                return self._channel(walk.source, walk.plan, walk.source), path
        plan = await run.catalog.for_file(self._plan_for(location))
        if run.is_stopping:
            raise FtpcrawlError("the crawl was stopped")
        run.note_pace(plan)
        return self._channel(plan.address, plan), plan.starts[0]

    def _plan_for(self, location: Location) -> SitePlan:
        """An item's URL lacks the password and the TLS with which its site was named."""
        address, plan = location.address, self._run.plan
        if named := self._named.get(address.server):
            password = address.password or named.password
            address = replace(named, password=password).with_tls_of(address)
        elif address.server not in self._run.by_server:
            address = with_login(address, read_netrc())
        site = SitePlan(address, (location.path,), plan.options, plan.given, for_files=True)
        return replace(site, own=plan.own, fallbacks=plan.fallbacks)

    def _channel(
        self, key: Source | Address, plan: SitePlan, source: Source | None = None
    ) -> _Channel:
        """A `source` is a walk's, which has proved its server."""
        if not (key in self._channels and self._channels[key].is_open):
            self._channels = {k: each for k, each in self._channels.items() if each.is_open}
            reader = Reader(source or plan.open_source(), plan.options)
            self._channels[key] = _Channel(self._run, reader, None if source else plan)
        return self._channels[key]


def _has_login_for(walk: SiteWalk, address: Address) -> bool:
    """True if the URL asks for no other password, and no more TLS, than the walk has."""
    own = walk.plan.address
    is_same_password = not address.password or address.password == own.password
    return is_same_password and own.with_tls_of(address) == own
