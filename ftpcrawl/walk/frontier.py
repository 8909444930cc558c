"""The queue of directories to list, shallowest first, and the size of the batches taken from it."""

import itertools
import marshal
import sqlite3
import time
from collections import deque
from operator import attrgetter

from ftpcrawl.batches import batched
from ftpcrawl.model.listings import Directory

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


class Backlog:
    """One site's directories that wait to be listed. Several sites may share a frontier."""

    def __init__(self, frontier: Frontier, site: str) -> None:
        self._frontier, self._site = frontier, site
        self._retries: deque[Directory] = deque()
        self.untried = 0  # in the frontier

    def __bool__(self) -> bool:
        return bool(self.untried or self._retries)

    def add(self, directories: list[Directory]) -> None:
        untried = [each for each in directories if not each.failures]
        self._retries += [each for each in directories if each.failures]
        self._frontier.push(self._site, untried)
        self.untried += len(untried)

    def take(self, most: int) -> list[Directory]:
        """A retry comes first, and alone, so that nothing waits through its back-off."""
        if self._retries:
            return [self._retries.popleft()]
        batch = self._frontier.pop(self._site, most)
        self.untried -= len(batch)
        return batch

    def clear(self) -> None:
        self._retries.clear()
        self.take(self.untried)


def _packed(directories: list[Directory]) -> bytes:
    return marshal.dumps(list(map(tuple, directories)))


_ENTRIES_IN_ALL = 200_000  # entries in memory, shared among all batches
_FEWEST_ENTRIES, _MOST_ENTRIES = 100, 20_000
_SAMPLE_SECONDS = 0.1
_BATCH_WHEN_SATURATED = 16


def entries_for_each(batches: int) -> int:
    """Return how many entries each of so many batches may hold in memory."""
    return min(max(_ENTRIES_IN_ALL // batches, _FEWEST_ENTRIES), _MOST_ENTRIES)


class Saturation:
    def __init__(self) -> None:
        self._sampled = time.monotonic(), time.thread_time()
        self._is_saturated = False

    def least_batch(self, sites: int) -> int:
        """Small batches keep every connection busy, but only help while the processor is not."""
        wall = time.monotonic()
        if wall - self._sampled[0] > _SAMPLE_SECONDS:
            busy = time.thread_time()
            self._is_saturated = busy - self._sampled[1] > (wall - self._sampled[0]) / 2
            self._sampled = wall, busy
        return _BATCH_WHEN_SATURATED if self._is_saturated and sites > 1 else 1
