"""Keep the search index up with a crawl, from a process of its own."""

import asyncio
import logging
import subprocess
import time

from ftpcrawl.config.options import Options
from ftpcrawl.processes import Process, last_line, log_path, spawn

logger = logging.getLogger("ftpcrawl")

_FEWEST_ENTRIES = 1_000  # a search reads fewer than these sooner than a process starts
_LEAST_WAIT_SECONDS = 15
_POLL_SECONDS = 0.02
_LOG = "index-of-crawl"


class Indexing:
    """The process ends by itself once its input is closed, even by this one's death."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._process: Process | None = None
        self._entries = 0
        self._began = time.monotonic()

    def note_stored(self, entries: int, *, has_changed: bool) -> None:
        self._entries += entries
        is_due = has_changed and self._entries >= _FEWEST_ENTRIES
        if is_due and self._options.index_while_crawling and not self._process:
            self._process = spawn(self._options, _LOG, "index", "--follow", stdin=subprocess.PIPE)

    async def finish(self) -> None:
        """Wait at most as long again as the crawl took, since the index may lack other sites."""
        if not (process := self._process) or not process.stdin:
            return
        process.stdin.close()
        deadline = (now := time.monotonic()) + max(now - self._began, _LEAST_WAIT_SECONDS)
        while process.poll() is None and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        if process.returncode is None:
            logger.warning("The search index is still catching up, in the background.")
        elif process.returncode:
            cause = last_line(log_path(self._options, _LOG))
            logger.warning("The search index could not be updated. %s", cause)
