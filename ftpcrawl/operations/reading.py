"""Read one file from its server, as a stream."""

import contextlib
from collections.abc import Callable, Mapping
from functools import partial

from ftpcrawl import reactor
from ftpcrawl.config.options import Options
from ftpcrawl.crawl import named_files
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.ftp import file_facts
from ftpcrawl.model.names import decode, printable
from ftpcrawl.model.paths import join
from ftpcrawl.operations import sources
from ftpcrawl.transfer.download import FTP_ERRORS, Download, RefusedError


def read(
    options: Options, url: str, given: Mapping[str, object], take: Callable[[bytes], object]
) -> None:
    """Give the file to `take` in pieces. Raise FtpcrawlError unless they were all of it."""
    (crawl,) = sources.of_urls(options, [url], given)
    name = printable(crawl.id + decode(crawl.starts[0], None))
    try:
        reactor.run(lambda: _read(crawl, take))
    except FTP_ERRORS as error:
        raise FtpcrawlError(f"{name} could not be read: {error}.") from None


async def _read(crawl: SiteCrawl, take: Callable[[bytes], object]) -> None:
    (path,), size = crawl.starts, None
    if file_facts.may_be_misread(path) and (found := await named_files.find(crawl, [path])):
        folder, entry = found[path]
        path, size = join(folder, entry.name), entry.size
    with contextlib.closing(Download(crawl.client, path, size)) as download:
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
