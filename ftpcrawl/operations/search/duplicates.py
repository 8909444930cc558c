"""Find the files that share a name and a size, on any sites."""

import contextlib
import itertools
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from ftpcrawl.model.entries import FILE
from ftpcrawl.rows import Row
from ftpcrawl.search.engine import IndexView
from ftpcrawl.search.index.follower import Progress
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import Among, Between, Node, all_of
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.ranking.results import Sort

FIELDS = ("waste", "size", "copies", "name", "urls")
_MOST_URLS = 100  # in one row; `copies` gives them all
_FILES = all_of(Among("type", (FILE,)), Between("size", 1, None))


class Group(NamedTuple):
    waste: int  # the size of all copies but one
    size: int
    copies: int
    name: str
    urls: str
    site: str  # of the first copy
    path: bytes


def duplicates(
    index: IndexView, where: Node | None, limit: int | None, progress: Progress
) -> Iterator[Row]:
    """Yield rows of FIELDS, most waste first."""
    node = all_of(_FILES, where) if where else _FILES
    return (group[: len(FIELDS)] for group in _by_waste(_groups(index, node, progress), limit))


def among_the_largest(index: IndexView, where: Node, limit: int) -> tuple[list[Group], int | None]:
    """Return the groups that a limited budget finds, and how many files it read if not all."""
    node, most = all_of(_FILES, where), index.results.most_streamed()
    groups = list(_by_waste(_groups(index, node, lambda *_: None, most), limit))
    return groups, most if index.results.count(node) > most else None


def _by_waste(groups: Iterator[Row], limit: int | None) -> Iterator[Group]:
    columns = "size, copies, name, urls, site, path"
    with contextlib.closing(sqlite3.connect("")) as database:  # a temporary file
        database.execute(f"CREATE TABLE groups (waste REAL, {columns})")
        database.executemany("INSERT INTO groups VALUES (?,?,?,?,?,?,?)", groups)
        ordered = f"SELECT {columns} FROM groups ORDER BY waste DESC, name LIMIT ?"
        for size, copies, *rest in database.execute(ordered, (limit or -1,)):
            yield Group(size * (copies - 1), size, copies, *rest)


def _groups(
    index: IndexView, node: Node, progress: Progress, most_read: int | None = None
) -> Iterator[Row]:
    read, total = 0, index.results.count(node)
    largest_first = index.results.stream(node, Sort("size"), most_read)
    for size, alike in itertools.groupby(largest_first, attrgetter("size")):
        hits = list(alike)
        progress(read := read + len(hits), total)
        by_name: dict[str, list[Hit]] = defaultdict(list)
        for hit in hits if len(hits) > 1 else ():
            by_name[fold(hit.name)].append(hit)
        for group in (each for each in by_name.values() if len(each) > 1):
            urls = sorted(map(index.url_of, group))
            waste = float(size * (len(group) - 1))  # it may pass 64 bits
            first, listed = group[0], " ".join(urls[:_MOST_URLS])
            yield waste, size, len(group), first.name, listed, first.site, first.raw_path
