"""Run coroutines together, so that none outlives an error in another."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, TypeVar

_T = TypeVar("_T")


async def all_or_none(coroutines: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Run them together. The first error cancels the rest, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as tasks:
            for each in coroutines:
                tasks.create_task(each)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def share_out(
    workers: int, items: Iterable[_T], work: Callable[[_T], Awaitable[None]]
) -> None:
    """Work on the items in their order, on so many at once."""
    rest = iter(items)

    async def worker() -> None:
        for item in rest:
            await work(item)

    await all_or_none([worker() for _ in range(workers)])
