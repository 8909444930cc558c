"""The files that one `get` is about, and what has become of each. They are kept on disk."""

import itertools
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, Final

from ftpcrawl.batches import batched
from ftpcrawl.model.checksums import is_checksum_file
from ftpcrawl.model.entries import DIR, FILE, LINK, SECOND, Precision, Version
from ftpcrawl.model.paths import join

# On the way.
UNASKED: Final = "unasked"  # the server has yet to tell its version
ASKED: Final = "asked"
NEW: Final = "new"
CHANGED: Final = "changed"
REPLACING: Final = "replacing"  # a file that `get` did not fetch
OBSTRUCTED: Final = "obstructed"  # by a folder under its name, or a file under its folder's
TO_LINK: Final = "linking"  # it is a link to a folder
MISSING: Final = "missing"  # it was fetched before, and may have been withdrawn
# In the end.
FETCHED: Final = "fetched"
REPLACED: Final = "replaced"
UNCHANGED: Final = "unchanged"
PRESENT: Final = "present"  # `get` did not fetch it, but it has the server's size and time
WITHDRAWN: Final = "withdrawn"
PRUNED: Final = "pruned"
SKIPPED: Final = "skipped"
FAILED: Final = "failed"

TO_FETCH: Final = (NEW, CHANGED, REPLACING)
IN_PLACE: Final = (UNCHANGED, PRESENT)
WHOLE: Final = (FETCHED, REPLACED, *IN_PLACE)
_PAGE = 500

# For a value with no adapter, sqlite3 tries two other protocols, which is most of a row's cost.
sqlite3.register_adapter(bytes, bytes)
sqlite3.register_adapter(bool, int)
sqlite3.register_adapter(type(None), {None: None}.get)


def source_of(site: str, path: bytes) -> bytes:
    """Return what tells a server's file from all others."""
    return site.encode() + b"\0" + path


def split_source(source: bytes) -> tuple[str, bytes]:
    site, _, path = source.partition(b"\0")
    return site.decode(), path


@dataclass(slots=True)
class Wanted:
    site: str
    path: bytes
    local: bytes  # relative to the destination; until it is named, in the server's bytes
    type: str = FILE
    size: int | None = None
    mtime: int | None = None
    precision: Precision | None = None
    is_listed: bool = True  # its size is from a listing of just now, and not from the catalogue
    is_told: bool = False  # its time is the server's answer about this very file
    is_named: bool = False  # by a URL of its own, or in a list of names
    target: bytes | None = None  # the path that a link leads to
    state: str = UNASKED
    reason: str = ""
    is_in_doubt: bool = False  # as its reason says
    is_folder_link: bool = False
    told_size: int | None = None  # what the server says, if its bytes have shown that to be wrong
    sha256: str | None = None
    checked: str | None = None  # what it agrees with, which may be nothing; None if a check is due
    answers: str = ""  # the name, in a list of names, that has found it
    pinned: str | None = None  # the SHA-256 that a manifest gives it or, for a link, the target
    line: int = 0  # in a manifest, which may have one path under several names
    id: int | None = None

    @property
    def source(self) -> bytes:
        return source_of(self.site, self.path)

    @property
    def version(self) -> Version:
        return Version(self.size, self.mtime if self.is_told else None)

    @property
    def is_pinned(self) -> bool:
        return self.pinned is not None

    def adopt(self, told: Version) -> "Wanted":
        """Take what the server has told of it in place of what a listing gave."""
        if told.size is not None:
            self.size = told.size
        self.is_told = told.mtime is not None
        if self.is_told:
            self.mtime, self.precision = told.mtime, SECOND
        elif self.type == LINK:  # the listing gave the link's own time
            self.mtime = self.precision = None
        return self

    def end(self, state: str, reason: object = "") -> "Wanted":
        self.state, self.reason = state, str(reason)
        return self

    def doubt(self, clause: str) -> "Wanted":
        self.reason, self.is_in_doubt = "; ".join(filter(None, [self.reason, clause])), True
        return self


@dataclass
class Totals:
    files: Counter[str]  # by state, with the folders that have failed or were skipped
    bytes: Counter[str]
    checked: int = 0
    unchecked: int = 0


