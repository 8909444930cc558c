"""Use the FTP client outside a crawl, where Scrapy has not started Twisted's reactor."""

import asyncio
import signal
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar

import uvloop
from twisted.internet import asyncioreactor
from twisted.internet.defer import Deferred

_T = TypeVar("_T")


def run(main: Callable[[], Coroutine[Any, Any, _T]]) -> _T:
    """Once in a process. Ctrl-C or SIGTERM cancels `main`, and raises KeyboardInterrupt."""
    asyncio.set_event_loop(loop := uvloop.new_event_loop())
    asyncioreactor.install(loop)  # type: ignore[no-untyped-call]
    from twisted.internet import reactor

    task = loop.create_task(main())
    task.add_done_callback(lambda _: reactor.stop())  # type: ignore[misc]
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: loop.call_soon_threadsafe(task.cancel))
    reactor.run(installSignalHandlers=False)  # type: ignore[misc, call-arg]
    if task.cancelled():
        raise KeyboardInterrupt
    return task.result()


def from_twisted(coroutine: Coroutine[Any, Any, _T]) -> asyncio.Future[_T]:
    """The client's coroutines await Deferreds, which asyncio cannot drive."""
    return Deferred.fromCoroutine(coroutine).asFuture(asyncio.get_running_loop())


async def all_or_none(coroutines: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Run them together. The first error cancels the rest, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as tasks:
            for each in coroutines:
                tasks.create_task(each)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
