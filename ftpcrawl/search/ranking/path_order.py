"""Sort hits by path, and then by site. The index has no such column, so all are read first."""

import contextlib
import heapq
import marshal
import sqlite3
from collections.abc import Iterable, Iterator

from ftpcrawl.search.index.schema import Hit

_MOST_IN_MEMORY = 20_000


def by_path(hits: Iterable[Hit], is_reversed: bool, limit: int | None) -> Iterator[Hit]:
    if limit and limit <= _MOST_IN_MEMORY:
        take_first = heapq.nlargest if is_reversed else heapq.nsmallest
        yield from take_first(limit, hits, key=_key)
        return
    with contextlib.closing(sqlite3.connect("", check_same_thread=False)) as database:
        database.execute("CREATE TABLE hits (key, hit)")
        rows = ((_key(hit), marshal.dumps(tuple(hit))) for hit in hits)
        database.executemany("INSERT INTO hits VALUES (?, ?)", rows)
        direction = "DESC" if is_reversed else "ASC"
        query = f"SELECT hit FROM hits ORDER BY key {direction} LIMIT ?"
        for (record,) in database.execute(query, (limit or -1,)):
            yield Hit._make(marshal.loads(record))


def _key(hit: Hit) -> bytes:
    """A folder's entries follow it, before any name that only begins as its own does."""
    return (hit.path.replace("/", "\1") + "\0" + hit.site).encode()
