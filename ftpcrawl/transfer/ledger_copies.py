"""Take the rows of `get`'s ledgers for a backup, and merge them into those of a home.

Partial files are left out: what they hold will have changed by the time of a restore.
"""

import contextlib
import re
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from ftpcrawl.model.local_names import is_inside
from ftpcrawl.transfer.ledger import COLUMNS, locked, prepare

Row = Mapping[str, object]
FOLDER = "downloads"  # in the home
_NAME = re.compile(rf"{FOLDER}/[0-9a-f]{{32}}")
_TYPES = {  # of the columns that hold no numbers
    **dict.fromkeys(["local", "source", "real", "link"], bytes),
    **dict.fromkeys(["sha256", "digests", "checked", "url"], str),
}
_LOG_HEADER_BYTES = 32  # they change whenever SQLite begins its log anew
_TRIES_WITHOUT_LOCK = 20
_SOME_FOLDER = "one of the folders"  # a ledger's name does not tell which


def is_ledger(name: str) -> bool:
    """True if a ledger may have this path, relative to the home."""
    return bool(_NAME.fullmatch(name))


def names_in(home: Path) -> list[str]:
    names = (f"{FOLDER}/{path.name}" for path in (home / FOLDER).glob("*"))
    return sorted(filter(is_ledger, names))


@contextlib.contextmanager
def reading(ledger: Path) -> Iterator[Iterator[Row]]:
    """Yield its rows as they were at one moment, though a `get` may be writing it.

    Raise sqlite3.DatabaseError, before any row, if it is damaged.
    """
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "ledger")
        if not any(_try_copy(ledger, copy) for _ in range(_TRIES_WITHOUT_LOCK)):
            with locked(ledger, _SOME_FOLDER):
                _try_copy(ledger, copy)
        with contextlib.closing(sqlite3.connect(copy)) as database:
            prepare(database)
            if database.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("its pages are inconsistent")
            rows = database.execute(f"SELECT {', '.join(COLUMNS)} FROM files")
            yield (dict(zip(COLUMNS, row, strict=True)) for row in rows)


def is_sound(row: Row) -> bool:
    """True if `get` could have written it. Above all, its file lies inside the folder."""
    local = row.get("local")
    if not isinstance(local, bytes) or not isinstance(row.get("source"), bytes):
        return False
    is_typed = all(isinstance(row.get(name), _TYPES.get(name, int) | None) for name in COLUMNS)
    return is_typed and is_inside(local)


def merge(ledger: Path, rows: Iterable[Row]) -> None:
    """Add the rows. Of two about one local file, that of the later version stays."""
    columns = ", ".join(COLUMNS)
    statement = (
        f"INSERT INTO files ({columns}) VALUES ({', '.join('?' * len(COLUMNS))})"
        f" ON CONFLICT (local) DO UPDATE SET ({columns})"
        f" = ({', '.join(f'excluded.{name}' for name in COLUMNS)})"
        " WHERE excluded.mtime_ns > mtime_ns"
    )
    with locked(ledger, _SOME_FOLDER), contextlib.closing(sqlite3.connect(ledger)) as database:
        prepare(database)
        database.executemany(statement, ([row.get(name) for name in COLUMNS] for row in rows))
        database.commit()


def _try_copy(ledger: Path, copy: Path) -> bool:
    """Copy it and then its log, and return whether the two belong together.

    SQLite changes the main file only by pages that are in the log. So the later copy of the log
    mends whatever was torn in the first, unless the log was begun anew in between.
    """
    before = _generation(ledger)
    shutil.copyfile(ledger, copy)
    _log_of(copy).unlink(missing_ok=True)
    with contextlib.suppress(FileNotFoundError):
        shutil.copyfile(_log_of(ledger), _log_of(copy))
    return _generation(ledger) == before


def _generation(ledger: Path) -> bytes | int:
    """Return the header of its log or, if it has none, when it was last written."""
    with contextlib.suppress(FileNotFoundError), _log_of(ledger).open("rb") as log:
        if header := log.read(_LOG_HEADER_BYTES):
            return header
    return ledger.stat().st_mtime_ns


def _log_of(ledger: Path) -> Path:
    return ledger.with_name(f"{ledger.name}-wal")
