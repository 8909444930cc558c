"""Read one file from its server as a stream, or one member of an archive."""

import contextlib
from collections.abc import Callable, Mapping

from ftpcrawl import reactor
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.inside.limits import UnreadableError
from ftpcrawl.model.names import decode, printable
from ftpcrawl.model.paths import is_plain, join
from ftpcrawl.model.source_errors import RefusedError, SourceError
from ftpcrawl.operations.files import access
from ftpcrawl.transfer.growing import stream_even_if_growing
from ftpcrawl.transfer.reader import Reader
from ftpcrawl.walk.site_walk import SiteWalk
from ftpcrawl.walk.starts import find_files


def read(
    options: Options,
    url: str,
    member: str | None,
    given: Mapping[str, object],
    take: Callable[[bytes], object],
) -> None:
    """Give `take` the file, or one of its members, in pieces. Too few raise FtpcrawlError."""
    (plan,) = access.of_urls(options, [url], given)
    name = printable(plan.id + decode(plan.starts[0], None))
    try:
        reactor.run(lambda: _read(SiteWalk(plan), member, take))
    except (SourceError, UnreadableError) as error:
        raise FtpcrawlError(f"{name} could not be read: {error}.") from None


async def _read(walk: SiteWalk, member: str | None, take: Callable[[bytes], object]) -> None:
    (path,), size = walk.starts, None
    with contextlib.closing(walk.source):
        await access.prove(walk)
        if not is_plain(path) and (found := await find_files(walk, [path])):
            folder, entry = found[path]
            path, size = join(folder, entry.name), entry.size
        file = await Reader(walk.source, walk.options).open(path, size)
        if member is None:
            pieces = stream_even_if_growing(file)
        else:
            from ftpcrawl.inside.member_reading import member_of

            pieces = member_of(file, decode(path, None), member, walk.charset)
        try:
            async with contextlib.aclosing(pieces):
                async for piece in pieces:
                    take(piece)
        except RefusedError:
            if (await walk.source.resolve([path]))[0].is_folder:
                raise RefusedError("it is a folder; `ftpcrawl get` fetches those") from None
            raise
