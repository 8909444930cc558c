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
from ftpcrawl.inside.limits import UnreadableError
from ftpcrawl.model.names import decode, printable
from ftpcrawl.model.paths import join
from ftpcrawl.operations import sources
from ftpcrawl.transfer.download import FTP_ERRORS, Download, RefusedError


def read(
    options: Options,
    url: str,
    member: str | None,
    given: Mapping[str, object],
    take: Callable[[bytes], object],
) -> None:
    """Give `take` the file, or one of its members, in pieces. Too few raise FtpcrawlError."""
    (crawl,) = sources.of_urls(options, [url], given)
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
