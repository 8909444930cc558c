"""What a front asks of the process that fetches files for it."""

from typing import NamedTuple

from ftpcrawl.model.entries import Version
from ftpcrawl.transfer.request import Request

__all__ = ["OpenFile", "ReadRange", "Request"]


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
