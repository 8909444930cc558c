"""Use the sources outside a crawl, where Scrapy has not started an event loop."""

import asyncio
import signal
import sys
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

_T = TypeVar("_T")
_REACTOR = "twisted.internet.reactor"
_loop: asyncio.AbstractEventLoop | None = None  # that of `run`


def run(main: Callable[[], Coroutine[Any, Any, _T]]) -> _T:
    """Once in a process. Ctrl-C or SIGTERM cancels `main`, and raises KeyboardInterrupt."""
    import uvloop

    global _loop
    _loop = loop = uvloop.new_event_loop()
    asyncio.set_event_loop(loop)
    task = loop.create_task(main())
    # Twisted's reactor ends its threads, and then stops the loop.
    task.add_done_callback(lambda _: sys.modules.get(_REACTOR, loop).stop())
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: loop.call_soon_threadsafe(task.cancel))
    loop.run_forever()
    if task.cancelled():
        raise KeyboardInterrupt
    return task.result()


def start_twisted() -> None:
    """Start its reactor on the loop of `run`. Only FTP needs it, and it is slow to import."""
    if _loop and _REACTOR not in sys.modules:
        from twisted.internet import asyncioreactor

        asyncioreactor.install(_loop)  # type: ignore[no-untyped-call]
        sys.modules[_REACTOR].startRunning(installSignalHandlers=False)
