"""An FTP search engine. docs/python.md and docs/scrapy.md describe these names."""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ftpcrawl.api.catalog import Catalog
    from ftpcrawl.api.walk import walk
    from ftpcrawl.crawl.files import FetchError
    from ftpcrawl.crawl.relay import EntryItem
    from ftpcrawl.crawl.spider import FtpSpider
    from ftpcrawl.crawl.wiring import Addon
    from ftpcrawl.errors import FtpcrawlError, IncompleteError, UsageError
    from ftpcrawl.row_types import EntryRow, FoundRow

__version__ = "0.8.0"
__all__ = [
    "Addon",
    "Catalog",
    "EntryItem",
    "EntryRow",
    "FetchError",
    "FoundRow",
    "FtpSpider",
    "FtpcrawlError",
    "IncompleteError",
    "UsageError",
    "walk",
]
# Each is imported when it is first used, since a search should not wait for Scrapy.
_MODULES = {
    "Addon": "ftpcrawl.crawl.wiring",
    "Catalog": "ftpcrawl.api.catalog",
    "EntryItem": "ftpcrawl.crawl.relay",
    "EntryRow": "ftpcrawl.row_types",
    "FetchError": "ftpcrawl.crawl.files",
    "FoundRow": "ftpcrawl.row_types",
    "FtpSpider": "ftpcrawl.crawl.spider",
    "walk": "ftpcrawl.api.walk",
    **dict.fromkeys(["FtpcrawlError", "IncompleteError", "UsageError"], "ftpcrawl.errors"),
}


class _Package(ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        """Keep `walk` the function, which an import of the subpackage `walk` would replace."""
        if not (name == "walk" and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'ftpcrawl' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULES[name]), name)
