"""Show each entry to a user's components as an item, and store only what they let through.

Batches are far cheaper than items, so they are used wherever no such component is listening.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextvars import ContextVar
from dataclasses import dataclass, fields, make_dataclass

from pydispatch import dispatcher
from scrapy import signals
from scrapy.crawler import Crawler

from ftpcrawl.crawl.run import Run
from ftpcrawl.model.entries import DIR, FILE, Entry
from ftpcrawl.model.listings import Listing
from ftpcrawl.model.names import shown
from ftpcrawl.model.paths import join, lineage
from ftpcrawl.row_types import fsspec_url
from ftpcrawl.walk.items import ListingsItem

logger = logging.getLogger("ftpcrawl")
_KNOW_BATCHES = (
    "scrapy.extensions.corestats",
    "scrapy.extensions.feedexport",
    "ftpcrawl.crawl.pipelines",
)
_FEED_HOOKS = ("item_classes", "item_filter")


@dataclass
class EntryItem:
    """What a user's pipelines, extensions and feeds get. It has the fields of an entry's row."""

    site: str
    path: str
    name: str
    type: str
    size: int | None
    mtime: str | None
    url: str
    mtime_precision: str | None
    target: str | None
    ext: str
    category: str

    @property
    def fsspec_url(self) -> str:
        """The URL with which fsspec opens it, once it is catalogued."""
        return fsspec_url(self.site, self.url, self.path)


MakeItem = Callable[..., EntryItem]  # from the fields of a row


def item_maker(crawler: Crawler) -> MakeItem:
    """Where a FilesPipeline runs, items also have the two fields that it reads and fills."""
    if not crawler.settings.get("FILES_STORE"):
        return EntryItem
    from scrapy.pipelines.files import FilesPipeline

    if not (pipeline := crawler.get_item_pipeline(FilesPipeline)):
        return EntryItem
    urls, results = pipeline.files_urls_field, pipeline.files_result_field
    if {urls, results} & {each.name for each in fields(EntryItem)}:
        return EntryItem
    with_files = make_dataclass("EntryItem", [(urls, list), (results, list)], bases=(EntryItem,))

    def make(*row: object) -> EntryItem:
        item: EntryItem = with_files(*row, [], [])
        if item.type == FILE and item.size != 0:  # the pipeline takes an empty one for an error
            getattr(item, urls).append(item.url)
        return item

    return make


@dataclass
class Verdict:
    """What has become of an entry that is in the pipelines."""

    is_dropped: bool = False
    has_reached_store: bool = False


# Scrapy's task for an item inherits it, so it is right whatever a pipeline turns the item into.
current_verdict: ContextVar[Verdict] = ContextVar("verdict")


class Checkpoint:
    """The pipeline that an entry must get as far as to be kept, whether or not it is stored."""

    def process_item(self, item: object) -> object:
        current_verdict.get(Verdict()).has_reached_store = True
        return item


def relay_is_needed(crawler: Crawler, run: Run) -> bool:
    """Return whether anything but the product's own components would see the spider's items."""
    pipelines = crawler.settings.getwithbase("ITEM_PIPELINES").values()
    receivers = dispatcher.liveReceivers(dispatcher.getAllReceivers(crawler, signals.item_scraped))
    return (
        sum(order is not None for order in pipelines) > len(run.stages) + 1  # the Checkpoint
        or any(getattr(each, "__module__", None) not in _KNOW_BATCHES for each in receivers)
        or any(
            feed.keys() & _FEED_HOOKS or not str(feed["item_processor"]).startswith("ftpcrawl.")
            for feed in crawler.settings.getdict("FEEDS").values()
        )
    )


class Relay:
    """One site's. Its batches must come in order, so hold `turn` while making and passing them."""

    def __init__(self, run: Run, make_item: MakeItem) -> None:
        self._run, self._make_item = run, make_item
        self.turn = asyncio.Lock()
        self.dropped_folders: set[bytes] = set()

    async def items(self, batch: ListingsItem) -> AsyncIterator[EntryItem | None]:
        """Yield the batch's entries, and leave in it what is to be stored."""
        batch.drop_repeats()
        kept: list[Listing] = []
        for listing in batch.listings:
            if self.is_dropped(listing.directory.path):
                continue
            dropped = set()
            for entry, row in zip(listing.matching(), batch.rows_of(listing), strict=True):
                current_verdict.set(verdict := Verdict())
                yield self._make_item(*row)
                yield None  # Scrapy resumes here only when the item has passed the pipelines
                if verdict.is_dropped and not verdict.has_reached_store:
                    dropped.add(entry)
                if self._run.is_stopping:
                    batch.listings = kept
                    return
            self._drop(listing, dropped)
            kept.append(listing)
        batch.listings = kept
        if batch.is_last:
            self._warn_of_folders(batch.walk.id)

    def _warn_of_folders(self, site: str) -> None:
        if self.dropped_folders:
            note = "%s: folders that a pipeline dropped, with all below them: %d, such as %s"
            logger.warning(note, site, len(self.dropped_folders), shown(min(self.dropped_folders)))

    def is_dropped(self, folder: bytes) -> bool:
        return bool(self.dropped_folders) and not self.dropped_folders.isdisjoint(lineage(folder))

    def _drop(self, listing: Listing, dropped: set[Entry]) -> None:
        path = listing.directory.path
        self.dropped_folders |= {join(path, each.name) for each in dropped if each.type == DIR}
        self.dropped_folders |= listing.followed & {join(path, each.name) for each in dropped}
        listing.entries = [entry for entry in listing.entries if entry not in dropped]
        listing.dropped = list(dropped)
