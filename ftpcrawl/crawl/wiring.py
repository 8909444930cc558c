"""The Scrapy settings that the spider needs in any project. Other spiders are left as they are."""

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

# The spider would be wrong without these, so nothing outranks them.
_REQUIRED = {
    "SCHEDULER": "ftpcrawl.crawl.scheduler.SiteScheduler",
    # The stock handlers and middlewares are for HTTP, and slow to import.
    "DOWNLOAD_HANDLERS_BASE": {"ftpcrawl": "ftpcrawl.crawl.downloading.DirectoryHandler"},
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
        "pipelines.dedup.DedupPipeline": 100,
        "ftpcrawl.crawl.relay.Checkpoint": 200,
        "pipelines.store.StorePipeline": 200,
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
