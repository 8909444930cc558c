"""Know a file that `get` fetched into another folder: one above or below, or this before a move.

Such a file is ours if another ledger has it, from the same source, with its size and time.
"""

import contextlib
import heapq
import os
import sqlite3
import stat
from collections.abc import Iterator
from pathlib import Path

from ftpcrawl.transfer import ledger_copies
from ftpcrawl.transfer.destination import Destination
from ftpcrawl.transfer.ledger import Ledger, LedgerRows, Record, Stamp, is_in_use, prepare
from ftpcrawl.transfer.wanted import split_source

_MOST_OPEN = 200  # for one site; the latest


class OtherLedgers:
    def __init__(self, own: Ledger) -> None:
        self._own = own
        self._all: dict[str, list[LedgerRows]] = {}  # by site, once a file has called for them

    def record_of(
        self, local: bytes, source: bytes, there: os.stat_result | None, own: Record | None
    ) -> Record | None:
        """Return our own record of a local name, unless another ledger knows what is there."""
        if not there or stat.S_ISDIR(there.st_mode) or (own and own.is_of(there)):
            return own
        return self._adopt(local, source, Stamp.of(there)) or own

    def _adopt(self, local: bytes, source: bytes, stamp: Stamp) -> Record | None:
        """Copy the record of this very file into our own ledger and return it, if there is one."""
        site = split_source(source)[0]
        if site not in self._all:
            self._all[site] = self._open(site, since=0)
        for ledger in self._all[site]:
            with contextlib.suppress(sqlite3.Error):  # it may be in the middle of a write
                for record in ledger.copies_of(source).values():
                    if record.stamp == stamp and not record.is_present:
                        self._own.put(local, record := record._replace(missing_since=None))
                        return record
        return None

    def paths_below(self, site: str, folder: bytes) -> Iterator[bytes]:
        """Yield in order what those ledgers have fetched that may know of files which ours lacks.

        Unless a file here was unknown, they are only those that were written since ours was.
        """
        ledgers = self._all.get(site)
        if ledgers is None:
            ledgers = self._open(site, self._own.last_used) if self._own.last_used else []
        return heapq.merge(*(_paths_in(ledger, site, folder) for ledger in ledgers))

    def moved_into(self, destination: Destination) -> Iterator[Record]:
        """Yield the records of the files that lie here as they once did in another folder."""
        tops = set(os.listdir(bytes(destination.path))) if destination.path.is_dir() else ()
        for ledger in self._open(None, since=0) if tops else ():
            with contextlib.suppress(sqlite3.Error):
                for local, record in ledger.each():
                    there = local.partition(b"/")[0] in tops and destination.status(local)
                    if there and record.is_of(there):
                        yield record

    def _open(self, site: str | None, since: float) -> list[LedgerRows]:
        home, ledgers = self._own.path.parents[1], list[LedgerRows]()
        paths = (home / name for name in ledger_copies.names_in(home))
        written = {path: _written(path) for path in paths if path != self._own.path}
        for path in sorted(written, key=written.__getitem__, reverse=True):
            if written[path] < since or len(ledgers) == _MOST_OPEN:
                break
            with contextlib.suppress(sqlite3.Error, OSError):
                ledger = LedgerRows(_read_only(path))
                if not site or next(ledger.paths_below(site, b"/"), None):
                    ledgers.append(ledger)
        return ledgers


def _paths_in(ledger: LedgerRows, site: str, folder: bytes) -> Iterator[bytes]:
    with contextlib.suppress(sqlite3.Error):
        yield from ledger.paths_below(site, folder)


def _written(ledger: Path) -> float:
    with contextlib.suppress(FileNotFoundError):
        return ledger.stat().st_mtime
    return 0


def _read_only(ledger: Path) -> sqlite3.Connection:
    """Open it with no lock, so that neither `get` waits for the other. Its log goes unread."""
    if os.path.exists(f"{ledger}-wal") and not is_in_use(ledger):  # as a kill leaves it
        with contextlib.closing(sqlite3.connect(ledger)) as database:
            prepare(database)
    return sqlite3.connect(f"{ledger.as_uri()}?immutable=1", uri=True)
