"""Use the sources outside a crawl, where Scrapy has not started Twisted's reactor."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import uvloop
from twisted.internet import asyncioreactor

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
