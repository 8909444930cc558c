"""Whether a file must be fetched, and whether it may take the place of what is there."""

import os
import stat

from ftpcrawl.model.entries import FURTHEST_ZONE_SECONDS, LINK, PRECISION_SECONDS, SECOND
from ftpcrawl.transfer.ledger import Record, Stamp
from ftpcrawl.transfer.wanted import (
    CHANGED,
    FAILED,
    NEW,
    PRESENT,
    REPLACING,
    SKIPPED,
    UNCHANGED,
    Wanted,
    source_of,
)

_FAT_SECONDS = 2  # its times are even


def verdict(
    file: Wanted, there: os.stat_result | None, record: Record | None, *, overwrites: bool
) -> tuple[str, str]:
    """Return the file's state and the reason for it, given what is under its local name."""
    if not there:
        return NEW, ""
    if stat.S_ISDIR(there.st_mode):
        return FAILED, "a folder here has its name"
    stamp = Stamp.of(there) if stat.S_ISREG(there.st_mode) else None
    is_fetched = bool(record and stamp and stamp in (record.stamp, record.replaces))
    is_same_size = bool(stamp) and file.size in (None, there.st_size)
    if record and is_fetched and record.source == file.source:
        is_same = is_same_size and record.mtime is not None and record.mtime == file.mtime
        return UNCHANGED if is_same else CHANGED, ""
    is_exact = file.precision == SECOND and file.mtime is not None and file.size is not None
    looks_same = (
        is_same_size and is_exact and abs(there.st_mtime - (file.mtime or 0)) < _FAT_SECONDS
    )
    if record and is_fetched:
        what = "a file from another URL"
        looks_same &= record.source.endswith(source_of("", file.path))  # on a mirror
    elif record and record.source == file.source and stamp:
        what, looks_same = "a file that was altered here since it was fetched", False
    else:
        what = "a file that `get` did not fetch" if stamp else "a link or a special file"
    if looks_same:
        return PRESENT, ""
    if overwrites:
        return REPLACING, f"it takes the place of {what}"
    return FAILED, f"{what} has its name; move that away, or add --overwrite to replace it"


def after_refusal(file: Wanted, cause: str) -> tuple[str, str]:
    """Return the state, and the reason for it, of a file that the server will not send."""
    # Archives have broken links. One matters if it was asked for, or has worked before.
    if file.type == LINK and file.size is None and file.state == NEW and not file.is_named:
        return SKIPPED, f"it is a link that leads to no file ({cause})"
    return FAILED, cause


def reliable_time(file: Wanted, began: float) -> int | None:
    """Return the file's time, unless a replacement after `began` could have the same one."""
    if file.is_told or file.mtime is None or file.precision is None:
        return file.mtime
    zone = 0 if file.precision == SECOND else FURTHEST_ZONE_SECONDS
    return file.mtime if file.mtime + PRECISION_SECONDS[file.precision] + zone < began else None
