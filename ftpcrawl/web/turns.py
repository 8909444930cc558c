"""Share the processor among visitors, however many requests each of them sends."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from fastapi import HTTPException

_EACH = max(os.cpu_count() or 1, 2)  # requests of one visitor that are worked on at once
AT_ONCE = _EACH + 2  # so one visitor never has every place
_MOST_WAITING = 200  # of one visitor, who may be a whole campus behind one address
_WAIT_SECONDS = 20


@dataclass
class _Line:
    places: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_EACH))
    length: int = 0


class Turns:
    """A request waits behind its visitor's own, and then behind a few of each other visitor's."""

    def __init__(self) -> None:
        self._places = asyncio.Semaphore(AT_ONCE)
        self._lines: dict[str, _Line] = {}

    @contextlib.asynccontextmanager
    async def taken_by(self, visitor: str) -> AsyncIterator[None]:
        line = self._lines.setdefault(visitor, _Line())
        if line.length >= _MOST_WAITING:
            raise _too_many()
        line.length += 1
        try:
            async with _place_among(line.places), _place_among(self._places):
                yield
        finally:
            line.length -= 1
            if not line.length:
                del self._lines[visitor]


@contextlib.asynccontextmanager
async def _place_among(places: asyncio.Semaphore) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_WAIT_SECONDS if places.locked() else None):
            await places.acquire()
    except TimeoutError:
        raise _too_many() from None
    try:
        yield
    finally:
        places.release()


def _too_many() -> HTTPException:
    return HTTPException(
        429, "Too many searches are waiting. Try again shortly.", {"Retry-After": "5"}
    )
