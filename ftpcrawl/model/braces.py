"""Braces as a shell reads them: `{nc,grib2}`, `{01..12}`, and one pair inside another.

Braces that hold neither a comma nor a range, such as `{GUID}`, are plain text, as is a lone one.
"""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

MOST_READINGS = 1_000
_MOST_PAIRS = 100  # each takes a level of recursion
_RANGE = re.compile(r"([0-9]{1,9})\.\.([0-9]{1,9})")


class Pair(NamedTuple):
    """The positions of two braces, and of the commas that are in them and in no inner pair."""

    start: int
    commas: list[int]
    end: int


def pairs(text: str) -> list[Pair]:
    """Return the pairs of braces, in the order in which they open."""
    found = []
    opened: list[tuple[int, list[int]]] = []
    for mark in re.finditer("[{,}]", text):
        if mark[0] == "{":
            opened.append((mark.start(), []))
        elif opened and mark[0] == ",":
            opened[-1][1].append(mark.start())
        elif opened:
            found.append(Pair(*opened.pop(), mark.start()))
    return sorted(found)


def expansions(text: str, *, also_as_written: bool = False) -> Iterator[str]:
    """Yield each text that its braces stand for. There may be very many.

    With `also_as_written`, each pair first stands for itself, since a name may have braces.
    """
    for pair in pairs(text):
        if choices := _choices(text, pair):
            break
    else:
        yield text
        return
    before, after = text[: pair.start], text[pair.end + 1 :]
    middles: Iterable[str] = (
        each for choice in choices for each in expansions(choice, also_as_written=also_as_written)
    )
    if also_as_written:
        middles = itertools.chain([text[pair.start : pair.end + 1]], middles)
    for middle in middles:
        for rest in expansions(after, also_as_written=also_as_written):
            yield before + middle + rest


def readings(glob: str) -> list[str]:
    """Return the glob as it is written, and then all else that its braces may mean.

    One that has too many meanings is read only as it is written.
    """
    return _readings(glob) or [glob]


def has_too_many(glob: str) -> bool:
    return _readings(glob) is None


def _readings(glob: str) -> list[str] | None:
    if "{" not in glob:
        return [glob]
    if len(pairs(glob)) > _MOST_PAIRS:
        return None
    found = list(itertools.islice(expansions(glob, also_as_written=True), MOST_READINGS + 1))
    return list(dict.fromkeys(filter(None, found))) if len(found) <= MOST_READINGS else None


def _choices(text: str, pair: Pair) -> Iterable[str] | None:
    if pair.commas:
        edges = itertools.pairwise([pair.start, *pair.commas, pair.end])
        return [text[start + 1 : end] for start, end in edges]
    if not (ends := _RANGE.fullmatch(text, pair.start + 1, pair.end)):
        return None
    width = max(len(end) if end.startswith("0") else 1 for end in ends.groups())
    low, high = sorted(map(int, ends.groups()))
    return (f"{number:0{width}}" for number in range(low, high + 1))
