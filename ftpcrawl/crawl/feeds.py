"""Feed exports: one row for each entry."""

from collections.abc import Mapping
from typing import Any

from scrapy.exporters import CsvItemExporter
from scrapy.settings import BaseSettings

from ftpcrawl.crawl.messages import ListingsItem
from ftpcrawl.rows import ENTRY_FIELDS, defused


def export_entries(settings: BaseSettings) -> None:
    feeds = settings.getdict("FEEDS")
    defaults = {"item_processor": f"{__name__}.entries_of"}
    feeds = {uri: {**defaults, **options} for uri, options in feeds.items()}
    settings.set("FEEDS", feeds, priority="cmdline")


def entries_of(item: ListingsItem) -> list[dict[str, Any]]:
    return [dict(zip(ENTRY_FIELDS, row, strict=True)) for row in item.rows()]


class SpreadsheetSafeCsvExporter(CsvItemExporter):
    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        return defused(value)
