"""Read the ranges of catalogued files that a parent process asks for, over any length of time."""

import asyncio

from ftpcrawl import reactor
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.sites import repository
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.entries import Version
from ftpcrawl.model.sites.access import Who
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.source_errors import SourceError
from ftpcrawl.operations.files.requests import OpenFile, ReadRange
from ftpcrawl.operations.files.site_files import SiteFiles
from ftpcrawl.transfer.reader import RemoteFile
from ftpcrawl.worker import Channel


class RangeServer:
    """It reads the site's record for each request, and so follows a move or a change of state."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._opened: dict[str, SiteFiles] = {}

    async def answer(self, request: OpenFile | ReadRange) -> Version | bytes:
        files = self._files_of(request.site)
        if isinstance(request, OpenFile):
            files.is_proved = False  # any time may have passed
            file = await files.open(request.path, request.listed_size)
            return file.version._replace(size=file.size)
        file = RemoteFile(files.reader, request.path, request.version)
        return await file.read(request.start, request.stop)

    def _files_of(self, site_id: str) -> SiteFiles:
        with self._catalog.explaining_errors():
            site = repository.find(self._catalog, site_id)
        old = self._opened.get(site_id)
        if not old or old.source.error or _way_to(old.site) != _way_to(site):
            if old:
                old.source.close()
            self._opened[site_id] = SiteFiles(self._catalog, site, Who.OPERATOR)
        return self._opened[site_id]


def serve(channel: Channel, catalog: Catalog) -> None:
    """Answer each request with a cause of failure, or else None, and then a result."""
    server = RangeServer(catalog)

    async def answer_all() -> None:
        while True:
            request = await asyncio.to_thread(channel.receive)
            try:
                channel.send((None, await server.answer(request)))
            except (SourceError, FtpcrawlError) as error:
                channel.send((str(error).rstrip("."), None))

    reactor.run(answer_all)


def _way_to(site: Site) -> object:
    """Return all that decides whether and how the site's server is contacted, and believed."""
    return site.address, site.settings, site.state.name, site.generation, site.accepts_server
