"""Prove the joins of a file that came in several transfers, by reading across each again.

One transfer has no gap or repeat in it. So if it agrees with both sides of a join, they fit.
"""

import asyncio
import os
from collections.abc import Collection

from ftpcrawl.concurrency import share_out
from ftpcrawl.model.source_errors import CannotResumeError
from ftpcrawl.transfer.reader import RemoteFile
from ftpcrawl.transfer.reading.byte_range import ByteRange
from ftpcrawl.transfer.reading.tails import TAIL_BYTES, telling_end

_STEP = TAIL_BYTES // 4


class _MisfitError(Exception):
    """The server's bytes are not those on the disk."""


async def prove(
    file: RemoteFile, descriptor: int, joins: Collection[int], vouched: int | None, most: int
) -> None:
    """Raise CannotResumeError unless the copy fits together. `most` windows are read at once.

    The transfer that began at `vouched` ended with the file, so zeros there need no wider window.
    """

    def compare(data: bytes, position: int) -> None:
        if os.pread(descriptor, len(data), position) != data:
            raise _MisfitError

    async def read_again(window: range) -> None:
        stop = window.stop if window.stop < file.size else None
        before = read_before(descriptor, window.start)
        wanted = ByteRange(window.start, stop, may_skip=not window.start, before=before)
        await file.copy(wanted, compare)

    windows: list[range] = []
    for join in sorted(joins):
        if join == vouched:
            windows += _narrow_window(descriptor, join, file.size)
        else:
            windows.append(await _window(descriptor, join, file.size))
    try:
        await share_out(most, _merged(windows), read_again)
    except _MisfitError:
        file.reader.offsets.distrust()
        raise CannotResumeError("the server did not start where it was told") from None


def read_before(descriptor: int, position: int, lowest: int = 0) -> bytes:
    start = max(position - TAIL_BYTES, lowest)
    return os.pread(descriptor, position - start, start)


async def _window(descriptor: int, join: int, size: int) -> range:
    """Widen it until the bytes before it, and those that end it, could be from nowhere else."""
    start = stop = join
    while start and not telling_end(read_before(descriptor, start)):
        start = max(start - _STEP, 0)
        await asyncio.sleep(0)
    while stop < size and not (length := _telling_start(descriptor, stop)):
        stop += _STEP
        await asyncio.sleep(0)
    return range(start, size if stop >= size else stop + (length or 0))


def _narrow_window(descriptor: int, join: int, size: int) -> list[range]:
    if not telling_end(read_before(descriptor, join)):
        return []
    return [range(join, min(join + (_telling_start(descriptor, join) or _STEP), size))]


def _telling_start(descriptor: int, position: int) -> int | None:
    return telling_end(os.pread(descriptor, TAIL_BYTES, position)[::-1])


def _merged(windows: list[range]) -> list[range]:
    merged: list[range] = []
    for window in sorted(windows, key=lambda each: each.start):
        if merged and window.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, window.stop))
        else:
            merged.append(window)
    return merged
