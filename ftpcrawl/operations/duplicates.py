"""Find the files that share a name and a size, on any sites."""

import contextlib
import itertools
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

from ftpcrawl.listing.entries import FILE
from ftpcrawl.model.paths import quote_path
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


def duplicates(
    index: IndexView, where: Node | None, limit: int | None, progress: Progress
) -> Iterator[Row]:
    """Yield rows of FIELDS, most waste first. The waste is the size of all copies but one."""
    node = all_of(_FILES, where) if where else _FILES
    with contextlib.closing(sqlite3.connect("")) as database:  # a temporary file
        database.execute("CREATE TABLE groups (waste REAL, size, copies, name, urls)")
        database.executemany(
            "INSERT INTO groups VALUES (?,?,?,?,?)", _groups(index, node, progress)
        )
        ordered = "SELECT size, copies, name, urls FROM groups ORDER BY waste DESC, name LIMIT ?"
        for size, copies, name, urls in database.execute(ordered, (limit or -1,)):
            yield size * (copies - 1), size, copies, name, urls


def _groups(index: IndexView, node: Node, progress: Progress) -> Iterator[Row]:
    read, total = 0, index.results.count(node)
    for size, alike in itertools.groupby(
        index.results.stream(node, Sort("size")), attrgetter("size")
    ):
        hits = list(alike)
        progress(read := read + len(hits), total)
        by_name: dict[str, list[Hit]] = defaultdict(list)
        for hit in hits if len(hits) > 1 else ():
            by_name[fold(hit.name)].append(hit)
        for group in (each for each in by_name.values() if len(each) > 1):
            urls = sorted(index.site_urls[hit.site] + quote_path(hit.raw_path) for hit in group)
            waste = float(size * (len(group) - 1))  # it may pass 64 bits
            yield waste, size, len(group), group[0].name, " ".join(urls[:_MOST_URLS])
