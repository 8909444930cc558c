"""What a `get` is asked to do, apart from which files it is about."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Request:
    to: Path
    flat: bool = False
    verify: bool = False
    overwrite: bool = False
    dry_run: bool = False
    options: Mapping[str, object] = field(default_factory=dict)  # site options, as they were typed