_COLUMNS = [field.name for field in fields(Wanted)]
_FIXED = (
    "site",
    "path",
    "type",
    "is_listed",
    "is_named",
    "target",
    "answers",
    "pinned",
    "line",
    "id",
)
_CHANGING = [name for name in _COLUMNS if name not in _FIXED]
_BELOW = "site = ? AND path > ? AND path < ?"
_OF_THE_SERVER = f"type != '{DIR}' AND state NOT IN ('{MISSING}', '{WITHDRAWN}', '{PRUNED}')"
_UNCHECKED = (
    f"state IN {WHOLE} AND type != '{DIR}' AND ifnull(checked, '') = ''"
    " AND NOT is_folder_link AND NOT is_checksum_file(path)"
)


class WantedFiles:
    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)  # a temporary file
        self._database.executescript(
            f"""PRAGMA journal_mode = OFF;
            CREATE TABLE wanted (
                {", ".join(_COLUMNS)} INTEGER PRIMARY KEY, UNIQUE (site, path, line)
            );
            CREATE INDEX by_site ON wanted (site, id);
            CREATE INDEX by_target ON wanted (site, target) WHERE target NOT NULL;"""
        )
        self._database.create_function("is_checksum_file", 1, is_checksum_file)

    def add(self, files: Iterable[Wanted]) -> None:
        """Add those that it lacks."""
        statement = f"INSERT OR IGNORE INTO wanted VALUES ({_marks(_COLUMNS)})"
        self._write(statement, attrgetter(*_COLUMNS), files)

    def save(self, files: Iterable[Wanted]) -> None:
        """Store what has become of files that it gave."""
        statement = (
            f"UPDATE wanted SET ({', '.join(_CHANGING)}) = ({_marks(_CHANGING)}) WHERE id = ?"
        )
        self._write(statement, attrgetter(*_CHANGING, "id"), files)

    def drop(self, site: str, path: bytes) -> None:
        self._database.execute("DELETE FROM wanted WHERE site = ? AND path = ?", (site, path))

    def at(self, site: str, path: bytes) -> Wanted | None:
        return next(iter(self._select("site = ? AND path = ?", site, path)), None)

    def copies_of(self, site: str, path: bytes) -> list[Wanted]:
        """Return the file at this path, and the links that lead to it."""
        return [
            f
            for by in ("path", "target")
            for f in self._select(f"site = ? AND {by} = ?", site, path)
        ]

    def each(self, *states: str, site: str | None = None) -> Iterator[Wanted]:
        """Yield those in these states, or else all, in the order they came. They may be saved."""
        return self._pages(*_condition(states, site))

    def each_with_reason(self) -> Iterator[Wanted]:
        return self._pages("reason != ''", [])

    def each_unknown_link(self) -> Iterator[Wanted]:
        """Yield the links to be fetched of which the server has told neither size nor time."""
        unknown = f"state IN ({_marks(TO_FETCH)}) AND type = ? AND size IS NULL AND NOT is_told"
        return self._pages(unknown, [*TO_FETCH, LINK])

    def each_due(self, site: str, *, is_any: bool) -> Iterator[Wanted]:
        """Yield the files in place whose check is due, or if `is_any`, all that are in place."""
        due = "1" if is_any else "checked IS NULL"
        return self._pages(f"site = ? AND state IN {IN_PLACE} AND type != ? AND {due}", [site, DIR])

    def each_unchecked(self) -> Iterator[Wanted]:
        """Yield the files that are whole and agree with nothing, apart from checksum files."""
        return self._pages(_UNCHECKED, [])

    def make_due(self, site: str, path: bytes) -> None:
        """Call for a check of the file at this path, or of all below it."""
        for where, values in ((_BELOW, _ends(site, path)), ("site = ? AND path = ?", (site, path))):
            self._database.execute(f"UPDATE wanted SET checked = NULL WHERE {where}", values)

    def paths(self, site: str) -> Iterator[bytes]:
        """Yield the paths of the site's files, and those that its links lead to."""
        rows = self._database.execute("SELECT path, target FROM wanted WHERE site = ?", (site,))
        return filter(None, itertools.chain.from_iterable(rows))

    def paths_below(self, site: str, folder: bytes) -> Iterator[bytes]:
        """Yield in order the paths of the files below a folder. Others may be added meanwhile."""
        _, low, high = _ends(site, folder)
        query = f"SELECT path FROM wanted WHERE {_BELOW} AND type != ? ORDER BY path LIMIT 5000"
        while rows := self._database.execute(query, (site, low, high, DIR)).fetchall():
            yield from itertools.chain.from_iterable(rows)
            (low,) = rows[-1]

    def has_any_below(self, site: str, folder: bytes) -> bool:
        query = f"SELECT 1 FROM wanted WHERE {_BELOW} LIMIT 1"
        return bool(self._database.execute(query, _ends(site, folder)).fetchone())

    def count_below(self, site: str, folder: bytes) -> int:
        """Return how many files the server has there."""
        query = f"SELECT count(*) FROM wanted WHERE {_BELOW} AND {_OF_THE_SERVER}"
        return int(self._database.execute(query, _ends(site, folder)).fetchone()[0])

    def totals(self) -> "Totals":
        rows = self._database.execute(
            f"SELECT state, count(*), total(size), total(checked != ''), total({_UNCHECKED})"
            f" FROM wanted WHERE type != '{DIR}' OR state IN (?, ?) GROUP BY 1",
            (FAILED, SKIPPED),
        )
        totals = Totals(Counter(), Counter())
        for state, files, size, checked, unchecked in rows:
            totals.files[state], totals.bytes[state] = files, int(size)
            totals.checked += int(checked) if state in WHOLE else 0
            totals.unchecked += int(unchecked)
        return totals

    def count(self, *states: str, site: str | None = None) -> tuple[int, int]:
        """Return the number of those that are no folders, and their bytes."""
        condition, values = _condition(states, site)
        query = f"SELECT count(*), total(size) FROM wanted WHERE {condition} AND type != 'dir'"
        files, size = self._database.execute(query, values).fetchone()
        return files, int(size)

    def rename(self, local_of: Callable[[str, bytes], bytes]) -> None:
        """Replace each `local` by a function of its site and itself, unless a manifest gave it."""
        self._database.create_function("local_of", 2, local_of)
        self._database.execute(
            "UPDATE wanted SET local = local_of(site, local)"
            " WHERE length(local) AND NOT line AND local != local_of(site, local)"
        )

    def rivals(self, key: Callable[[bytes], bytes]) -> Iterator[list[Wanted]]:
        """Yield each group of several files whose `local` has one key. They may be saved."""
        self._database.create_function("key_of", 1, key)
        groups = self._database.execute(
            "SELECT json_group_array(id) FROM wanted WHERE state IN (?, ?) AND type != ?"
            " GROUP BY key_of(local) HAVING count(*) > 1",
            (UNASKED, ASKED, DIR),
        )
        for (ids,) in groups:  # SQLite has read every row before it gives the first group
            yield self._select("id IN (SELECT value FROM json_each(?)) ORDER BY site, path", ids)

    def close(self) -> None:
        self._database.close()

    def _write(
        self, statement: str, values: Callable[[Wanted], Any], files: Iterable[Wanted]
    ) -> None:
        for batch in batched(files, _PAGE):
            self._database.executemany(statement, map(values, batch))

    def _pages(self, condition: str, values: list[str]) -> Iterator[Wanted]:
        query, after = f"{condition} AND id > ? ORDER BY id LIMIT {_PAGE}", 0
        while page := self._select(query, *values, after):
            after = page[-1].id or 0
            yield from page

    def _select(self, condition: str, *values: Any) -> list[Wanted]:
        rows = self._database.execute(f"SELECT * FROM wanted WHERE {condition}", values)
        return list(itertools.starmap(Wanted, rows))


def _condition(states: Sequence[str], site: str | None) -> tuple[str, list[str]]:
    condition = f"state IN ({_marks(states)})" if states else "1"
    return (f"{condition} AND site = ?", [*states, site]) if site else (condition, [*states])


def _ends(site: str, folder: bytes) -> tuple[str, bytes, bytes]:
    low = join(folder, b"")
    return site, low, low[:-1] + b"0"  # "0" follows "/"


def _marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))
