"""Open a catalogued site's files one by one, from a server that is proved to be the site."""

import asyncio

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.recognition import require_proof
from ftpcrawl.model.sites.access import Who
from ftpcrawl.model.sites.identity import Sampled, vouches
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.source_errors import RefusedError
from ftpcrawl.operations.files import access
from ftpcrawl.transfer.reader import Links, Reader, RemoteFile


class SiteFiles:
    """Nothing connects until a file is opened. Its methods raise SourceError."""

    def __init__(self, catalog: Catalog, site: Site, who: Who) -> None:
        self._catalog, self.site = catalog, site
        # A reader of the website is waiting, and can try again.
        plan = access.of_site(catalog, site, who, {"retries": 0} if who == Who.READER else {})
        self.source = plan.open_source()
        self.reader = Reader(self.source, plan.options)
        self.is_proved = False

    async def open(self, path: bytes, listed_size: int | None, links: Links = None) -> RemoteFile:
        """Return the file as it is now. One that is as it was crawled is its own proof."""
        try:
            file = await self.reader.open(path, listed_size, links)
        except RefusedError:
            await self.prove()  # another server would lack it
            raise
        if not (self.is_proved or await asyncio.to_thread(self._is_as_crawled, file)):
            await self.prove()
        return file

    async def prove(self) -> None:
        if not self.is_proved:
            await require_proof(self._catalog, self.site, self.source)
        if self.source.error:
            raise self.source.error
        self.is_proved = True

    def _is_as_crawled(self, file: RemoteFile) -> bool:
        with self._catalog.explaining_errors():
            entry = StoredTree(self._catalog, self.site).entry(file.path)
        if not (entry and entry.mtime) or self.site.greeting != self.source.findings.greeting:
            return False
        stored = Sampled(False, entry.size, int(entry.mtime.timestamp()))
        return vouches(file.path, stored, Sampled(False, *file.version))
