"""Feed exports: one row for each entry."""

from collections.abc import Mapping
from typing import Any

from scrapy.exporters import CsvItemExporter, JsonLinesItemExporter
from scrapy.settings import BaseSettings

from ftpcrawl.crawl.items import ListingsItem
from ftpcrawl.rows import ENTRY_FIELDS, defused, json_lines

_SHAPING_OPTIONS = {"fields", "item_export_kwargs"}


def export_entries(settings: BaseSettings) -> None:
    exporters, feeds = settings.getwithbase("FEED_EXPORTERS"), {}
    for uri, options in settings.getdict("FEEDS").items():
        is_ours = exporters.get(options.get("format")) == f"{__name__}.JsonLinesExporter"
        encoding = options.get("encoding", settings.get("FEED_EXPORT_ENCODING"))
        is_shaped = options.keys() & _SHAPING_OPTIONS or settings.get("FEED_EXPORT_FIELDS")
        is_usual = is_ours and encoding == "utf-8" and not is_shaped
        feeds[uri] = {
            "item_processor": f"{__name__}.{'lines_of' if is_usual else 'entries_of'}",
            **options,
        }
    settings.set("FEEDS", feeds, priority="cmdline")


def lines_of(item: ListingsItem) -> list[str]:
    return json_lines(ENTRY_FIELDS, item.rows())


def entries_of(item: ListingsItem) -> list[dict[str, Any]]:
    return [dict(zip(ENTRY_FIELDS, row, strict=True)) for row in item.rows()]


class SpreadsheetSafeCsvExporter(CsvItemExporter):
    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return defused(value)


class JsonLinesExporter(JsonLinesItemExporter):
    """It also takes finished lines, since Scrapy's way costs more than the crawl of an entry."""

    def export_item(self, item: Any) -> None:
        if isinstance(item, str):
            self.file.write(item.encode())
        else:
            super().export_item(item)
