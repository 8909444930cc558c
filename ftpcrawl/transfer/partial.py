"""A file on its way: it has a hidden name beside its final one until it is whole."""

import contextlib
import os
import posixpath
import stat
import time
from collections.abc import Collection

from ftpcrawl.model.local_names import partial_name
from ftpcrawl.transfer import verdicts
from ftpcrawl.transfer.backups import Backups
from ftpcrawl.transfer.checking.hashing import Hashes
from ftpcrawl.transfer.destination import Destination, status_in
from ftpcrawl.transfer.ledger import Gaps, Ledger, Record, Stamp
from ftpcrawl.transfer.verdicts import Found
from ftpcrawl.transfer.wanted import (
    CHANGED,
    FAILED,
    FETCHED,
    OBSTRUCTED,
    PRESENT,
    REPLACED,
    REPLACING,
    UNCHANGED,
    Wanted,
)

_FLAGS = os.O_RDWR | os.O_NOFOLLOW


class Partial:
    def __init__(
        self, destination: Destination, ledger: Ledger, file: Wanted, algorithms: Collection[str]
    ) -> None:
        """Take up what an earlier try left of this version of the file, or else begin afresh.

        Its `hashes` take those digests as it is written.
        """
        self._ledger, self._file = ledger, file
        self._name = _hidden_name(ledger, file.local)
        self._began = time.time()
        self._folder = destination.open_folder(posixpath.dirname(file.local), is_made=True)
        try:
            saved = ledger.gaps(file.local, file.source, file.version)
            self.is_resumed = bool(saved and self._holds(saved))
            self.gaps: Gaps = saved if saved and self.is_resumed else [(0, None)]
            if not self.is_resumed:
                self.save(None)
                self._unlink()
            flags = _FLAGS if self.is_resumed else _FLAGS | os.O_CREAT | os.O_EXCL
            self.descriptor = os.open(self._name, flags, 0o666, dir_fd=self._folder)
        except BaseException:
            os.close(self._folder)
            raise
        self.hashes = Hashes(self.descriptor, algorithms)

    def write(self, data: bytes, position: int) -> None:
        done = os.pwrite(self.descriptor, data, position)
        while done < len(data):  # the next try tells why
            done += os.pwrite(self.descriptor, data[done:], position + done)
        self.hashes.add(data, position)

    def save(self, gaps: Gaps | None, *, is_synced: bool = False) -> None:
        """Record what it lacks, so that a later run can resume it. None is all of it."""
        file = self._file
        self._ledger.put_partial(file.local, file.source, file.version, gaps, is_synced=is_synced)

    def place(self, record: Record, backups: Backups, *, overwrites: bool) -> None:
        """Give the whole file its name, unless something else has taken that meanwhile.

        `record` has all that the ledger is to keep of it, but for its stamp and its time.
        """
        file, ledger = self._file, self._ledger
        name = posixpath.basename(file.local)
        there = status_in(self._folder, name)
        found = Found(there, there and ledger.record(file.local))
        state, reason = verdicts.verdict(file, found, record.real, overwrites=overwrites)
        if state in (FAILED, OBSTRUCTED) or (state == PRESENT and file.state != REPLACING):
            file.end(PRESENT if state == PRESENT else FAILED, reason)
            file.sha256 = file.checked = None
            self.discard()
            return
        is_own = state in (CHANGED, UNCHANGED)
        old = found.record if is_own else None
        if old and not file.reason:
            reason = verdicts.what_it_replaces(old, record.sha256 or "", record.real)
        if there and not (old and state == CHANGED and old.sha256 == record.sha256):
            backups.keep(self._folder, file.local)
        if file.mtime is not None:
            os.utime(self.descriptor, (file.mtime, file.mtime))
        stamp = Stamp.of(os.fstat(self.descriptor))
        # Whichever of the two a kill leaves under the name, the next run knows it for its own.
        ledger.put(file.local, Record(file.source, stamp, None, there and Stamp.of(there)))
        os.rename(self._name, name, src_dir_fd=self._folder, dst_dir_fd=self._folder)
        mtime = verdicts.reliable_time(file, self._began)
        ledger.put(file.local, record._replace(stamp=stamp, mtime=mtime))
        ledger.drop_partial(file.local)
        file.size = stamp.size
        file.end(REPLACED if there and not is_own else FETCHED, reason or file.reason)

    def discard(self) -> None:
        self._unlink()
        self._ledger.drop_partial(self._file.local)

    def close(self) -> None:
        self.hashes.close()
        os.close(self._folder)
        os.close(self.descriptor)

    def _holds(self, gaps: Gaps) -> bool:
        status = status_in(self._folder, self._name)
        # Another link to it could lie outside the destination.
        if not status or not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
            return False
        written = self._file.size or 0
        for start, stop in sorted(gaps, reverse=True):
            written = start if stop in (None, written) else written
        return written <= status.st_size <= (self._file.size or 0)

    def _unlink(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._name, dir_fd=self._folder)


def is_begun(destination: Destination, ledger: Ledger, file: Wanted) -> bool:
    """Return whether an earlier try has left a partial file, of any version."""
    with contextlib.suppress(OSError), destination.folder_of(file.local) as folder:
        return bool(status_in(folder, _hidden_name(ledger, file.local)))
    return False


def missing_bytes(gaps: Gaps | None, size: int | None) -> int:
    """Return how much of a file is still to come, as far as its size is known."""
    if gaps is None:
        return size or 0
    return sum(max((size or 0 if stop is None else stop) - start, 0) for start, stop in gaps)


def remove_useless(destination: Destination, ledger: Ledger) -> None:
    """Delete the partial files that hold nothing to resume, or have long been left."""
    for local in ledger.useless_partials():
        with contextlib.suppress(OSError), destination.folder_of(local) as folder:
            os.unlink(_hidden_name(ledger, local), dir_fd=folder)
        ledger.drop_partial(local)


def _hidden_name(ledger: Ledger, local: bytes) -> bytes:
    """Users with homes of their own may fetch into one folder, and must not share a file."""
    return partial_name(bytes(ledger.path) + local)
