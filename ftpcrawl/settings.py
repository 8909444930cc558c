"""Scrapy's settings. ftpcrawl's own are in options.py."""

from scrapy.settings import default_settings

BOT_NAME = "ftpcrawl"
SPIDER_MODULES = ["spiders"]
COMMANDS_MODULE = "ftpcrawl.crawl.commands"
SCHEDULER = "ftpcrawl.crawl.scheduler.SiteScheduler"
ITEM_PIPELINES = {"pipelines.dedup.DedupPipeline": 100, "pipelines.store.StorePipeline": 200}
FEED_EXPORTERS = {
    "csv": "ftpcrawl.crawl.feeds.SpreadsheetSafeCsvExporter",
    **dict.fromkeys(["jsonl", "jsonlines", "jl"], "ftpcrawl.crawl.feeds.JsonLinesExporter"),
}
FEED_EXPORT_ENCODING = "utf-8"
ASYNCIO_EVENT_LOOP = "uvloop.Loop"
TWISTED_DNS_RESOLVER = "scrapy.resolver.CachingHostnameResolver"  # the default has no IPv6

# The stock handlers and middlewares are for HTTP, and slow to import.
DOWNLOAD_HANDLERS_BASE = {"ftp": "ftpcrawl.crawl.handler.DirectoryHandler"}
DOWNLOADER_MIDDLEWARES_BASE: dict[str, int] = {}
SPIDER_MIDDLEWARES_BASE: dict[str, int] = {}

# Both run code for whoever connects.
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
EXTENSIONS_BASE = {
    path: order
    for path, order in default_settings.EXTENSIONS_BASE.items()
    if not path.endswith(("TelnetConsole", "RemoteControl", "LogStats"))
}

# The scheduler limits each site, and sizes its batches to bound memory.
CONCURRENT_REQUESTS = 0
CONCURRENT_REQUESTS_PER_DOMAIN = 64
RESPONSE_MAX_ACTIVE_SIZE = 0
# One item at a time keeps a directory ahead of its children, and holds the spider back while
# the database is behind.
CONCURRENT_ITEMS = 1
WARN_ON_GENERATOR_RETURN_VALUE = False

LOG_LEVEL = "INFO"
LOG_LEVELS = {"pymongo": "WARNING"}  # at DEBUG it logs every document
