"""Compare two folders by relative path and size, and admit what neither listing shows."""

import contextlib
import itertools
import posixpath
import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator
from operator import itemgetter
from pathlib import Path

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries import lookup
from ftpcrawl.catalog.entries.documents import is_directory
from ftpcrawl.errors import UsageError
from ftpcrawl.listing.entries import DIR, LINK
from ftpcrawl.model.local_names import local_path
from ftpcrawl.operations import sizes
from ftpcrawl.operations.trees import Catalogued, Local, Node
from ftpcrawl.rows import Row

FIELDS = ("path", "difference", "type", "size_a", "size_b")
ONLY_IN, SIZE, UNKNOWN = ("only_a", "only_b"), "size", "unknown"
Tree = Catalogued | Local


def tree_at(text: str, open_catalog: Callable[[], Catalog]) -> Tree:
    """Return the local folder of that name if there is one, and otherwise the catalogued one."""
    path = Path(text).expanduser()
    if "://" not in text and text and path.is_dir():
        return Local(path)
    if "://" not in text and (path.exists() or not re.match(r"[^/]*\w[.:@]\w|\[", text)):
        raise UsageError(f"{text} is neither a local folder nor a URL.")
    catalog = open_catalog()
    (site, top), entry = sizes.entry_at(catalog, text)
    if (entry and not is_directory(entry)) or not lookup.has_folder(catalog, site, top):
        raise UsageError("The catalogue has no directory at that URL; crawl it first.")
    return Catalogued(catalog, site, top)


def differences(a: Tree, b: Tree) -> Iterator[Row]:
    """Yield rows of FIELDS by path. A folder has one only if it is empty, or not fully listed."""
    with contextlib.closing(sqlite3.connect("")) as database:  # a temporary file
        database.execute(
            "CREATE TABLE nodes (key, side, path, type, size, is_whole, PRIMARY KEY (key, side))"
            " WITHOUT ROWID"
        )
        for side, tree in enumerate((a, b)):
            # wget saves a name in the server's bytes, so a local one may be in the other's charset.
            _load(database, side, tree, tree.charset or a.charset or b.charset)
        yield from _Comparison(database, (a, b)).rows()


def _load(database: sqlite3.Connection, side: int, tree: Tree, charset: str | None) -> None:
    """A key is the name that `get` gives. A folder's ends in a slash, so its entries follow it."""
    insert = "INSERT OR IGNORE INTO nodes VALUES (?,?,?,?,?,?)"
    for node in tree.nodes():
        key = node.path and local_path(node.path, charset) + b"/" * (node.type == DIR)
        key = key if key.isascii() else unicodedata.normalize("NFC", key.decode()).encode()
        if not database.execute(insert, (key, side, *node)).rowcount and node.type != DIR:
            database.execute(insert, (key + b"\0" + node.path, side, *node))  # they read alike


class _Comparison:
    def __init__(self, database: sqlite3.Connection, trees: tuple[Tree, Tree]) -> None:
        self._database, self._trees = database, trees

    def rows(self) -> Iterator[Row]:
        stored = self._database.execute("SELECT * FROM nodes ORDER BY key, side")
        for key, group in itertools.groupby(stored, itemgetter(0)):
            sides = {row[1]: Node(*row[2:]) for row in group}
            kind = next(iter(sides.values())).type
            if difference := self._difference(key, sides):
                both = (sides[side].size if side in sides else None for side in (0, 1))
                yield key.partition(b"\0")[0].decode().rstrip("/") or ".", difference, kind, *both

    def _difference(self, key: bytes, sides: dict[int, Node]) -> str | None:
        if not all(node.is_whole for node in sides.values()):
            return UNKNOWN
        if len(sides) == 2:
            a, b = sides[0], sides[1]
            if None not in (a.size, b.size):
                return None if a.size == b.size else SIZE
            return None if a.type == b.type and a.type in (DIR, LINK) else UNKNOWN
        ((side, node),) = sides.items()
        if node.type == DIR and self._has_entries(key, side):
            return None
        if node.type == LINK and node.size is None and self._at(key + b"/", 1 - side):
            return None  # the entries of the other side's folder are compared in its place
        return ONLY_IN[side] if self._surely_lacks(1 - side, key, node) else UNKNOWN

    def _surely_lacks(self, side: int, key: bytes, node: Node) -> bool:
        if self._trees[side].leaves_out(node.path):
            return False
        path = key.partition(b"\0")[0].rstrip(b"/")
        if node.type != DIR:
            path = posixpath.dirname(path)
        while not (folder := self._at(path and path + b"/", side)) and path:
            link = self._at(path, side)
            if link and link.type == LINK and link.size is None:
                return False
            path = posixpath.dirname(path)
        return bool(folder and folder.is_whole)

    def _at(self, key: bytes, side: int) -> Node | None:
        query = "SELECT path, type, size, is_whole FROM nodes WHERE key = ? AND side = ?"
        row = self._database.execute(query, (key, side)).fetchone()
        return row and Node(*row)

    def _has_entries(self, key: bytes, side: int) -> bool:
        query = "SELECT 1 FROM nodes WHERE key > ? AND key < ? AND side = ?"
        return bool(self._database.execute(query, (key, key[:-1] + b"0", side)).fetchone())
