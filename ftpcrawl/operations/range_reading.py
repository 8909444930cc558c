"""In a worker, open catalogued files and read ranges of them, as its parent asks."""

import asyncio
from typing import Any

from ftpcrawl import reactor
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.ftp.client import SiteClient
from ftpcrawl.ftp.file_facts import Version
from ftpcrawl.operations import sources
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.transfer.download import FTP_ERRORS
from ftpcrawl.transfer.remote_file import RemoteFile
from ftpcrawl.worker import Channel


def serve(channel: Channel, options: Options) -> None:
    """Answer each request with a cause of failure, or else None, and then a result.

    A request is a site and a path, and then either the catalogued size, for the file's version; or
    a version and two offsets, for its bytes.
    """
    with open_catalog(options) as catalog:
        reactor.run(lambda: _serve(channel, catalog))


async def _serve(channel: Channel, catalog: Catalog) -> None:
    clients: dict[str, SiteClient] = {}
    while True:
        site, path, *rest = await asyncio.to_thread(channel.receive)
        try:
            if site not in clients or clients[site].error:
                clients[site] = sources.of_site(catalog, repository.find(catalog, site), {}).client
            channel.send((None, await _answer(clients[site], path, *rest)))
        except (*FTP_ERRORS, FtpcrawlError) as error:
            channel.send((str(error).rstrip("."), None))


async def _answer(client: SiteClient, path: bytes, known: Any, *ends: int) -> object:
    if ends:
        return await RemoteFile(client, path, Version(*known)).read(*ends)
    return tuple((await RemoteFile.open(client, path, known)).version)
