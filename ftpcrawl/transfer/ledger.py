"""What `get` has put into one folder, or has begun to. It lies in the home, not the folder."""

import contextlib
import fcntl
import json
import logging
import os
import sqlite3
import stat
import time
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import IO, Any, NamedTuple

from ftpcrawl.batches import batched
from ftpcrawl.model.durations import DAY
from ftpcrawl.model.entries import LARGEST_SIZE, Version
from ftpcrawl.model.local_names import MARK
from ftpcrawl.model.paths import join
from ftpcrawl.processes import boot_id
from ftpcrawl.transfer.wanted import source_of

logger = logging.getLogger("ftpcrawl")
Gaps = list[tuple[int, int | None]]  # the ranges that a file lacks; None is its end
_PAGE = 2_000  # rows
_KEPT_SECONDS = 30 * DAY  # for a partial file that no run takes up


class Stamp(NamedTuple):
    """A local file's size and time, which change if anyone else writes it."""

    size: int
    mtime_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        mtime_ns = status.st_mtime_ns
        # SQLite's integers end in the year 2262.
        return cls(status.st_size, mtime_ns if abs(mtime_ns) <= LARGEST_SIZE else mtime_ns // 10**9)


class Record(NamedTuple):
    source: bytes
    stamp: Stamp
    mtime: int | None  # on the server; None if a rerun cannot rely on it
    replaces: Stamp | None = None  # what may still be there, since this was written just before
    sha256: str | None = None
    digests: str | None = None  # the others that were taken, as JSON
    checked: str | None = None  # what it agrees with, which may be nothing; None if a check is due
    told_size: int | None = None  # what the server says, if that is not its size
    real: bytes | None = None  # its path without the links that its URL had; empty if it had none
    url: str | None = None
    link: bytes | None = None  # its local target, if it is a link to a folder
    is_present: int | None = None  # `get` has only read it
    missing_since: int | None = None  # on the server, if its removal is held

    @classmethod
    def of(cls, row: Sequence[Any]) -> "Record":
        """Read a row of any release's ledger."""
        replaces = None if row[6] is None else Stamp(row[5], row[6])
        return cls(row[1], Stamp(row[2], row[3]), row[4], replaces, *row[7:])

    def is_of(self, status: os.stat_result) -> bool:
        """True if this is the very file, or link, that it tells of."""
        is_of_its_kind = stat.S_ISLNK if self.link else stat.S_ISREG
        stamp = Stamp.of(status)
        return stamp == self.replaces or (stamp == self.stamp and is_of_its_kind(status.st_mode))


FIRST_COLUMNS = ("local", "source", "size", "mtime_ns", "mtime", "old_size", "old_mtime_ns")
COLUMNS = (*FIRST_COLUMNS, *Record._fields[4:])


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


def is_in_use(ledger: Path) -> bool:
    with ledger.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def prepare(database: sqlite3.Connection) -> None:
    """Make a connection ready to be used as a ledger, which may be new or of any release."""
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
    known = len(database.execute("PRAGMA table_info(files)").fetchall())
    for column in COLUMNS[known:]:
        database.execute(f"ALTER TABLE files ADD COLUMN {column}")


class LedgerRows:
    """What can be read of any ledger, also of another folder's."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def each(self) -> Iterator[tuple[bytes, Record]]:
        """Yield each local name in order, with its record. Records may be put meanwhile."""
        query, last = "SELECT * FROM files WHERE local > ? ORDER BY local LIMIT ?", b""
        while rows := self._database.execute(query, (last, _PAGE)).fetchall():
            yield from ((row[0], Record.of(row)) for row in rows)
            last = rows[-1][0]

    def copies_of(self, source: bytes) -> dict[bytes, Record]:
        """Return where a server's file has been put."""
        rows = self._database.execute("SELECT * FROM files WHERE source = ?", (source,))
        return {row[0]: Record.of(row) for row in rows}

    def paths_below(self, site: str, folder: bytes) -> Iterator[bytes]:
        """Yield in order the server's paths of the files that were fetched from below a folder."""
        low, high = _ends(site, folder)
        skipped = len(source_of(site, b""))
        query = "SELECT source FROM files WHERE source > ? AND source < ? ORDER BY 1 LIMIT ?"
        while rows := self._database.execute(query, (low, high, _PAGE)).fetchall():
            yield from [source[skipped:] for (source,) in rows]
            (low,) = rows[-1]


class Ledger(LedgerRows):
    def __init__(self, home: Path, folder: Path, *, is_read_only: bool) -> None:
        """Wait until no other process has this folder's ledger open."""
        self.path = ledger_path(home, folder)
        self.is_read_only, self._lock = is_read_only, None
        if is_stored := not is_read_only or self.path.exists():
            self._lock = locked(self.path, folder)
        self.last_used = self.path.stat().st_mtime if self.path.exists() else None
        super().__init__(
            sqlite3.connect(
                self.path if is_stored else "", isolation_level=None, check_same_thread=False
            )
        )
        prepare(self._database)
        if is_read_only:
            self._database.execute("BEGIN")  # which is never committed
        # Most runs then need no lookup for each file.
        self._may_have_partials = bool(self._database.execute("SELECT 1 FROM partials").fetchone())

    def record(self, local: bytes) -> Record | None:
        return self.records([local]).get(local)

    def records(self, names: Sequence[bytes]) -> dict[bytes, Record]:
        """Return the records that there are for these local names."""
        found: dict[bytes, Record] = {}
        for some in batched(names, _PAGE):
            query = f"SELECT * FROM files WHERE local IN ({','.join('?' * len(some))})"
            found |= {row[0]: Record.of(row) for row in self._database.execute(query, some)}
        return found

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

    def put(self, local: bytes, record: Record) -> None:
        replaces = record.replaces or (None, None)
        row = (local, record.source, *record.stamp, record.mtime, *replaces, *record[4:])
        self._database.execute(
            f"INSERT OR REPLACE INTO files VALUES ({','.join('?' * len(row))})", row
        )

    def note_missing(self, local: bytes, since: int | None) -> None:
        self._database.execute("UPDATE files SET missing_since = ? WHERE local = ?", (since, local))

    def make_due(self, site: str, path: bytes) -> None:
        """Call for a check of the file from this path, or of all from below it."""
        self._database.execute(
            "UPDATE files SET checked = NULL WHERE source = ? OR (source > ? AND source < ?)",
            (source_of(site, path), *_ends(site, path)),
        )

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
        if not self.is_read_only:
            with contextlib.suppress(OSError):
                os.utime(self.path)  # for `last_used`
        if self._lock:
            self._lock.close()


def _ends(site: str, folder: bytes) -> tuple[bytes, bytes]:
    """Return what the sources below a folder lie between."""
    low = source_of(site, join(folder, b""))
    return low, low[:-1] + b"0"  # "0" follows "/"
