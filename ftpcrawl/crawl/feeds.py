"""Feed exports: one row for each entry."""

from collections.abc import Mapping, Sequence
from typing import Any

from scrapy.exporters import CsvItemExporter, JsonLinesItemExporter, XmlItemExporter
from scrapy.settings import BaseSettings

from ftpcrawl.model.names import printable
from ftpcrawl.rows import ENTRY_FIELDS, defused, json_lines
from ftpcrawl.walk.items import ListingsItem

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


def lines_of(item: object) -> Sequence[object]:
    return json_lines(ENTRY_FIELDS, item.rows()) if isinstance(item, ListingsItem) else [item]


def entries_of(item: object) -> Sequence[object]:
    if not isinstance(item, ListingsItem):
        return [item]
    return [dict(zip(ENTRY_FIELDS, row, strict=True)) for row in item.rows()]


class SpreadsheetSafeCsvExporter(CsvItemExporter):
    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return defused(value)


class XmlExporter(XmlItemExporter):
    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        """XML cannot hold most control characters, even as references."""
        return "" if value is None else printable(value) if isinstance(value, str) else value


class JsonLinesExporter(JsonLinesItemExporter):
    """It also takes finished lines, since Scrapy's way costs more than the crawl of an entry."""

    def export_item(self, item: Any) -> None:
        if isinstance(item, str):
            self.file.write(item.encode())
        else:
            super().export_item(item)
