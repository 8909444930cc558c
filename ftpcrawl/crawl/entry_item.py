"""The item that a user's pipelines, extensions and feeds get."""

from dataclasses import dataclass


@dataclass
class EntryItem:
    """It has the fields of an entry's row."""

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
