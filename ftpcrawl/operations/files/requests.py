"""What a front asks of the process that fetches files for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ftpcrawl.model.entries import Version


@dataclass(frozen=True)
class Request:
    """What a `get` is to do, apart from which files it is about."""

    to: Path
    flat: bool = False
    verify: bool = False
    overwrite: bool = False
    dry_run: bool = False
    options: Mapping[str, object] = field(default_factory=dict)  # site options, as they were typed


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
