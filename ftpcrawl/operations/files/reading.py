"""Read one file from its server, as a stream."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ftpcrawl import reactor
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.options import Options
from ftpcrawl.crawl import named_files
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.inside.limits import UnreadableError
from ftpcrawl.model.entries import Version
from ftpcrawl.model.names import decode, printable
from ftpcrawl.model.paths import join
from ftpcrawl.operations.files import access
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.sources.ftp import file_facts
from ftpcrawl.sources.ftp.source import SiteClient
from ftpcrawl.transfer.download import FTP_ERRORS, Download, RefusedError
from ftpcrawl.transfer.remote_file import RemoteFile
from ftpcrawl.worker import Channel


def read(
    options: Options,
    url: str,
    member: str | None,
    given: Mapping[str, object],
    take: Callable[[bytes], object],
) -> None:
    """Give `take` the file, or one of its members, in pieces. Too few raise FtpcrawlError."""
    (crawl,) = access.of_urls(options, [url], given)
    name = printable(crawl.id + decode(crawl.starts[0], None))
    try:
        reactor.run(lambda: _read(crawl, member, take))
    except (*FTP_ERRORS, UnreadableError) as error:
        raise FtpcrawlError(f"{name} could not be read: {error}.") from None


async def _read(crawl: SiteCrawl, member: str | None, take: Callable[[bytes], object]) -> None:
    (path,), size = crawl.starts, None
    if file_facts.may_be_misread(path) and (found := await named_files.find(crawl, [path])):
        folder, entry = found[path]
        path, size = join(folder, entry.name), entry.size
    with contextlib.closing(Download(crawl.client, path, size)) as download:
        if member is not None:
            from ftpcrawl.inside.member_reading import member_of

            async for chunk in member_of(download, decode(path, None), member, crawl.charset):
                take(chunk)
            return
        await download.open()
        try:
            await download.start()
        except RefusedError:
            step = partial(file_facts.are_folders, paths=[path])
            if await reactor.from_twisted(crawl.client.run(step)) == [True]:
                raise RefusedError("it is a folder; `ftpcrawl get` fetches those") from None
            raise
        async for chunk in download.chunks():
            take(chunk)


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
                clients[site] = access.of_site(catalog, repository.find(catalog, site), {}).client
            channel.send((None, await _answer(clients[site], path, *rest)))
        except (*FTP_ERRORS, FtpcrawlError) as error:
            channel.send((str(error).rstrip("."), None))


async def _answer(client: SiteClient, path: bytes, known: Any, *ends: int) -> object:
    if ends:
        return await RemoteFile(client, path, Version(*known)).read(*ends)
    return tuple((await RemoteFile.open(client, path, known)).version)
