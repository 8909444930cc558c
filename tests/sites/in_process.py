"""The whole product in this process, on a source of the test's own, with a clock that it moves."""

import asyncio
import contextlib
import time
from datetime import datetime

import httpx
import pytest
from scrapy.crawler import AsyncCrawlerRunner
from scrapy.settings import Settings

from ftpcrawl import reactor, worker
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.config.options import Options
from ftpcrawl.crawl import catalog_session
from ftpcrawl.crawl.run import run_of
from ftpcrawl.crawl.spider import FtpSpider
from ftpcrawl.model import clock
from ftpcrawl.search.engine import Engine
from ftpcrawl.sources import opening
from ftpcrawl.web.app import create_app
from ftpcrawl.web.services import Services

_SCRAPY = {"TWISTED_REACTOR_ENABLED": False, "LOG_VERSIONS": [], "EXTENSIONS_BASE": {}}


class Product:
    def __init__(self, catalog, loop):
        self.catalog, self.run = catalog, loop.run_until_complete
        self.open_source = None
        self.seconds_ahead = 0
        self._engine, self.services = Engine(catalog), Services(catalog.options)
        transport = httpx.ASGITransport(create_app(self.services, ""))
        self._visitor = httpx.AsyncClient(transport=transport, base_url="http://localhost")

    def crawl(self, **arguments):
        """Return the exit status."""

        async def crawl():
            settings = Settings()
            settings.setmodule("ftpcrawl.settings", priority="project")
            settings.setdict({**_SCRAPY, "ASYNCIO_EVENT_LOOP": None}, priority="cmdline")
            runner = AsyncCrawlerRunner(settings)
            await runner.crawl(crawler := runner.create_crawler(FtpSpider), retries=0, **arguments)
            assert not run_of(crawler).error
            return run_of(crawler).exit_status

        return self.run(crawl())

    def catch_up(self):
        """Update the index here, or else the website would start a process for that."""
        self._engine.view()
        self.run(self.services.view_cache.changed())

    def visit(self, url, **headers):
        """Return the response, or None if it broke off."""
        with contextlib.suppress(httpx.TransportError, RuntimeError):
            return self.run(self._visitor.get(url, headers=headers, follow_redirects=True))
        return None


@contextlib.contextmanager
def product_with(catalog, environment):
    real_time, loop = time.time, asyncio.new_event_loop()
    with pytest.MonkeyPatch.context() as patch, contextlib.closing(loop):
        for name, value in environment.items():
            patch.setenv(name, value)
        catalog.options = Options.load()
        product = Product(catalog, loop)

        class Moved(datetime):
            @classmethod
            def now(cls, tz=None):
                return datetime.fromtimestamp(time.time(), tz)

        patch.setattr(time, "time", lambda: real_time() + product.seconds_ahead)
        patch.setattr(clock, "datetime", Moved)
        patch.setitem(opening.SOURCES, "ftp", lambda *a, **k: product.open_source(*a, **k))
        patch.setattr(reactor, "run", lambda main: product.run(main()))
        patch.setattr(worker, "call", lambda function, *arguments: function(*arguments))
        patch.setattr(catalog_session, "run_watches", lambda _: None)  # a step of its own
        patch.setattr(Catalog, "create_indexes", lambda _: None)  # they are there, and it is slow
        yield product
