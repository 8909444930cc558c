"""What `get` has put into one folder, or has begun to. It lies in the home, not the folder."""

import fcntl
import json
import logging
import os
import sqlite3
import time
from collections.abc import Iterator
from hashlib import blake2b
from pathlib import Path
from typing import IO, NamedTuple

from ftpcrawl.model.durations import DAY
from ftpcrawl.model.entries import Version
from ftpcrawl.model.local_names import MARK
from ftpcrawl.model.paths import join
from ftpcrawl.processes import boot_id
from ftpcrawl.transfer.wanted import source_of

logger = logging.getLogger("ftpcrawl")
Gaps = list[tuple[int, int | None]]  # the ranges that a file lacks; None is its end
_KEPT_SECONDS = 30 * DAY  # for a partial file that no run takes up


class Stamp(NamedTuple):
    """A local file's size and time, which change if anyone else writes it."""

    size: int
    mtime_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_size, status.st_mtime_ns)


class Record(NamedTuple):
    source: bytes
    stamp: Stamp
    mtime: int | None  # on the server; None if a rerun cannot rely on it
    replaces: Stamp | None = None  # what may still be there, since this was written just before


def ledger_path(home: Path, folder: Path) -> Path:
    return home / "downloads" / blake2b(bytes(folder), digest_size=16).hexdigest()


def locked(ledger: Path, folder: object) -> IO[str]:
    """Wait until no other process has the ledger open. Closing what it returns lets them in."""
    ledger.parent.mkdir(0o700, parents=True, exist_ok=True)
    lock = ledger.with_suffix(".lock").open("w")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        logger.warning("Waiting for another `get` into %s.", folder)
        fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


def prepare(database: sqlite3.Connection) -> None:
    """Make a connection ready to be used as a ledger, which may be new."""
    # With an exclusive lock the log needs no shared memory, which a home on NFS lacks.
    database.executescript(
        """PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;
        PRAGMA synchronous = NORMAL;
        CREATE TABLE IF NOT EXISTS files (
            local PRIMARY KEY, source, size, mtime_ns, mtime, old_size, old_mtime_ns
        ) WITHOUT ROWID;
        CREATE INDEX IF NOT EXISTS by_source ON files (source);
        CREATE TABLE IF NOT EXISTS partials (
            local PRIMARY KEY, source, size, mtime, gaps, boot, saved
        ) WITHOUT ROWID;"""
    )


class Ledger:
    def __init__(self, home: Path, folder: Path, *, is_read_only: bool) -> None:
        """Wait until no other process has this folder's ledger open."""
        self.path = ledger_path(home, folder)
        self.is_read_only, self._lock = is_read_only, None
        if is_stored := not is_read_only or self.path.exists():
            self._lock = locked(self.path, folder)
        self._database = sqlite3.connect(
            self.path if is_stored else "", isolation_level=None, check_same_thread=False
        )
        prepare(self._database)
        # Most runs then need no lookup for each file.
        self._may_have_partials = bool(self._database.execute("SELECT 1 FROM partials").fetchone())

    def record(self, local: bytes) -> Record | None:
        row = self._database.execute("SELECT * FROM files WHERE local = ?", (local,)).fetchone()
        return row and Record(row[1], Stamp(*row[2:4]), row[4], row[6] and Stamp(*row[5:]))

    def copies_of(self, source: bytes) -> dict[bytes, Version]:
        """Return where a server's file has been put, and which version of it."""
        query = "SELECT local, size, mtime FROM files WHERE source = ?"
        return {row[0]: Version(*row[1:]) for row in self._database.execute(query, (source,))}

    def sources_with_marks(self) -> Iterator[bytes]:
        """Yield the servers' files that may have been saved under a marked name."""
        query = "SELECT source FROM files WHERE instr(local, ?)"
        return (row[0] for row in self._database.execute(query, (MARK,)))

    def copies_not_in_ascii(self) -> Iterator[tuple[bytes, bytes]]:
        """Yield the source and the place of each file whose local name may depend on a charset."""
        query = (
            "SELECT source, local FROM files WHERE local > ?"
            " AND CAST(local AS TEXT) GLOB '*[^ -$&-~]*' ORDER BY local LIMIT 500"  # or it has a %
        )
        last = b""
        while rows := self._database.execute(query, (last,)).fetchall():
            yield from rows
            last = rows[-1][1]

    def paths_below(self, site: str, folder: bytes, most: int) -> list[bytes]:
        """Return the server's paths of some of the files that were fetched from below a folder."""
        prefix = source_of(site, b"")
        low = prefix + join(folder, b"")
        query = "SELECT source FROM files WHERE source > ? AND source < ? LIMIT ?"
        rows = self._database.execute(query, (low, low[:-1] + b"0", most))  # "0" follows "/"
        return [row[0].removeprefix(prefix) for row in rows]

    def put(self, local: bytes, record: Record) -> None:
        row = (local, record.source, *record.stamp, record.mtime, *(record.replaces or [None] * 2))
        self._database.execute("INSERT OR REPLACE INTO files VALUES (?,?,?,?,?,?,?)", row)

    def drop(self, local: bytes) -> None:
        self._database.execute("DELETE FROM files WHERE local = ?", (local,))

    def gaps(self, local: bytes, source: bytes, version: Version) -> Gaps | None:
        """Return what the partial file lacks, if it is known to hold part of this very version."""
        if not self._may_have_partials:
            return None
        row = self._database.execute(
            "SELECT gaps FROM partials WHERE (local, source, size, mtime) = (?,?,?,?)"
            " AND gaps NOT NULL AND (boot IS NULL OR boot = ?)",
            (local, source, *version, boot_id()),
        ).fetchone()
        return row and [(start, stop) for start, stop in json.loads(row[0])]

    def put_partial(
        self, local: bytes, source: bytes, version: Version, gaps: Gaps | None, *, is_synced: bool
    ) -> None:
        """Bytes that are not synced survive a kill, but perhaps not a loss of power."""
        self._may_have_partials = True
        state = gaps and json.dumps(gaps), None if is_synced else boot_id(), time.time()
        self._database.execute(
            "INSERT OR REPLACE INTO partials VALUES (?,?,?,?,?,?,?)",
            (local, source, *version, *state),
        )

    def drop_partial(self, local: bytes) -> None:
        self._database.execute("DELETE FROM partials WHERE local = ?", (local,))

    def useless_partials(self) -> list[bytes]:
        query = "SELECT local FROM partials WHERE gaps IS NULL OR saved < ?"
        return [row[0] for row in self._database.execute(query, (time.time() - _KEPT_SECONDS,))]

    def close(self) -> None:
        self._database.close()
        if self._lock:
            self._lock.close()
