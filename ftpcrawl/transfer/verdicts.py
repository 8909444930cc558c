"""Whether a file must be fetched, and whether it may take the place of what is there."""

import os
import stat
from typing import NamedTuple

from ftpcrawl.model.entries import FURTHEST_ZONE_SECONDS, LINK, PRECISION_SECONDS, SECOND
from ftpcrawl.model.names import shown
from ftpcrawl.rows import iso_time
from ftpcrawl.transfer.ledger import Record
from ftpcrawl.transfer.wanted import (
    CHANGED,
    FAILED,
    NEW,
    OBSTRUCTED,
    PRESENT,
    REPLACING,
    SKIPPED,
    UNCHANGED,
    Wanted,
    source_of,
)

_FAT_SECONDS = 2  # its times are even


class Found(NamedTuple):
    """What is under a local name, and what the ledger has on that name."""

    there: os.stat_result | None
    record: Record | None
    error: OSError | None = None  # why there is no telling

    @property
    def is_fetched(self) -> bool:
        """True if it is just what `get` put there."""
        there, record, _ = self
        return bool(there and record and not record.is_present and record.is_of(there))


def verdict(file: Wanted, found: Found, real: bytes | None, *, overwrites: bool) -> tuple[str, str]:
    """Return the file's state and the reason for it. `real` is its path, if links lead to it."""
    there, record, _ = found
    if not there:
        return NEW, ""
    is_plain, is_fetched = stat.S_ISREG(there.st_mode), found.is_fetched
    if record and is_fetched and record.source == file.source:
        is_same_size = file.size in (None, there.st_size, record.told_size)
        is_same_time = record.mtime is not None and record.mtime == file.mtime
        # Two releases that one link has led to may have files of one size and time.
        is_same_place = record.real is None or record.real == (real or b"")
        is_same = is_plain and is_same_size and is_same_time and is_same_place
        return UNCHANGED if is_same and not file.is_pinned else CHANGED, ""
    looks_same = (
        is_plain
        and not file.is_pinned
        and file.precision == SECOND
        and file.size == there.st_size
        and file.mtime is not None
        and abs(there.st_mtime - file.mtime) < _FAT_SECONDS
    )
    if record and is_fetched:
        looks_same &= record.source.endswith(source_of("", file.path))  # on a mirror
    elif _was_altered(file, found):
        looks_same = False
    return (PRESENT, "") if looks_same else over_another(file, found, overwrites=overwrites)


def over_another(file: Wanted, found: Found, *, overwrites: bool) -> tuple[str, str]:
    """Return the verdict on a file or link whose name something else has here."""
    assert found.there
    if stat.S_ISDIR(found.there.st_mode):
        return OBSTRUCTED, "a folder here has its name"
    if found.is_fetched:
        what = "a file from another URL"
    elif _was_altered(file, found):
        what = "a file that was altered here since it was fetched"
    elif stat.S_ISREG(found.there.st_mode):
        what = "a file that `get` did not fetch"
    else:
        what = "a link or a special file"
    if overwrites:
        return REPLACING, f"it takes the place of {what}"
    return FAILED, f"{what} has its name; move that away, or add --overwrite to replace it"


def _was_altered(file: Wanted, found: Found) -> bool:
    there, record, _ = found
    was_fetched = bool(record and record.source == file.source and not record.is_present)
    return was_fetched and bool(there and stat.S_ISREG(there.st_mode))


def may_be_pinned(file: Wanted, found: Found) -> bool:
    """True unless what is there is known not to have the bytes that a manifest asks for."""
    there, record, _ = found
    if not (there and stat.S_ISREG(there.st_mode) and there.st_size == file.size):
        return False
    return not (record and record.is_of(there)) or record.sha256 in (None, file.pinned)


def what_it_replaces(old: Record, sha256: str, real: bytes | None) -> str:
    """Return the reason on the row of a file of which an earlier version was here."""
    if old.link or old.sha256 == sha256:
        return ""
    earlier = f"the version of {iso_time(old.mtime)}" if old.mtime else "an earlier version"
    if old.real and old.real != real:
        earlier += f", from {shown(old.real)}"
    return f"it replaces {earlier}" + (f", whose SHA-256 was {old.sha256}" if old.sha256 else "")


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
