"""Pair those names of a comparison that are one text, though their sides' charsets hid that."""

import itertools
import sqlite3
from collections.abc import Iterator
from operator import itemgetter
from posixpath import basename, dirname

from ftpcrawl.model.names import NameIndex, is_utf8

_LONE = (
    "SELECT folder_of(key) AS folder, side, path, key FROM nodes AS one"
    " WHERE CAST(path AS TEXT) GLOB '*[^ -~]*'"
    " AND NOT EXISTS (SELECT 1 FROM nodes WHERE key = one.key AND side != one.side) ORDER BY folder"
)


def match_by_text(database: sqlite3.Connection) -> None:
    """Give one key to each such pair in the table of nodes, and so to what lies below them."""
    database.create_function("folder_of", 1, lambda key: dirname(key.rstrip(b"/")))
    database.create_function("rekeyed", 3, lambda key, old, new: new + key[len(old) :])
    update = "UPDATE OR IGNORE nodes SET key = rekeyed(key, ?1, ?2) WHERE side = ?3 AND key"
    has_new_folders = True
    while has_new_folders:  # their entries can be paired only now
        has_new_folders = False
        for old, new, side in list(_pairs(database)):
            if old.endswith(b"/"):
                end = old[:-1] + b"0"  # "0" follows "/"
                moved = database.execute(f"{update} >= ?1 AND key < ?4", (old, new, side, end))
                has_new_folders |= moved.rowcount > 1
            else:
                database.execute(f"{update} = ?1", (old, new, side))


def _pairs(database: sqlite3.Connection) -> Iterator[tuple[bytes, bytes, int]]:
    """Yield a key, the key to put for it, and its side. A name in UTF-8 keeps its key."""
    for _, rows in itertools.groupby(database.execute(_LONE), itemgetter(0)):
        keys: tuple[dict[bytes, bytes], dict[bytes, bytes]] = {}, {}  # by name, for each side
        for _, side, path, key in rows:
            keys[side][basename(path) + (b"/" if key.endswith(b"/") else b"")] = key
        in_a, in_b = map(NameIndex, keys)
        for a in keys[0]:
            if (b := in_b.find(a)) and in_a.find(b) == a:
                yield (keys[0][a], keys[1][b], 0) if is_utf8(b) else (keys[1][b], keys[0][a], 1)
