"""How the spider fits into any Scrapy project. Other spiders are left as they are."""

import contextlib
import importlib.util
import logging
import math
from collections.abc import Callable
from importlib.machinery import PathFinder
from typing import Any

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings
from scrapy.utils.misc import load_object
from scrapy.utils.python import global_object_name

from ftpcrawl.errors import UsageError

logger = logging.getLogger("ftpcrawl")

_OF_A_PROJECT, _ABOVE_ALL = SETTINGS_PRIORITIES["project"], max(SETTINGS_PRIORITIES.values()) + 1
_DEDUP = "ftpcrawl.crawl.pipelines.DedupPipeline"
_STORE = "ftpcrawl.crawl.pipelines.StorePipeline"
_SHORT_NAMES = {"pipelines.dedup.DedupPipeline": _DEDUP, "pipelines.store.StorePipeline": _STORE}

# The spider would be wrong without these, so nothing outranks them.
_REQUIRED = {
    "SCHEDULER": "ftpcrawl.crawl.scheduler.SiteScheduler",
    # The stock handlers and middlewares are for HTTP, and slow to import.
    "DOWNLOAD_HANDLERS_BASE": {"ftpcrawl": "ftpcrawl.crawl.scheduler.DirectoryHandler"},
    "DOWNLOAD_HANDLERS": {},
    "DOWNLOAD_HANDLERS_BY_NAME": {},
    "DOWNLOADER_MIDDLEWARES_BASE": {"ftpcrawl.crawl.files.FileMiddleware": 500},
    "DOWNLOADER_MIDDLEWARES": {},
    "SPIDER_MIDDLEWARES_BASE": {"ftpcrawl.crawl.scheduler.Backpressure": 500},
    "SPIDER_MIDDLEWARES": {},
    # As the base, so that a user's ITEM_PIPELINES adds to them.
    "ITEM_PIPELINES_BASE": {_DEDUP: 100, "ftpcrawl.crawl.relay.Checkpoint": 200, _STORE: 200},
    # One item at a time keeps a directory ahead of its children, and holds the spider back while
    # the database is behind.
    "CONCURRENT_ITEMS": 1,
    # The scheduler limits each site and bounds memory, and each site keeps its own pace.
    "CONCURRENT_REQUESTS": 0,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 64,
    "CONCURRENT_REQUESTS_PER_IP": 0,
    "RESPONSE_MAX_ACTIVE_SIZE": 0,
    "DOWNLOAD_DELAY": 0,
    "DOWNLOAD_SLOTS": {},
    "AUTOTHROTTLE_ENABLED": False,
}
# These yield to the project's.
_USUAL = {
    "FEED_EXPORT_ENCODING": "utf-8",
    "MEDIA_CACHE_SIZE": 1_000,  # or else FilesPipeline remembers every file
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
}
# The beginnings of the names of Scrapy's settings that only the replaced components would read.
_UNUSED = (
    "AUTOTHROTTLE_",
    "COMPRESSION_",
    "CONCURRENT_",
    "CONNECTION_",
    "COOKIES_",
    "CRAWLSPIDER_",
    "DEFAULT_REQUEST_HEADERS",
    "DEPTH_",
    "DOWNLOADER_",
    "DOWNLOAD_",
    "DUPEFILTER_",
    "FTP_",
    "HTTP",
    "JOBDIR_",
    "JSONVALIDATION_",
    "METAREFRESH_",
    "RANDOMIZE_",
    "REDIRECT_",
    "REFERER_",
    "REFERRER_",
    "RESPONSE_",
    "RETRY_",
    "ROBOTSTXT_",
    "SCHEDULER",
    "SCRAPER_",
    "SPIDER_MIDDLEWARES",
    "STICKY_",
    "URLLENGTH_",
    "USER_AGENT",
)
_HONOURED = {"DEPTH_LIMIT", "DOWNLOAD_DELAY", "DOWNLOAD_MAXSIZE"}
_PASSWORDS = ("FTP_PASSWORD", "HTTPAUTH_PASS")
_DEEPEST = 1_000  # that the option `depth` takes
_EXPORTERS = {
    "csv": "ftpcrawl.crawl.feeds.SpreadsheetSafeCsvExporter",
    "xml": "ftpcrawl.crawl.feeds.XmlExporter",
    **dict.fromkeys(["jsonl", "jsonlines", "jl"], "ftpcrawl.crawl.feeds.JsonLinesExporter"),
}


class _Secret(str):
    """Scrapy logs the `repr` of each setting that was changed."""

    def __repr__(self) -> str:
        return "'***'"


def fallbacks_of(settings: BaseSettings) -> dict[str, float]:
    """Return the site options that Scrapy's own settings stand for. Call it before `wire`."""
    depth = _number(settings, "DEPTH_LIMIT", int)
    options = {"depth": min(depth, _DEEPEST), "delay": _number(settings, "DOWNLOAD_DELAY", float)}
    return {name: value for name, value in options.items() if value}


def _number(settings: BaseSettings, name: str, kind: Callable[[Any], float]) -> float:
    with contextlib.suppress(TypeError, ValueError):
        if 0 <= (number := kind(settings.get(name) or 0)) < math.inf:
            return number
    raise UsageError(f"{name} must be a number, 0 or more, not {settings[name]!r}.")


def wire(settings: BaseSettings) -> None:
    """Put the spider's components in, and name the project's settings that then do nothing."""
    if unused := _unused(settings):
        logger.warning("These settings do nothing in an FTP crawl: %s.", ", ".join(unused))
    for name in _PASSWORDS:
        if settings.getpriority(name) and settings[name]:
            settings.set(name, _Secret(settings[name]), _ABOVE_ALL)
    settings.setdict(_REQUIRED, _ABOVE_ALL)
    settings.setdict(_USUAL, "addon")
    resolve_short_names(settings)
    settings.set(
        "FEED_EXPORTERS_BASE", settings.getdict("FEED_EXPORTERS_BASE") | _EXPORTERS, "addon"
    )
    # At DEBUG it logs every document.
    settings.set("LOG_LEVELS", {"pymongo": "WARNING", **settings.getdict("LOG_LEVELS")}, "cmdline")


def _unused(settings: BaseSettings) -> list[str]:
    names = {*_REQUIRED, *dir(default_settings)} - _HONOURED
    if any(str(settings.get(each)).startswith("ftp:") for each in ("FILES_STORE", "IMAGES_STORE")):
        names -= {"FTP_USER", "FTP_PASSWORD"}  # they log in to the store
    return sorted(
        name
        for name in names
        if name.startswith(_UNUSED) and (settings.getpriority(name) or 0) >= _OF_A_PROJECT
    )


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
