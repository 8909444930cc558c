"""Pass one member of an archive on as a stream, without the rest."""

import contextlib
from collections.abc import AsyncGenerator

from ftpcrawl.inside.archives import Archive, Items, Parsers
from ftpcrawl.inside.decoding import members_of
from ftpcrawl.inside.limits import UnreadableError
from ftpcrawl.model.names import LEGACY_CHARSETS
from ftpcrawl.transfer.reader import RemoteFile


async def member_of(
    file: RemoteFile, name: str, wanted: str, charset: str | None
) -> AsyncGenerator[bytes, None]:
    """Yield its bytes, or raise UnreadableError. `wanted` is its path, as a search shows it."""

    def choose(items: Items) -> int:
        # The crawl that gave it its name may have known more of the site's charset.
        for each in dict.fromkeys([charset, None, "cp437", *LEGACY_CHARSETS]):
            paths = [member.path for member in members_of(items, each, None)]
            if (path := wanted.strip("/")) in paths:
                return len(paths) - 1 - paths[::-1].index(path)  # unpacking leaves the last
        raise UnreadableError("it has no such member")

    with contextlib.closing(Parsers()) as parsers:
        archive = Archive(parsers, file, name)
        async with contextlib.aclosing(archive.member(choose)) as pieces:
            async for piece in pieces:
                yield piece
