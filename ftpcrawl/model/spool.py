"""Entries that are too many to keep in memory."""

import sqlite3
from collections.abc import Iterator

from ftpcrawl.model.entries import Entry, Summary, name_fingerprint, summarize


class EntrySpool:
    """Gives entries back in the order of their fingerprints, each name once.

    A chunk in that order is one range of the catalogue's ids, so it can be compared with what
    is stored without knowing the rest of the directory.
    """

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)  # a temporary file
        self._database.executescript(
            "PRAGMA cache_size = -256; PRAGMA journal_mode = OFF;"
            "CREATE TABLE entries (key, name, type, size, mtime, precision, target)"
        )
        self.summary = Summary()

    def add(self, entries: list[Entry]) -> None:
        self._database.executemany(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)",
            [(name_fingerprint(entry[0]), *entry) for entry in entries],
        )
        self.summary = summarize(entries, self.summary)

    def chunks(self, size: int) -> Iterator[list[Entry]]:
        rows = self._database.execute(
            "SELECT name, type, size, mtime, precision, target FROM entries"
            " GROUP BY key ORDER BY key"
        )
        while chunk := rows.fetchmany(size):
            yield list(map(Entry._make, chunk))

    def since(self, mtime: int) -> Iterator[Entry]:
        """Yield the entries that have this time or a later one."""
        query = "SELECT name, type, size, mtime, precision, target FROM entries WHERE mtime >= ?"
        return map(Entry._make, self._database.execute(query, [mtime]))

    def __del__(self) -> None:
        self._database.close()
