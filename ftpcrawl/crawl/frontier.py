"""The queue of directories to list: shallowest first within each site, on disk once it is large."""

import itertools
import sqlite3

from ftpcrawl.listing.directory import Directory


class Frontier:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # a temporary file that is already unlinked
        self._database.executescript(
            "PRAGMA journal_mode = OFF;"
            "CREATE TABLE queue (site, depth, turn, path, origin, lineage,"
            " PRIMARY KEY (site, depth, turn)) WITHOUT ROWID"
        )
        self._turns = itertools.count()

    def push(self, site: str, directories: list[Directory]) -> None:
        self._database.executemany(
            "INSERT INTO queue VALUES (?, ?, ?, ?, ?, ?)",
            [(site, d.depth, next(self._turns), d.path, d.origin, d.lineage) for d in directories],
        )

    def pop(self, site: str, count: int) -> list[Directory]:
        rows = self._database.execute(
            "SELECT path, depth, origin, lineage, turn FROM queue WHERE site = ?"
            " ORDER BY depth, turn LIMIT ?",
            (site, count),
        ).fetchall()
        _, depth, _, _, turn = rows[-1]
        self._database.execute(
            "DELETE FROM queue WHERE site = ? AND (depth, turn) <= (?, ?)", (site, depth, turn)
        )
        return [Directory(*row[:4]) for row in rows]

    def close(self) -> None:
        self._database.close()
