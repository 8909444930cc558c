"""Compare two folders by relative path and size, and admit what neither listing shows."""

import contextlib
import functools
import itertools
import sqlite3
import unicodedata
from collections.abc import Iterable, Iterator
from operator import itemgetter
from posixpath import dirname
from typing import NamedTuple

from ftpcrawl.model.entries import DIR, FILE, LINK
from ftpcrawl.model.listings import COMPLETE
from ftpcrawl.model.local_names import local_path
from ftpcrawl.model.paths import join
from ftpcrawl.model.tree import Tree, TreeEntry
from ftpcrawl.operations.files.matching_names import match_by_text
from ftpcrawl.operations.files.sides import Side
from ftpcrawl.operations.files.unequal_entries import unequal_entries
from ftpcrawl.row_types import DifferenceRow
from ftpcrawl.rows import Row

FIELDS = DifferenceRow._fields
ONLY_IN, SIZE, UNKNOWN = ("only_a", "only_b"), "size", "unknown"


class _Node(NamedTuple):
    path: bytes  # relative to the top, which is empty
    type: str
    size: int | None  # of a link, that of the file that it leads to
    is_whole: bool  # False for a folder that was not listed in full
    target: bytes | None  # of a link
    is_implied: bool


_COLUMNS = ", ".join(_Node._fields)


def differences(a: Side, b: Side) -> Iterator[Row]:
    """Yield rows of FIELDS by path. A folder has one only if it is empty, or not fully listed."""
    with contextlib.closing(sqlite3.connect("")) as database:  # a temporary file
        database.execute(
            f"CREATE TABLE nodes (side, key, {_COLUMNS}, spelling, PRIMARY KEY (key, side, path))"
            " WITHOUT ROWID"
        )
        # wget saves a name in the server's bytes, so a local one may be in the other's charset.
        charsets = [side.tree.charset or a.tree.charset or b.tree.charset for side in (a, b)]
        row_of = [_Keys(*each).row for each in zip((a, b), charsets, strict=True)]
        found = unequal_entries(a, b, has_one_charset=charsets[0] == charsets[1])
        rows = ((number, *row_of[number](entry)) for number, entry in found)
        database.executemany("INSERT OR IGNORE INTO nodes VALUES (?,?,?,?,?,?,?,?,?)", rows)
        _keep_spellings_apart(database)
        match_by_text(database)
        yield from _Comparison(database, (a, b)).rows()


class _Keys:
    """Makes one side's rows of the table of nodes.

    A key is the name that `get` gives, with its accents composed. A folder's ends in a slash, so
    its entries follow it. The spelling is the key before composing, or None if that is the same.
    """

    def __init__(self, side: Side, charset: str | None) -> None:
        self._tree, self._charset = side.tree, charset
        self._skipped = len(join(side.top, b""))
        self._has_stale_entries = functools.cache(functools.partial(_has_stale_entries, side.tree))

    def row(self, entry: TreeEntry) -> Row:
        path, kind, size, target = entry.path[self._skipped :], entry.type, entry.size, None
        spelling = path and local_path(path, self._charset)
        if kind == DIR and path:
            spelling += b"/"
        elif kind == LINK:
            end = self._tree.resolve(entry)
            is_file = end and end.type == FILE and not self._has_stale_entries(dirname(end.path))
            size = end.size if end and is_file else None
            if entry.target:
                target = _composed(local_path(entry.target.rstrip(b"/"), self._charset))
        key = _composed(spelling)
        node = _Node(path, kind, size, entry.status == COMPLETE, target, entry.is_implied)
        return key, *node, None if key == spelling else spelling


def _has_stale_entries(tree: Tree, folder: bytes) -> bool:
    entry = tree.entry(folder)
    return bool(entry and entry.leaves_stale) or bool(tree.gap_above(folder))


def _composed(text: bytes) -> bytes:
    return text if text.isascii() else unicodedata.normalize("NFC", text.decode()).encode()


