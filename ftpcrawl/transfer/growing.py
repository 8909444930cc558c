"""Read a file that will not stay the same for the length of a transfer, such as a log.

Its time proves nothing, so its bytes must: the same start of it is read twice.
"""

import asyncio
import contextlib
import logging
import os
from typing import BinaryIO

from xxhash import xxh3_128

from ftpcrawl.model.entries import Version
from ftpcrawl.model.source_errors import ChangedError
from ftpcrawl.sources.source import Take
from ftpcrawl.transfer.reader import RemoteFile
from ftpcrawl.transfer.streams import Pieces

logger = logging.getLogger("ftpcrawl")
_COMPARED_BYTES = 2**20
_REWRITTEN = "it keeps changing, and not only at its end"


class _Seen:
    """Some bytes from the start of a file, by their number and digest."""

    def __init__(self) -> None:
        self.size, self._hash = 0, xxh3_128()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._hash.update(data)

    def digest(self) -> bytes:
        return self._hash.digest()


def may_be_growing(earlier: Version, later: Version) -> bool:
    """Return whether a file has changed, and has not become shorter."""
    if earlier.size is None or later.size is None:
        return False
    return earlier != later and later.size >= earlier.size


async def copy_start(file: RemoteFile, take: Take) -> str:
    """Give `take` as many bytes as the version has. Raise ChangedError if those do not stay.

    Return why they may not be the whole file, or nothing if it has stopped changing.
    """
    position = 0
    async with contextlib.aclosing(_proved_start(file, _Seen())) as pieces:
        async for piece in pieces:
            take(piece, position)
            position += len(piece)
    return await _doubt(file)


async def begins_with(descriptor: int, older: BinaryIO) -> bool:
    position = 0
    while data := older.read(_COMPARED_BYTES):
        if os.pread(descriptor, len(data), position) != data:
            return False
        position += len(data)
        await asyncio.sleep(0)
    return True


async def stream_even_if_growing(file: RemoteFile) -> Pieces:
    """Yield a file whose size was promised to nobody. If it grows, yield what it had by then."""
    given = _Seen()
    try:
        async with contextlib.aclosing(file.stream(is_size_promised=False)) as pieces:
            async for piece in pieces:
                given.add(piece)
                yield piece
        return
    except ChangedError:
        later = await file.as_it_is_now()
        if not may_be_growing(file.version, later.version) or later.size < given.size:
            raise
    async with contextlib.aclosing(_proved_start(later, given)) as pieces:
        async for piece in pieces:
            yield piece
    if doubt := await _doubt(later):
        logger.warning("%s.", doubt.capitalize())


async def _doubt(file: RemoteFile) -> str:
    now = (await file.as_it_is_now()).version
    if now == file.version:
        return ""
    if now.size == file.size:
        return "its time keeps changing, though two readings of it agree"
    return f"it is still growing, and this is its first {file.size:,} bytes"


async def _proved_start(file: RemoteFile, given: _Seen) -> Pieces:
    """Yield what follows the bytes that were given, and then read it all a second time."""
    unversioned = RemoteFile(file.reader, file.path, Version(None, None))
    for _ in range(2):
        known, seen = given.size, _Seen()
        async with contextlib.aclosing(unversioned.stream(0, file.size)) as pieces:
            async for piece in pieces:
                old = piece[: known - seen.size]
                seen.add(old)
                if old and seen.size == known and seen.digest() != given.digest():
                    raise ChangedError(_REWRITTEN)
                if new := piece[len(old) :]:
                    given.add(new)
                    yield new
        if seen.size < known or given.size < file.size:
            raise ChangedError(_REWRITTEN)
