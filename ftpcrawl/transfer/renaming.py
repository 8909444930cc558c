"""Rename the files that an earlier `get` saved under another reading of their names."""

import contextlib
import os
import posixpath

from ftpcrawl.transfer.destination import Destination
from ftpcrawl.transfer.ledger import Ledger, Stamp
from ftpcrawl.transfer.wanted import WantedFiles, split_source


def follow_readings(wanted: WantedFiles, destination: Destination, ledger: Ledger) -> None:
    """Move each to its wanted name, if that is free. A dry run judges it where it is."""
    for source, old in ledger.copies_not_in_ascii():
        file = wanted.at(*split_source(source))
        if not file or file.line or not _is_other_reading(old, file.local, file.path):
            continue
        record = ledger.record(old)
        with contextlib.suppress(OSError):  # then it is fetched again
            there = destination.status(old)
            is_untouched = record and there and Stamp.of(there) == record.stamp
            if not (record and is_untouched) or destination.status(file.local):
                continue
            if ledger.is_read_only:
                file.local = old
                wanted.save([file])
                continue
            ledger.put(file.local, record)  # first, so that a kill leaves it known at either name
            _move(destination, old, file.local)
            ledger.drop(old)
            destination.remove_empty_folders(old)


def _is_other_reading(old: bytes, new: bytes, path: bytes) -> bool:
    """True if two local paths differ just in names that are not ASCII in the server's path."""
    if old == new or old.count(b"/") != new.count(b"/"):
        return False
    on_server = [b""] * old.count(b"/") + path.split(b"/")
    names = zip(old.split(b"/")[::-1], new.split(b"/")[::-1], on_server[::-1], strict=False)
    return all(one == other or not raw.isascii() for one, other, raw in names)


def _move(destination: Destination, old: bytes, new: bytes) -> None:
    os.close(destination.open_folder(posixpath.dirname(new), is_made=True))
    with destination.folder_of(old) as source, destination.folder_of(new) as target:
        names = posixpath.basename(old), posixpath.basename(new)
        os.rename(*names, src_dir_fd=source, dst_dir_fd=target)
