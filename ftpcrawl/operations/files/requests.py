"""What the fsspec file system asks of the process that reads files for it."""

from typing import NamedTuple

from ftpcrawl.model.entries import Version


class OpenFile(NamedTuple):
    """Its answer is the file's version."""

    site: str
    path: bytes
    listed_size: int | None


class ReadRange(NamedTuple):
    """Its answer is those bytes of that version."""

    site: str
    path: bytes
    version: Version
    start: int
    stop: int
