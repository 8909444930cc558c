"""Compare two folders by relative path and size, and admit what neither listing shows."""

import contextlib
import functools
import itertools
import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from posixpath import dirname
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import logins
from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import DIR, FILE, LINK
from ftpcrawl.model.globs import Exclusion, exclusion
from ftpcrawl.model.listings import COMPLETE
from ftpcrawl.model.local_names import local_path
from ftpcrawl.model.paths import join
from ftpcrawl.model.tree import Tree
from ftpcrawl.operations.files.local_tree import LocalTree
from ftpcrawl.operations.files.matching_names import match_by_text
from ftpcrawl.operations.search import sizes
from ftpcrawl.rows import Row

FIELDS = ("path", "difference", "type", "size_a", "size_b")
ONLY_IN, SIZE, UNKNOWN = ("only_a", "only_b"), "size", "unknown"


class Side(NamedTuple):
    """One of the two folders."""

    tree: Tree
    top: bytes
    excluded: Exclusion | None = None  # what the tree would not have, even if it were there


class _Node(NamedTuple):
    path: bytes  # relative to the top, which is empty
    type: str
    size: int | None  # of a link, that of the file that it leads to
    is_whole: bool  # False for a folder that was not listed in full
    target: bytes | None  # of a link


_COLUMNS = ", ".join(_Node._fields)


def local_side(folder: Path) -> Side:
    top = bytes(folder.resolve())
    return Side(LocalTree([top]), top)


def side_at(text: str, open_catalog: Callable[[], Catalog]) -> Side:
    """Return the local folder of that name if there is one, and otherwise the catalogued one."""
    path = Path(text).expanduser()
    if "://" not in text and text and path.is_dir():
        return local_side(path)
    if "://" not in text and (path.exists() or not re.match(r"[^/]*\w[.:@]\w|\[", text)):
        raise UsageError(f"{text} is neither a local folder nor a URL.")
    catalog = open_catalog()
    (site, top), entry = sizes.entry_at(catalog, text)
    if not entry or entry.type != DIR:
        raise UsageError("The catalogue has no directory at that URL; crawl it first.")
    options = logins.options_of(catalog, site)
    return Side(StoredTree(catalog, site), top, exclusion(options.exclude, options.charset))


def differences(a: Side, b: Side) -> Iterator[Row]:
    """Yield rows of FIELDS by path. A folder has one only if it is empty, or not fully listed."""
    with contextlib.closing(sqlite3.connect("")) as database:  # a temporary file
        database.execute(
            f"CREATE TABLE nodes (key, side, {_COLUMNS}, spelling, PRIMARY KEY (key, side, path))"
            " WITHOUT ROWID"
        )
        for number, side in enumerate((a, b)):
            # wget saves a name in the server's bytes, so a local one may be in the other's charset.
            rows = _keyed(number, side, side.tree.charset or a.tree.charset or b.tree.charset)
            database.executemany("INSERT OR IGNORE INTO nodes VALUES (?,?,?,?,?,?,?,?)", rows)
        _keep_spellings_apart(database)
        match_by_text(database)
        yield from _Comparison(database, (a, b)).rows()


def _keyed(number: int, side: Side, charset: str | None) -> Iterator[Row]:
    """Yield the rows of the table of nodes. What is stale has none, so it comes out as unknown.

    A key is the name that `get` gives, with its accents composed. A folder's ends in a slash, so
    its entries follow it. The spelling is the key before composing, or None if that is the same.
    """
    tree, skipped = side.tree, len(join(side.top, b""))
    has_stale_entries = functools.cache(functools.partial(_has_stale_entries, tree))
    for entry in tree.fresh_below(side.top):
        path, kind, size, target = entry.path[skipped:], entry.type, entry.size, None
        spelling = path and local_path(path, charset)
        if kind == DIR and path:
            spelling += b"/"
        elif kind == LINK:
            end = tree.resolve(entry)
            is_file = end and end.type == FILE and not has_stale_entries(dirname(end.path))
            size = end.size if end and is_file else None
            if entry.target:
                target = _composed(local_path(entry.target.rstrip(b"/"), charset))
        key, is_whole = _composed(spelling), entry.status == COMPLETE
        yield key, number, path, kind, size, is_whole, target, None if key == spelling else spelling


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
        _, top, excluded = self._sides[side]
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
