"""The streams and lists of rows that the API gives. In pandas they have columns even if empty.

`pandas.DataFrame(rows)` takes its columns from the first row, and has no hook for rows that are
empty, whatever their type. But it takes a dict's keys as columns, and `isinstance` believes an
object's `__class__`. So empty rows pass for a dict of empty columns. They do so to that constructor
alone, since other code, such as a JSON encoder, must go on seeing a list or an iterator.
"""

import sys
from collections.abc import Generator, Iterable, Sequence
from itertools import chain
from types import FrameType
from typing import TYPE_CHECKING, Self, TypeVar

_T = TypeVar("_T")


def _is_finding_columns(asker: FrameType) -> bool:
    """True if this frame is the constructor of a DataFrame that was given no `columns`."""
    place = asker.f_globals.get("__name__"), asker.f_code.co_name
    return place == ("pandas.core.frame", "__init__") and asker.f_locals.get("columns") is None


class _KeepsColumns:
    fields: Sequence[str]
    _has_posed = False  # as a dict, whose `keys` and items pandas asks for next

    def _is_empty(self) -> bool:
        raise NotImplementedError

    if not TYPE_CHECKING:  # none of this is for a program to use

        @property
        def __class__(self):
            asker = sys._getframe(1)
            if _is_finding_columns(asker) and self._is_empty():
                self._has_posed = True
                return dict
            return type(self)

        def __getattr__(self, name):
            if name == "keys" and self._has_posed:
                return lambda: self.fields
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

        def __getitem__(self, key):
            if isinstance(key, str) and key in self.fields and self._has_posed:
                # An empty list would become floats, which have no `.str`.
                return sys.modules["pandas"].Series(dtype=object)
            if isinstance(self, list):
                return super().__getitem__(key)
            raise TypeError("Rows are streamed, so they have no index; call list() on them first.")


class RowStream(_KeepsColumns, chain[_T]):
    """An iterator of rows. As a `chain`, it adds no Python call to the cost of a row."""

    _source: Generator[_T]
    _read_ahead: list[_T]

    def __new__(cls, fields: Sequence[str], source: Generator[_T]) -> Self:
        read_ahead: list[_T] = []
        self = super().__new__(cls, source, read_ahead)
        self.fields, self._source, self._read_ahead = fields, source, read_ahead
        return self

    def close(self) -> None:
        """Stop reading, and release whatever gives the rows."""
        self._source.close()

    def _is_empty(self) -> bool:
        self._read_ahead.extend(self._source)  # pandas is about to read them all anyway
        return not self._read_ahead


class _EmptyList(_KeepsColumns, list[_T]):
    def _is_empty(self) -> bool:
        return not self  # a program may have added to it


def row_list(fields: Sequence[str], rows: Iterable[_T]) -> list[_T]:
    if listed := list(rows):
        return listed
    empty = _EmptyList[_T]()
    empty.fields = fields
    return empty