def _keep_spellings_apart(database: sqlite3.Connection) -> None:
    """Undo the composing of each name that one side has in two spellings, for they are two."""
    query = (
        "SELECT key FROM nodes WHERE key IN (SELECT key FROM nodes WHERE spelling NOT NULL)"
        " GROUP BY key, side HAVING count(DISTINCT ifnull(spelling, key)) > 1"
    )
    ambiguous = {key.rstrip(b"/") for (key,) in database.execute(query)}

    def respelled(key: bytes, spelling: bytes) -> bytes:
        names = key.split(b"/")
        paths = itertools.accumulate(names, join)
        return b"/".join(
            spelled if path in ambiguous else name
            for path, name, spelled in zip(paths, names, spelling.split(b"/"), strict=True)
        )

    if ambiguous:
        database.create_function("respelled", 2, respelled)
        database.execute("UPDATE nodes SET key = respelled(key, spelling) WHERE spelling NOT NULL")


def _paired(rows: Iterable[Row]) -> Iterator[dict[int, _Node]]:
    """Pair the nodes of one key by side. Of several that read alike, equal bytes go together."""
    sides: tuple[list[_Node], list[_Node]] = [], []
    for row in rows:
        sides[row[1]].append(_Node._make(row[2:]))
    if len(sides[0]) + len(sides[1]) > 2:
        shared = {node.path for node in sides[0]} & {node.path for node in sides[1]}
        for nodes in sides:
            nodes.sort(key=lambda node: node.path not in shared)
    for pair in itertools.zip_longest(*sides):
        yield {side: node for side, node in enumerate(pair) if node}


class _Comparison:
    def __init__(self, database: sqlite3.Connection, sides: tuple[Side, Side]) -> None:
        self._database, self._sides = database, sides
        self._is_one_place = sides[0].url == sides[1].url

    def rows(self) -> Iterator[Row]:
        query = f"SELECT key, side, {_COLUMNS} FROM nodes ORDER BY key, side, path"
        stored = self._database.execute(query)
        for key, group in itertools.groupby(stored, itemgetter(0)):
            for sides in _paired(group):
                if difference := self._difference(key, sides):
                    kind = next(iter(sides.values())).type
                    both = (sides[side].size if side in sides else None for side in (0, 1))
                    yield key.decode().rstrip("/") or ".", difference, kind, *both

    def _difference(self, key: bytes, sides: dict[int, _Node]) -> str | None:
        if len(sides) == 2 and sides[0].is_implied and sides[1].is_implied and self._is_one_place:
            return None  # nothing was ever crawled there but its starts, which are compared
        if not all(node.is_whole for node in sides.values()):
            return UNKNOWN
        if len(sides) == 2:
            a, b = sides[0], sides[1]
            if None not in (a.size, b.size):
                return None if a.size == b.size else SIZE
            is_same_link = a.size == b.size and a.target and a.target == b.target
            return None if a.type == DIR or is_same_link else UNKNOWN
        ((side, node),) = sides.items()
        if node.type == DIR and self._has_entries(key, side):
            return None
        if node.type == LINK and node.size is None and self._at(key + b"/", 1 - side):
            return None  # the entries of the other side's folder are compared in its place
        return ONLY_IN[side] if self._surely_lacks(1 - side, key, node) else UNKNOWN

    def _surely_lacks(self, side: int, key: bytes, node: _Node) -> bool:
        top, excluded = self._sides[side].top, self._sides[side].excluded
        if excluded and excluded(join(top, node.path)):
            return False
        path = key.rstrip(b"/")
        if node.type != DIR:
            path = dirname(path)
        while not (folder := self._at(path and path + b"/", side)) and path:
            link = self._at(path, side)
            if link and link.type == LINK and link.size is None:
                return False
            path = dirname(path)
        return bool(folder and folder.is_whole)

    def _at(self, key: bytes, side: int) -> _Node | None:
        query = f"SELECT {_COLUMNS} FROM nodes WHERE key = ? AND side = ? ORDER BY is_whole"
        row = self._database.execute(query, (key, side)).fetchone()
        return row and _Node(*row)

    def _has_entries(self, key: bytes, side: int) -> bool:
        query = "SELECT 1 FROM nodes WHERE key > ? AND key < ? AND side = ?"
        return bool(self._database.execute(query, (key, key[:-1] + b"0", side)).fetchone())
