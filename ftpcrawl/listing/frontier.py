"""The queue of directories to list: shallowest first within each site, on disk once it is large."""

import itertools
import marshal
import sqlite3
from operator import attrgetter

from ftpcrawl.batches import batched
from ftpcrawl.listing.directory import Directory

_MOST_IN_A_ROW = 64  # a row costs more than all the directories in it


class Frontier:
    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # a temporary file that is already unlinked
        self._database.executescript(
            "PRAGMA journal_mode = OFF;"
            "CREATE TABLE queue (site, depth, turn, directories);"
            "CREATE UNIQUE INDEX by_turn ON queue (site, depth, turn)"
        )
        self._turns = itertools.count()

    def push(self, site: str, directories: list[Directory]) -> None:
        rows = [
            (site, depth, next(self._turns), _packed(some))
            for depth, run in itertools.groupby(directories, attrgetter("depth"))
            for some in batched(run, _MOST_IN_A_ROW)
        ]
        self._database.executemany("INSERT INTO queue VALUES (?, ?, ?, ?)", rows)

    def pop(self, site: str, count: int) -> list[Directory]:
        taken: list[Directory] = []
        first = "SELECT rowid, directories FROM queue WHERE site = ? ORDER BY depth, turn LIMIT 1"
        while len(taken) < count and (row := self._database.execute(first, (site,)).fetchone()):
            taken += map(Directory._make, marshal.loads(row[1]))
            if rest := taken[count:]:
                update = "UPDATE queue SET directories = ? WHERE rowid = ?"
                self._database.execute(update, (_packed(rest), row[0]))
            else:
                self._database.execute("DELETE FROM queue WHERE rowid = ?", (row[0],))
        return taken[:count]

    def close(self) -> None:
        self._database.close()


def _packed(directories: list[Directory]) -> bytes:
    return marshal.dumps(list(map(tuple, directories)))
