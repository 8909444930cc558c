"""The entries whose names hold a piece of text, or match a glob."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Sequence

from ftpcrawl.search.index.collation import name_of
from ftpcrawl.search.index.lookup import Lookup, TooComplexError
from ftpcrawl.search.index.matches import Match, either, every
from ftpcrawl.search.index.schema import EDGE, QUAD, SPACE, tag
from ftpcrawl.search.query import globs
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.query.globs import ANY_ONE, ANY_RUN

_FIELD_OF_LENGTH = {1: "short", 2: "short", 3: "trigrams"}
_QUAD = re.compile(f"(?=({QUAD}))")
_FEW = 50  # reading this many records costs less than opening a column of text
_MOST_CHECKED = 60_000  # candidates; tantivy gives at most 65,000 distinct values
_MANY = 5_000  # entries, whose positions take longer to read than a union does
_FAR = 1_000_000  # positions
# Costs, in the budget's nanoseconds.
_NAME_IN_COLUMN, _NAME_IN_WALK, _NAME_IN_LIST = 3_000, 350, 1_500

_NameTest = Callable[[str], object]


def containing(lookup: Lookup, piece: str) -> Match:
    """Match the names that hold this piece, and some others too unless `_is_exact(piece)`."""
    piece = piece.replace(" ", SPACE)
    if ANY_ONE not in piece and len(piece) in _FIELD_OF_LENGTH:
        return lookup.term(_FIELD_OF_LENGTH[len(piece)], piece)
    if re.fullmatch(QUAD, piece):
        return lookup.term("quads", piece)
    trigrams, parts = [], []
    for run in re.finditer(f"[^{ANY_ONE}]+", piece):
        start, end = run.span()
        if end - start >= 3:
            # Trigrams that cover the run prove as much as all of them would.
            starts = dict.fromkeys([*range(start, end - 3, 3), end - 3])
            trigrams += [(at, piece[at : at + 3]) for at in starts]
        elif run[0] != EDGE:
            parts.append(lookup.term("short", run[0]))
    if trigrams:
        parts.append(_phrase(lookup, trigrams, piece))
    return every(parts) if parts else lookup.everything()


def _phrase(lookup: Lookup, trigrams: list[tuple[int, str]], piece: str) -> Match:
    """Positions are slow to read, so plain terms settle as many entries as they can."""
    plain = lookup.rarest([("trigrams", trigram) for _, trigram in trigrams])
    if len(trigrams) == 1 or not plain.size:
        return plain
    phrase = lookup.phrase("trigrams", trigrams, plain)
    quads = [("quads", quad) for quad in _QUAD.findall(piece)]
    if quads and 2 * (quad := lookup.rarest(quads)).size < plain.size:
        plain, phrase = quad, every([quad, phrase]).as_one(quad)
    if plain.size < _MANY:
        return phrase
    is_ending = piece.startswith(".")
    sure = lookup.term("tags", tag("ext", piece[1:])) if is_ending else lookup.term("words", piece)
    if 2 * sure.size < plain.size:
        return phrase
    doubtful = every([plain], without=[sure]).as_one(plain, max(plain.size - sure.size, 1))
    return either([sure, every([doubtful, phrase]).as_one(plain, doubtful.size)]).as_one(plain)


def matching_glob(lookup: Lookup, glob: str, among: Sequence[Match] = ()) -> Match:
    """The answer need only be right for the entries that are in all of `among`."""
    plain = globs.without_classes(glob)
    pieces = [piece for piece in (EDGE + plain + EDGE).split(ANY_RUN) if piece.strip(EDGE)]
    parts = [containing(lookup, piece) for piece in pieces] or [lookup.everything()]
    is_exact = plain == glob and all(map(_is_exact, pieces))
    if not _can_only_be_in_order(pieces):
        orders = [_in_order(lookup, *pair) for pair in itertools.pairwise(pieces)]
        parts += filter(None, orders)
        is_exact &= len(pieces) == 2 and all(orders) and all(map(_has_one_place, pieces))
    if is_exact:
        return every(parts)
    candidates, test = every([*parts, *among]), globs.matcher_of(glob)
    names = _names_of(lookup, candidates)
    if names is None:
        return every([*parts, _in_dictionary(lookup, glob, test, candidates.size)])
    right = {name for name in names if test(name)}
    if 2 * len(right) < len(names) or len(right) < 4:
        return lookup.one_of("name", right)
    return every(parts, without=[lookup.one_of("name", names - right)])


def _in_order(lookup: Lookup, first: str, second: str) -> Match | None:
    """Return the names where a trigram of the first piece is well before one of the second."""
    one = 0 if first.startswith(EDGE) else len(first) - 3
    other = len(second) - 3 if second.endswith(EDGE) else 0
    trigrams = first[max(one, 0) : one + 3], second[max(other, 0) : other + 3]
    if any(len(trigram) < 3 or ANY_ONE in trigram for trigram in trigrams):
        return None
    # Slop goes both ways, so this allows any distance from the least one on.
    positions = 0, len(first) - one + other + _FAR
    spaced = [trigram.replace(" ", SPACE) for trigram in trigrams]
    return lookup.phrase("trigrams", list(zip(positions, spaced, strict=True)), slop=_FAR)


def _names_of(lookup: Lookup, candidates: Match) -> set[str] | None:
    """Return None if they are too many to read."""
    total, addresses = lookup.first(candidates, _FEW)
    if total > _MOST_CHECKED:
        return None
    if total <= _FEW:
        return {fold(hit.name) for hit in lookup.hits(addresses)}
    lookup.budget.spend(candidates.cost + _NAME_IN_COLUMN * total)
    distinct = {"terms": {"field": "order", "size": _MOST_CHECKED, "order": {"_key": "asc"}}}
    buckets = lookup.searcher.aggregate(candidates.query(), {"names": distinct})["names"]["buckets"]
    return {name_of(bucket["key"]) for bucket in buckets}


def _in_dictionary(lookup: Lookup, glob: str, test: _NameTest, size: int) -> Match:
    """Test every name that begins as the glob does."""
    start = globs.runs(glob)[0]
    names = containing(lookup, EDGE + start).size if start else lookup.entries
    with contextlib.suppress(TooComplexError):
        return lookup.regex("name", globs.regex_of(glob), _NAME_IN_WALK * names, size)
    lookup.budget.spend(_NAME_IN_LIST * names)
    return lookup.any_of("name", [pair for pair in _every_name(lookup, start) if test(pair[0])])


def _every_name(lookup: Lookup, start: str) -> Iterable[tuple[str, int]]:
    """Yield those with this start, reading a part of the dictionary at a time."""
    listed = lookup.searcher.terms_with_prefix
    for each in [start] if start else [first[1:] for first, _ in listed("short", EDGE)]:
        yield from listed("name", each.replace(SPACE, " ")) if each else ()


def _is_exact(piece: str) -> bool:
    """Only trigrams have positions, so only they can be a set distance apart."""
    runs = re.split(f"{ANY_ONE}+", piece)
    return len(runs) == 1 or min(map(len, runs)) >= 3


def _has_one_place(piece: str) -> bool:
    """Return whether the trigram that `_in_order` takes from it shows where all of it is."""
    return len(piece) == 3 or EDGE in piece


def _can_only_be_in_order(pieces: list[str]) -> bool:
    """Return whether a name that has each piece must have them one after another."""
    if len(pieces) < 2:
        return True
    if sum(EDGE not in piece for piece in pieces) > 1 or ANY_ONE in "".join(pieces):
        return False
    return not any(
        one in other or other in one or any(one.endswith(other[:n]) for n in range(1, len(other)))
        for one, other in itertools.combinations(pieces, 2)
    )
