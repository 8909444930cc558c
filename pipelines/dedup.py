"""Drop the entries that repeat a name.

A directory reaches the pipelines once in a crawl, so a repeat can only be a name that the server
listed twice. Between crawls, an entry's fingerprint is the unique `_id` of its document.
"""

from typing import Self

from scrapy.crawler import Crawler
from scrapy.statscollectors import StatsCollector

from ftpcrawl.crawl.run import run_of
from ftpcrawl.walk.items import ListingsItem


class DedupPipeline:
    def __init__(self, stats: StatsCollector) -> None:
        self._stats = stats

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        pipeline = cls(crawler.stats)
        run_of(crawler).stages.append(pipeline.process_item)
        return pipeline

    async def process_item(self, item: object) -> object:
        """Single entries come from batches that have been through here."""
        if isinstance(item, ListingsItem) and (repeats := item.drop_repeats()):
            self._stats.inc_value("dedup/repeated_entries", repeats)
        return item
