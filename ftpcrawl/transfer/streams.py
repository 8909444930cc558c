"""Hold back the start of a stream of bytes, until it is known that it may be passed on."""

import asyncio
import contextlib
import tempfile
from collections.abc import AsyncGenerator, Callable, Coroutine

from ftpcrawl.model.source_errors import TryAgainError

Pieces = AsyncGenerator[bytes, None]
_PIECE, _MOST_IN_MEMORY, _MOST_HELD = 2**18, 2**22, 2**31  # bytes


async def begun(pieces: Pieces) -> Pieces:
    """Wait for the first piece of a stream, so that a refusal is known before anything is sent."""
    first = await anext(pieces)

    async def whole() -> Pieces:
        async with contextlib.aclosing(pieces):
            yield first
            async for piece in pieces:
                yield piece

    return whole()


async def held_until(pieces: Pieces, check: Callable[[], Coroutine[None, None, object]]) -> Pieces:
    """Begin the check once the first piece has come, and yield nothing unless it passes.

    The stream runs on into a temporary file meanwhile. On a server that allows one login, the check
    has its turn only when the stream has ended.
    """
    async with contextlib.aclosing(pieces):
        with tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY) as held:
            held.write(await anext(pieces))
            checking = asyncio.create_task(check())
            try:
                async for piece in pieces:
                    held.write(piece)
                    if checking.done():
                        break
                    if held.tell() > _MOST_HELD:
                        raise TryAgainError("it could not be checked for links in its first 2 GiB")
                await checking
            finally:
                checking.cancel()
                await asyncio.gather(checking, return_exceptions=True)
            held.seek(0)
            yield held.read(_PIECE)
            while piece := held.read(_PIECE):
                yield piece
        async for piece in pieces:
            yield piece
