"""Pass one member of an archive on as a stream, without the rest."""

import contextlib
from collections.abc import AsyncGenerator

from ftpcrawl.inside.archives import Archive, Items, Parsers
from ftpcrawl.inside.decoding import members_of
from ftpcrawl.inside.limits import UnreadableError
from ftpcrawl.model.names import LEGACY_CHARSETS, composed
from ftpcrawl.transfer.reader import RemoteFile


async def member_of(
    file: RemoteFile, name: str, wanted: str, charset: str | None
) -> AsyncGenerator[bytes, None]:
    """Yield its bytes, or raise UnreadableError. `wanted` is its path, as a search shows it."""

    def choose(items: Items) -> int:
        path = wanted.strip("/")
        # The crawl that gave it its name may have known more of the site's charset, or less.
        given = [(each, None) for each in (charset, "cp437", *LEGACY_CHARSETS)]
        for reading in dict.fromkeys([(None, charset), (None, None), *given]):
            paths = [member.path for member in members_of(items, *reading)]
            alike = [at for at, each in enumerate(paths) if composed(each) == composed(path)]
            if alike:
                return max(
                    alike, key=lambda at: (paths[at] == path, at)
                )  # unpacking leaves the last
        raise UnreadableError("it has no such member")

    with contextlib.closing(Parsers()) as parsers:
        archive = Archive(parsers, file, name)
        async with contextlib.aclosing(archive.member(choose)) as pieces:
            async for piece in pieces:
                yield piece
