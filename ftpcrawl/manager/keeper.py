"""Keep the embedded MongoDB running for as long as a service depends on it."""

import contextlib
import logging
import threading
from collections.abc import Iterator

from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.operations.admin import database

logger = logging.getLogger("ftpcrawl")

_CHECK_SECONDS = 1


@contextlib.contextmanager
def keeping_database() -> Iterator[None]:
    """Watch from a thread of its own, since a website may run without a manager."""
    is_stopped = threading.Event()
    thread = threading.Thread(target=_keep, args=[is_stopped])
    thread.start()
    try:
        yield
    finally:
        is_stopped.set()
        thread.join()


def _keep(is_stopped: threading.Event) -> None:
    is_failing = False  # a failure that lasts is logged once
    while not is_stopped.wait(_CHECK_SECONDS):
        try:
            options = Options.load()
            if database.is_lost(options):
                if not is_failing:
                    logger.warning("The embedded MongoDB has crashed or gone; starting it again.")
                database.restart(options)
            is_failing = False
        except (FtpcrawlError, OSError) as error:
            if not is_failing:
                logger.error("The database cannot be kept running: %s", error)
            is_failing = True
