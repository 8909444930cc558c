"""Tell Scrapy what a crawl has done: its statistics, and whether it failed."""

from collections import Counter

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from twisted.python.failure import Failure

from ftpcrawl.crawl.relay import Verdict, current_verdict
from ftpcrawl.crawl.run import Run
from ftpcrawl.model.entries import DIR, FILE, LINK
from ftpcrawl.model.listings import COMPLETE
from ftpcrawl.walk import report
from ftpcrawl.walk.items import ListingsItem
from ftpcrawl.walk.tally import BYTES, RETRIES

_NAMES = {
    FILE: "ftp/files",
    DIR: "ftp/directories",
    LINK: "ftp/links",
    BYTES: "ftp/bytes",
    RETRIES: "ftp/retries",
    **{status: f"ftp/status/{status}" for status in (COMPLETE, *report.TROUBLES)},
}


class Stats:
    def __init__(self, crawler: Crawler, run: Run) -> None:
        self._crawler, self._run = crawler, run
        self._counted: dict[int, Counter[str]] = {}
        connect = crawler.signals.connect
        connect(self._on_scraped, signals.item_scraped)
        connect(self._on_dropped, signals.item_dropped)
        connect(self._on_idle, signals.spider_idle)
        for signal in (signals.item_error, signals.spider_error):
            connect(self._on_error, signal)

    def record(self, batch: ListingsItem) -> None:
        tally, counted = batch.walk.tally.counts, self._counted.get(id(batch.walk), Counter())
        report.record(batch)
        for key, name in _NAMES.items():
            self._crawler.stats.inc_value(name, tally[key] - counted[key])
        self._counted[id(batch.walk)] = tally.copy()

    def _on_scraped(self, item: object) -> None:
        if isinstance(item, ListingsItem):
            self.record(item)
            rows = sum(len(listing.matching()) for listing in item.listings)
            self._crawler.stats.inc_value("item_scraped_count", rows - 1)  # Scrapy counts the batch

    def _on_dropped(self) -> None:
        current_verdict.get(Verdict()).is_dropped = True

    def _on_error(self, failure: Failure) -> None:
        """Scrapy has logged it, and would carry on."""
        self._run.abort(f"A component failed: {failure.value!r}.", quietly=True)

    def _on_idle(self) -> None:
        if self._run.exit_status:
            raise CloseSpider("incomplete", error=True)
