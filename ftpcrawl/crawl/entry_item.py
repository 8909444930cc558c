"""The item that a user's pipelines, extensions and feeds get."""

from dataclasses import dataclass

from ftpcrawl.row_types import fsspec_url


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

    @property
    def fsspec_url(self) -> str:
        """The URL with which fsspec opens it, once it is catalogued."""
        return fsspec_url(self.site, self.url)
