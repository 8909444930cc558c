"""Drop the entries that repeat a name.

A directory reaches the pipelines once in a crawl, so a repeat can only be a name that the server
listed twice. Between crawls, an entry's fingerprint is the unique `_id` of its document.
"""

from typing import Any, Self

from itemadapter import ItemAdapter
from scrapy.crawler import Crawler
from scrapy.statscollectors import StatsCollector

from ftpcrawl.listing.directory import Listing


class DedupPipeline:
    def __init__(self, stats: StatsCollector) -> None:
        self._stats = stats

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler.stats)

    def process_item(self, item: Any) -> Any:
        listings: list[Listing] = ItemAdapter(item)["listings"]
        for listing in listings:
            entries = listing.entries
            unique = {entry[0]: entry for entry in entries}
            if len(unique) < len(entries):
                self._stats.inc_value("dedup/repeated_entries", len(entries) - len(unique))
                listing.entries = list(unique.values())
        return item
