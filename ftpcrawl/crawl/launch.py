"""Run the spider to its end, for `scrapy crawl` and for `ftpcrawl` alike."""

import gc
import logging
import sqlite3
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler, CrawlerProcessBase

from ftpcrawl.crawl import report
from ftpcrawl.crawl.run import Run, run_of
from ftpcrawl.descriptors import raise_descriptor_limit
from ftpcrawl.errors import FtpcrawlError

logger = logging.getLogger("ftpcrawl")


def launch(
    process: CrawlerProcessBase,
    crawler: Crawler,
    arguments: dict[str, Any],
    *handlers: logging.Handler,
) -> int:
    """Return the exit status, or raise FtpcrawlError if the crawl could not begin."""
    raise_descriptor_limit()
    # Entries are millions of small objects without cycles. Collecting them is wasted work.
    gc.freeze()
    gc.set_threshold(100_000, 5, 5)

    supervisor = _Supervisor(crawler)
    for handler in (supervisor, *handlers):  # the supervisor first: it rewords some messages
        logging.root.addHandler(handler)
    crawler.signals.connect(supervisor.begin, signals.engine_started)
    crawling: Any = process.crawl(crawler, **arguments)
    process.start()
    if crawling.done() and not crawling.cancelled() and (error := crawling.exception()):
        raise error
    run = run_of(crawler)
    if run.was_interrupted and not run.error:
        logger.error("The crawl was interrupted.")
    logger.info("Listed %s.", report.sentence(run.tally))
    return run.exit_status or int(supervisor.saw_error)


class _Supervisor(logging.Handler):
    """Scrapy logs an exception in a component, carries on and exits 0. This ends the crawl."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(logging.ERROR)
        self._crawler = crawler
        self._run: Run | None = None
        self.saw_error = False

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == logger.name:
            return
        self.saw_error = True
        error = record.exc_info[1] if record.exc_info else None
        if isinstance(error, OSError | sqlite3.OperationalError | FtpcrawlError):
            cause = f"A file could not be written: {error}."
            record.msg = error if isinstance(error, FtpcrawlError) else cause
            record.args, record.exc_info = (), None
        if self._run:
            self._run.abort(record.getMessage(), quietly=True)

    def begin(self) -> None:
        self._run = run_of(self._crawler)
        if self.saw_error:
            self._run.abort("A component failed to start.", quietly=True)
