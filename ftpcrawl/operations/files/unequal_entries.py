"""Sift out the entries that two sides plainly share, which is nearly all, and costs little."""

import contextlib
import itertools
import marshal
import sqlite3
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any

from ftpcrawl.model.entries import DIR, FILE
from ftpcrawl.model.listings import COMPLETE, PENDING
from ftpcrawl.model.paths import join
from ftpcrawl.model.tree import Part, TreeEntry
from ftpcrawl.operations.files.sides import Side

Found = tuple[int, TreeEntry]  # a side's number, and an entry that has no text and no time
_File = tuple[Any, ...]  # its name, type, size and target
_MOST_SIFTED = 300_000  # files of one folder on both sides, which are held in memory
_as_file = itemgetter(0, 1, 2, 5)


def unequal_entries(a: Side, b: Side, *, has_one_charset: bool) -> Iterator[Found]:
    """Yield all entries that could bear on a difference, and the folders above them.

    What is stale is left out, so that it comes out as unknown.
    """
    with contextlib.closing(sqlite3.connect("")) as database:  # a temporary file
        database.execute("CREATE TABLE parts (key, side, status, is_implied, files)")
        for number, side in enumerate((a, b)):
            database.executemany("INSERT INTO parts VALUES (?, ?, ?, ?, ?)", _rows(number, side))
        database.execute("CREATE INDEX by_key ON parts (key)")
        above: list[tuple[bytes, list[Found]]] = []  # folders that have not been yielded
        stored = database.execute("SELECT * FROM parts ORDER BY key")
        for key, rows in itertools.groupby(stored, itemgetter(0)):
            while above and not key.startswith(above[-1][0]):
                above.pop()
            folder = _Folder(key, (a.top, b.top), rows)
            files = folder.unequal_files(has_one_charset=has_one_charset)
            first = list(itertools.islice(files, 1))
            if first or not folder.is_plain:
                yield from (each for _, found in above for each in found)
                yield from itertools.chain(first, files, folder.itself())
                above.clear()
            else:
                above.append((key, folder.itself()))


def _rows(number: int, side: Side) -> Iterator[tuple[object, ...]]:
    """A key is a folder's relative path and a slash, so all that is below the folder follows it."""
    skipped = len(join(side.top, b""))
    for path, folder, files in _parts(side):
        key = path[skipped:] + b"/" if path != side.top else b""
        state = (folder.status, folder.is_implied) if folder else (None, None)
        yield key, number, *state, marshal.dumps(list(map(_as_file, files)), 2)


def _parts(side: Side) -> Iterable[Part]:
    """One side of a comparison with the past may have no folder."""
    tree, top = side.tree, side.top
    parts = tree.fresh_parts(top, side.only)
    if first := next(parts, None):
        return itertools.chain([first], parts)
    is_absent = tree.seems_absent(top) and not tree.gap_above(top)
    is_known = is_absent and not (side.excluded and side.excluded(top))
    return [Part(top, TreeEntry(top, "", DIR, status=COMPLETE if is_known else PENDING), ())]


class _Folder:
    """One relative path, with the parts that either side has of it."""

    def __init__(self, key: bytes, tops: tuple[bytes, bytes], rows: Iterator[Any]) -> None:
        self._key, self._tops, self._rows = key, tops, rows
        self._states: list[tuple[int, Any, bool]] = []

    @property
    def is_plain(self) -> bool:
        """True if both sides have listed it, and no other spelling could be taken for it."""
        statuses = [status for _, status, _ in self._states]
        return statuses == [COMPLETE, COMPLETE] and self._key.isascii()

    def itself(self) -> list[Found]:
        return [
            (side, TreeEntry(self._path(side), "", DIR, status=status, is_implied=is_implied))
            for side, status, is_implied in self._states
        ]

    def unequal_files(self, *, has_one_charset: bool) -> Iterator[Found]:
        """Yield its files, less those that both sides have under one name and in one size."""
        held: tuple[list[_File], list[_File]] = [], []
        parts = self._parts()
        for side, files in parts:
            held[side].extend(files)
            if len(held[0]) + len(held[1]) > _MOST_SIFTED:
                break
        else:
            if has_one_charset or self._key.isascii():
                held = _sifted(*held, has_one_charset=has_one_charset)
        for side, files in itertools.chain(enumerate(held), parts):
            for name, kind, size, target in files:
                yield side, TreeEntry(join(self._path(side), name), "", kind, size, target=target)

    def _parts(self) -> Iterator[tuple[int, list[_File]]]:
        for _, side, status, is_implied, files in self._rows:
            if status:
                self._states.append((side, status, is_implied))
            yield side, marshal.loads(files)

    def _path(self, side: int) -> bytes:
        return join(self._tops[side], self._key[:-1]) if self._key else self._tops[side]


def _sifted(
    a: list[_File], b: list[_File], *, has_one_charset: bool
) -> tuple[list[_File], list[_File]]:
    shared = {each for each in set(a).intersection(b) if each[1] == FILE and each[2] is not None}
    if len(shared) == len(a) == len(b) and has_one_charset:
        return [], []
    # Whether two names outside ASCII are one can depend on the other such names in their folder.
    others = (each for each in itertools.chain(a, b) if each not in shared)
    if not (has_one_charset and all(each[0].isascii() for each in others)):
        shared = {each for each in shared if each[0].isascii()}
    return [each for each in a if each not in shared], [each for each in b if each not in shared]
