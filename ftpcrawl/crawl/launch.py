"""Run the spider to its end, for `scrapy crawl` and for `ftpcrawl` alike."""

import logging
import sqlite3
from collections.abc import Mapping
from typing import Any, Self

from scrapy import signals
from scrapy.crawler import AsyncCrawlerProcess, Crawler, CrawlerProcessBase
from scrapy.settings import Settings

from ftpcrawl.crawl.files import FetchError
from ftpcrawl.crawl.run import Run, find_run, run_of
from ftpcrawl.crawl.spider import FtpSpider
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.rows import Row
from ftpcrawl.tuning import prepare_for_crawling
from ftpcrawl.walk import report
from ftpcrawl.walk.site_walk import SiteWalk

logger = logging.getLogger("ftpcrawl")


class Launch:
    def __init__(self, process: CrawlerProcessBase, crawler: Crawler) -> None:
        self._process, self._crawler = process, crawler

    @classmethod
    def quiet(cls, overrides: Mapping[str, Any]) -> Self:
        """Return one that logs nothing of Scrapy's own, and has none of its extensions."""
        settings = Settings()
        settings.setmodule("ftpcrawl.settings", priority="project")
        quiet = {"LOG_INSTALL_ROOT_HANDLER": False, "LOG_VERSIONS": [], "EXTENSIONS_BASE": {}}
        settings.setdict({**quiet, "SPIDER_MODULES": [], **overrides}, priority="cmdline")
        process = AsyncCrawlerProcess(settings)
        logging.getLogger("scrapy").setLevel(logging.WARNING)
        return cls(process, process.create_crawler(FtpSpider))

    @property
    def walks(self) -> list[SiteWalk]:
        return run.walks if (run := find_run(self._crawler)) else []

    @property
    def error(self) -> str | None:
        return run_of(self._crawler).error

    @property
    def undelivered(self) -> str | None:
        return run_of(self._crawler).undelivered

    def run(self, arguments: Mapping[str, Any], *handlers: logging.Handler) -> int:
        """Return the exit status, or raise FtpcrawlError if the crawl could not begin."""
        prepare_for_crawling()
        process, crawler = self._process, self._crawler
        supervisor = _Supervisor(crawler)
        for handler in (supervisor, *handlers):  # the supervisor first: it rewords some messages
            logging.root.addHandler(handler)
        crawler.signals.connect(supervisor.begin, signals.engine_started)
        crawling: Any = process.crawl(crawler, **arguments)
        process.start()
        if crawling.done() and not crawling.cancelled() and (error := crawling.exception()):
            raise error
        run = run_of(crawler)
        if run.was_interrupted and not (run.error or run.has_enough):
            logger.error("The crawl was interrupted.")
        logger.info("Listed %s.", report.sentence(run.counts))
        return run.exit_status or int(supervisor.saw_error)

    def summary_rows(self) -> list[Row]:
        run = run_of(self._crawler)
        return [report.summary_row(walk, is_live=walk in run.live) for walk in run.walks]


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
        is_of_one_file = isinstance(error, FetchError) or record.name.startswith("scrapy.pipelines")
        if self._run and not is_of_one_file:
            self._run.abort(record.getMessage(), quietly=True)

    def begin(self) -> None:
        self._run = run_of(self._crawler)
        if self.saw_error:
            self._run.abort("A component failed to start.", quietly=True)
