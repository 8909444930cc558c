"""Pass a folder's files on as one zip, which is made as it is read and tells what it lacks."""

import contextlib
import logging
import tempfile
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from functools import partial
from typing import IO

from ftpcrawl.model.names import printable
from ftpcrawl.model.paths import lineage
from ftpcrawl.model.source_errors import SiteLostError, SourceError
from ftpcrawl.operations.views.downloads import SiteDownloads
from ftpcrawl.operations.views.zip_contents import Contents, Lack
from ftpcrawl.operations.views.zip_format import Member, ZipWriter
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.transfer.streams import Pieces

logger = logging.getLogger("ftpcrawl")

NOTE = "NOT INCLUDED.txt"
Translate = Callable[[str], str]
# A file is held back until it is whole, if that is soon enough for a proxy not to give up.
_MOST_HELD, _SECONDS_HELD = 2**26, 20
_MOST_IN_MEMORY, _PIECE = 2**22, 2**18
_CUT = "It broke off. If your unpacker has made a file of this name, delete it."


def note_text(lacks: Iterable[Lack], translate: Translate, heading: str = "") -> str:
    lines = [f"{printable(path)}: " * bool(path) + translate(cause) for path, cause in lacks]
    return "".join(f"{line}\r\n" for line in [*filter(None, [translate(heading)]), *lines])


class FolderZip:
    def __init__(self, contents: Contents, downloads: SiteDownloads, translate: Translate) -> None:
        self._contents, self._downloads, self._translate = contents, downloads, translate
        self._writer, self._lacks = ZipWriter(), list(contents.lacks)

    async def pieces(self) -> AsyncGenerator[bytes, None]:
        """Yield the zip. A file that fails is named in a member of its own, and in the log.

        It raises SourceError if the site is lost, or if every file fails.
        """
        included, failure = [], None
        for hit in self._contents.files:
            size_before = self._writer.size
            try:
                async with contextlib.aclosing(self._file(hit)) as pieces:
                    async for piece in pieces:
                        yield piece
                included.append(hit)
            except SiteLostError:
                raise
            except SourceError as error:
                failure = error
                await self._leave_out(hit, error, has_begun=self._writer.size > size_before)
        if failure and not included:
            raise failure
        yield b"".join([*self._empty_folders(included), *self._ending()])

    async def _file(self, hit: Hit) -> Pieces:
        file = await self._downloads.open(hit.raw_path, hit.size)
        name, mtime = self._contents.names[hit.raw_path], file.version.mtime or hit.mtime or 0
        async with contextlib.aclosing(file.stream(is_size_promised=False)) as pieces:
            with tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY) as held:
                if await _holds_all(held, pieces, member := Member(name, mtime)):
                    yield self._writer.begin_known(member)
                    for piece in _read_back(held):
                        yield self._writer.raw(piece)
                else:
                    member = Member(name, mtime)
                    yield self._writer.begin_unknown(member, file.version.size or hit.size or 0)
                    for piece in _read_back(held):
                        yield self._writer.pack(member, piece)
                    try:
                        async for piece in pieces:
                            yield self._writer.pack(member, piece)
                    except SourceError:
                        yield self._writer.end(member)  # so that the next member can be found
                        raise
                    yield self._writer.end(member)
        self._writer.add(member)

    async def _leave_out(self, hit: Hit, error: SourceError, *, has_begun: bool) -> None:
        logger.warning("A zip lacks %s: %s.", printable(hit.site + hit.path), error)
        failure = await self._downloads.failure(error, hit.raw_path)
        self._lacks.append(Lack(hit.path, failure.cause))
        if has_begun:  # it is not in the zip's table, but some unpackers do not read that
            self._lacks.append(Lack(hit.path, _CUT))

    def _empty_folders(self, included: list[Hit]) -> Iterator[bytes]:
        """An unpacker makes the others for the files in them."""
        made = {above for hit in included for above in lineage(hit.raw_folder)}
        for hit in self._contents.folders:
            if hit.raw_path not in made:
                name = self._contents.names[hit.raw_path] + b"/"
                yield self._writer.whole(Member(name, hit.mtime or int(time.time())))

    def _ending(self) -> Iterator[bytes]:
        listed, heading = self._contents.listed, ""
        if listed:
            heading = f"This is the folder as it was listed on {listed:%Y-%m-%d %H:%M} UTC."
        if self._lacks:
            name = "_" * (self._contents.title.casefold() == NOTE.casefold()) + NOTE
            text = note_text(self._lacks, self._translate, heading)
            yield self._writer.whole(Member(name.encode(), int(time.time())), text.encode())
        yield self._writer.close(heading.encode())  # in English, since a comment has no charset


async def _holds_all(held: IO[bytes], pieces: Pieces, member: Member) -> bool:
    """Write and count the start of a stream. Return True if that was all of it."""
    deadline = time.monotonic() + _SECONDS_HELD
    async for piece in pieces:
        held.write(piece)
        member.count(piece)
        if member.size > _MOST_HELD or time.monotonic() > deadline:
            return False
    return True


def _read_back(held: IO[bytes]) -> Iterator[bytes]:
    held.seek(0)
    return iter(partial(held.read, _PIECE), b"")
