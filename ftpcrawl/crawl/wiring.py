"""How the spider fits into any Scrapy project. Other spiders are left as they are."""

import contextlib
import importlib.util
from importlib.machinery import PathFinder

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.misc import load_object
from scrapy.utils.python import global_object_name

_DEDUP = "ftpcrawl.crawl.pipelines.DedupPipeline"
_STORE = "ftpcrawl.crawl.pipelines.StorePipeline"
_SHORT_NAMES = {"pipelines.dedup.DedupPipeline": _DEDUP, "pipelines.store.StorePipeline": _STORE}

# The spider would be wrong without these, so nothing outranks them.
_REQUIRED = {
    "SCHEDULER": "ftpcrawl.crawl.scheduler.SiteScheduler",
    # The stock handlers and middlewares are for HTTP, and slow to import.
    "DOWNLOAD_HANDLERS_BASE": {"ftpcrawl": "ftpcrawl.crawl.scheduler.DirectoryHandler"},
    "DOWNLOAD_HANDLERS": {},
    "DOWNLOADER_MIDDLEWARES_BASE": {},
    "DOWNLOADER_MIDDLEWARES": {},
    "SPIDER_MIDDLEWARES_BASE": {},
    "SPIDER_MIDDLEWARES": {},
    # One item at a time keeps a directory ahead of its children, and holds the spider back while
    # the database is behind.
    "CONCURRENT_ITEMS": 1,
}
_USUAL = {
    # As the base, so that a user's ITEM_PIPELINES adds to them.
    "ITEM_PIPELINES_BASE": {
        _DEDUP: 100,
        "ftpcrawl.crawl.relay.Checkpoint": 200,
        _STORE: 200,
    },
    # The scheduler limits each site, and sizes its batches to bound memory.
    "CONCURRENT_REQUESTS": 0,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 64,
    "RESPONSE_MAX_ACTIVE_SIZE": 0,
    "DOWNLOAD_DELAY": 0,
    "AUTOTHROTTLE_ENABLED": False,
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
}
_EXPORTERS = {
    "csv": "ftpcrawl.crawl.feeds.SpreadsheetSafeCsvExporter",
    "xml": "ftpcrawl.crawl.feeds.XmlExporter",
    **dict.fromkeys(["jsonl", "jsonlines", "jl"], "ftpcrawl.crawl.feeds.JsonLinesExporter"),
}


def wire(settings: BaseSettings) -> None:
    settings.setdict(_REQUIRED, max(SETTINGS_PRIORITIES.values()) + 1)
    settings.setdict(_USUAL, "spider")
    settings.set("FEED_EXPORT_ENCODING", "utf-8", "addon")
    settings.set(
        "FEED_EXPORTERS_BASE", settings.getdict("FEED_EXPORTERS_BASE") | _EXPORTERS, "addon"
    )
    # At DEBUG it logs every document.
    settings.set("LOG_LEVELS", {"pymongo": "WARNING", **settings.getdict("LOG_LEVELS")}, "cmdline")


class Addon:
    """Adds the spider `ftp` to a Scrapy project. The spider brings its own pipelines."""

    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        settings.add_to_list("SPIDER_MODULES", "ftpcrawl.crawl.spider")

    def update_settings(self, settings: BaseSettings) -> None:
        """Scrapy loads every name in ITEM_PIPELINES, for the project's other spiders too."""
        resolve_short_names(settings)


def resolve_short_names(settings: BaseSettings) -> None:
    """Make the documented names of our pipelines work, whoever has the module `pipelines`."""
    pipelines = settings["ITEM_PIPELINES"]
    for short in _SHORT_NAMES.keys() & set(pipelines):
        order = pipelines.pop(short)
        pipelines[_full_name(short)] = order


def _full_name(short: str) -> str:
    """The user's package may have a class of that very name, which is then the one meant."""
    package = importlib.util.find_spec("pipelines")
    folders = package.submodule_search_locations if package else None
    if folders and PathFinder.find_spec(short.rpartition(".")[0], folders):
        with contextlib.suppress(NameError):
            return global_object_name(load_object(short))
    return _SHORT_NAMES[short]
