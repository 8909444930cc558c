"""What a `get` is to do, apart from which files it is about."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ftpcrawl.errors import UsageError

_RATE = re.compile(r"(?i)(\d{1,15}(?:\.\d{1,9})?) ?([kmg]?)(?:i?b)?(?:/s)?")
_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}


@dataclass(frozen=True)
class Request:
    """Making one that contradicts itself raises UsageError."""

    to: Path
    flat: bool = False
    # None uses published checksums. True also asks the server, and rereads what is in place.
    verify: bool | None = None
    overwrite: bool = False
    dry_run: bool = False
    options: Mapping[str, object] = field(default_factory=dict)  # site options, as they were typed
    strict: bool = False  # whatever is unchecked, skipped or in doubt fails the run
    prune: bool = False
    confirm: bool = False  # a large removal need not wait
    backup_dir: Path | None = None
    manifest: Path | None = None  # to write
    limit_rate: str | int | None = None
    output: Path | None = None  # the name for the one file, relative to `to`

    def __post_init__(self) -> None:
        _ = self.bytes_per_second
        if self.confirm and not self.prune:
            raise UsageError("--confirm goes with --prune.")
        if self.strict and self.verify is False:
            raise UsageError("--strict needs the checks that --no-verify leaves out.")
        if self.output and (self.output.name in ("", "..") or self._output_path.is_dir()):
            raise UsageError(
                f"--output takes a file's name; for a folder, give --to {self.output}."
            )
        if self.output and self.prune:
            raise UsageError("--prune is for a mirror, and --output for one file.")
        if (
            self.backup_dir
            and self.backup_dir.expanduser().resolve() == self.folder.expanduser().resolve()
        ):
            raise UsageError("--backup-dir must be another folder than the one that files go to.")

    @property
    def folder(self) -> Path:
        """The folder that the files go to."""
        return self._output_path.parent if self.output else self.to

    @property
    def bytes_per_second(self) -> int | None:
        """The limit on the rate. As for curl, K is 1,024."""
        if self.limit_rate is None:
            return None
        found = _RATE.fullmatch(str(self.limit_rate).strip())
        if not found:
            raise UsageError(f"--limit-rate must be like 500K or 2M, not {self.limit_rate!r}.")
        return round(float(found[1]) * _UNITS[found[2].lower()]) or None

    @property
    def _output_path(self) -> Path:
        return self.to / (self.output or Path()).expanduser()
