"""The digests that checksum lists give to a site's wanted files. They are kept on disk."""

import functools
import posixpath
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ftpcrawl.model.checksums import Digest, Line
from ftpcrawl.model.listed_names import FolderNames, loose_key
from ftpcrawl.model.names import NameIndex, shown
from ftpcrawl.model.paths import join, resolved
from ftpcrawl.transfer.checking.hashing import Expected
from ftpcrawl.transfer.wanted import Wanted, WantedFiles

_MOST_NAMED = 10  # lines of one list


@dataclass
class Unmatched:
    """The lines of one list that name no file on the server."""

    count: int = 0
    names: list[bytes] = field(default_factory=list)

    def add(self, name: bytes) -> None:
        self.count += 1
        if len(self.names) < _MOST_NAMED:
            self.names.append(name)


class Digests:
    def __init__(self, wanted: WantedFiles, site: str) -> None:
        self._wanted, self._site = wanted, site
        self._is_empty = True
        self._has_files_below = functools.lru_cache(10_000)(self._looks_below)

    def add(
        self,
        path: bytes,
        lines: Iterable[Line],
        beside: FolderNames,
        unmatched: Unmatched,
        *,
        is_walked: bool,
    ) -> None:
        """Take lines of the list at this path. If `is_walked`, every file below it is wanted."""
        folder, origin, rows = posixpath.dirname(path), shown(path), []
        for name, algorithm, digits in lines:
            if not (found := beside.path_of(name)):
                unmatched.add(name)
                continue
            relative, is_exact = found
            listed = resolved(folder, relative)
            # A list that was made by a redirection has a line for its own empty beginning.
            if listed == path:
                continue
            files = self._copies_of(listed)
            if (
                not files
                and b"/" in relative
                and self._has_files_below(folder, relative.partition(b"/")[0])
            ):
                files, is_exact = self._copies_of(self._respelled(listed)), False
                if is_walked and not files:
                    unmatched.add(name)
            loose = None if is_exact else name
            rows += [(file.id, algorithm, digits, origin, len(folder), loose) for file in files]
        self._database.executemany("INSERT INTO digests VALUES (?,?,?,?,?,?)", rows)
        self._is_empty = self._is_empty and not rows

    def of(self, file: Wanted) -> Expected:
        """Return a file's digests. Those of the nearest folder, from its own upwards, decide."""
        if self._is_empty:
            return Expected()
        query = "SELECT algorithm, hex, origin, rank, loose FROM digests WHERE id = ?"
        rows = self._database.execute(query, (file.id,)).fetchall()
        spellings = defaultdict(set)
        for _, _, origin, _, loose in rows:
            spellings[origin].add(loose)
        # A line that only resembles its name counts if no other line of that list may mean it.
        rows = [row for row in rows if row[4] is None or len(spellings[row[2]]) == 1]
        nearest = max((row[3] for row in rows), default=0)
        return Expected(
            [Digest(*row[:3]) for row in rows if row[3] == nearest],
            [Digest(*row[:3]) for row in rows if row[3] != nearest],
        )

    def rival_lines(self, file: Wanted) -> list[bytes]:
        """Return the lines that resemble the name of a file, of which none is plainly its own."""
        query = "SELECT DISTINCT loose FROM digests WHERE id = ? AND loose NOT NULL LIMIT ?"
        rows = () if self._is_empty else self._database.execute(query, (file.id, _MOST_NAMED))
        return [row[0] for row in rows]

    def _copies_of(self, path: bytes | None) -> list[Wanted]:
        return self._wanted.copies_of(self._site, path) if path else []

    def _looks_below(self, folder: bytes, name: bytes) -> bool:
        return self._wanted.has_any_below(self._site, join(folder, name))

    def _respelled(self, path: bytes) -> bytes | None:
        """Return the one wanted path that differs from this only in case, accents or charset."""
        by_text = self._by_text
        query = "SELECT DISTINCT path FROM paths WHERE key = ?"
        alike = self._database.execute(query, (loose_key(path),)).fetchall()
        return alike[0][0] if len(alike) == 1 else by_text.find(path)

    @functools.cached_property
    def _by_text(self) -> NameIndex:
        """Making it also fills the table of paths."""
        paths = functools.partial(self._wanted.paths, self._site)
        rows = ((loose_key(path), path) for path in paths())
        self._database.executemany("INSERT INTO paths VALUES (?,?)", rows)
        return NameIndex(paths())

    @functools.cached_property
    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect("")  # a temporary file
        database.executescript(
            """PRAGMA journal_mode = OFF;
            CREATE TABLE digests (id, algorithm, hex, origin, rank, loose);
            CREATE INDEX by_id ON digests (id);
            CREATE TABLE paths (key, path);
            CREATE INDEX by_key ON paths (key);"""
        )
        return database
