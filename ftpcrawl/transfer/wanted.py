"""The files that one `get` is about, and what has become of each. They are kept on disk."""

import itertools
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, Final

from ftpcrawl.batches import batched
from ftpcrawl.model.checksums import Digest
from ftpcrawl.model.entries import DIR, FILE, LINK, SECOND, Precision, Version

# On the way.
UNASKED: Final = "unasked"  # the server has yet to tell its version
ASKED: Final = "asked"
NEW: Final = "new"
CHANGED: Final = "changed"
REPLACING: Final = "replacing"  # a file that `get` did not fetch
# In the end.
FETCHED: Final = "fetched"
REPLACED: Final = "replaced"
UNCHANGED: Final = "unchanged"
PRESENT: Final = "present"  # `get` did not fetch it, but it has the server's size and time
SKIPPED: Final = "skipped"
FAILED: Final = "failed"

TO_FETCH: Final = (NEW, CHANGED, REPLACING)
IN_PLACE: Final = (UNCHANGED, PRESENT)
_PAGE = 500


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
    is_verified: bool = False
    id: int | None = None

    @property
    def source(self) -> bytes:
        return source_of(self.site, self.path)

    @property
    def version(self) -> Version:
        return Version(self.size, self.mtime if self.is_told else None)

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


_COLUMNS = [field.name for field in fields(Wanted)]
_CHANGING = [name for name in _COLUMNS if name not in ("site", "path", "target", "id")]


class WantedFiles:
    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)  # a temporary file
        self._database.executescript(
            f"""PRAGMA journal_mode = OFF;
            CREATE TABLE wanted ({", ".join(_COLUMNS)} INTEGER PRIMARY KEY, UNIQUE (site, path));
            CREATE INDEX by_site ON wanted (site, id);
            CREATE INDEX by_target ON wanted (site, target) WHERE target NOT NULL;
            CREATE TABLE digests (id, algorithm, hex, origin, rank, UNIQUE (id, hex, rank));"""
        )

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

    def save_states(self, files: Iterable[Wanted]) -> None:
        """As `save`, and quicker, for files of which only the state and the reason have changed."""
        for outcome, alike in itertools.groupby(files, attrgetter("state", "reason")):
            self._database.execute(
                "UPDATE wanted SET state = ?, reason = ?"
                " WHERE id IN (SELECT value FROM json_each(?))",
                (*outcome, json.dumps([file.id for file in alike])),
            )

    def do_without_times(self, site: str, is_new: Callable[[bytes], bool]) -> None:
        """Count as asked the plain files whose size was just listed, and whose `local` is new."""
        self._database.create_function("is_new", 1, is_new)
        listed = "site = ? AND state = ? AND type = ? AND is_listed AND size NOT NULL"
        statement = f"UPDATE wanted SET state = ? WHERE {listed} AND is_new(local)"
        self._database.execute(statement, (ASKED, site, UNASKED, FILE))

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

    def each_untimed(self, site: str) -> Iterator[Wanted]:
        """Yield the site's asked files whose time is neither from a listing nor from an answer."""
        untimed = "site = ? AND state = ? AND type = ? AND NOT (is_listed OR is_told)"
        return self._pages(untimed, [site, ASKED, FILE])

    def each_unknown_link(self) -> Iterator[Wanted]:
        """Yield the links to be fetched of which the server has told neither size nor time."""
        unknown = f"state IN ({_marks(TO_FETCH)}) AND type = ? AND size IS NULL AND NOT is_told"
        return self._pages(unknown, [*TO_FETCH, LINK])

    def count(self, *states: str, site: str | None = None) -> tuple[int, int]:
        """Return the number of those that are no folders, and their bytes."""
        condition, values = _condition(states, site)
        query = f"SELECT count(*), total(size) FROM wanted WHERE {condition} AND type != 'dir'"
        files, size = self._database.execute(query, values).fetchone()
        return files, int(size)

    def rename(self, local_of: Callable[[str, bytes], bytes]) -> None:
        """Replace each `local` that is not empty by a function of its site and itself."""
        self._database.create_function("local_of", 2, local_of)
        self._database.execute(
            "UPDATE wanted SET local = local_of(site, local)"
            " WHERE length(local) AND local != local_of(site, local)"
        )

    def rivals(self, key: Callable[[bytes], bytes]) -> Iterator[list[Wanted]]:
        """Yield each group of several asked files whose `local` has one key. They may be saved."""
        self._database.create_function("key_of", 1, key)
        groups = self._database.execute(
            "SELECT json_group_array(id) FROM wanted WHERE state = ? AND type != ?"
            " GROUP BY key_of(local) HAVING count(*) > 1",
            (ASKED, DIR),
        )
        for (ids,) in groups:  # SQLite has read every row before it gives the first group
            yield self._select("id IN (SELECT value FROM json_each(?)) ORDER BY site, path", ids)

    def add_digest(self, file: Wanted, digest: Digest, rank: int) -> None:
        row = (file.id, *digest, rank)
        self._database.execute("INSERT OR IGNORE INTO digests VALUES (?,?,?,?,?)", row)

    def digests_of(self, file: Wanted) -> list[Digest]:
        """Return those of the highest rank."""
        query = (
            "SELECT algorithm, hex, origin FROM digests WHERE id = :id"
            " AND rank = (SELECT max(rank) FROM digests WHERE id = :id)"
        )
        return list(map(Digest._make, self._database.execute(query, {"id": file.id})))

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


def _marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))
