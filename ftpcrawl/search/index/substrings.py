"""Queries for the names that hold a piece of text, or that match a glob."""

import fnmatch
import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any

from tantivy import Occur, Query, Searcher

from ftpcrawl.search.index.schema import EDGE, SCHEMA, SPACE, STATE_TAG, hit_of
from ftpcrawl.search.query.ast import ANY_ONE, ANY_RUN, QueryError
from ftpcrawl.search.query.folding import fold

# An aggregation takes matches in blocks and scores none, so it counts several times faster.
COUNT = {"total": {"filter": "*"}}
FEW = 40  # reading this many records costs less than opening one column of every segment
_MOST_CHECKED = 30_000  # past this many candidates, reading every distinct name is faster

_NameTest = Callable[[str], object]


def term(field: str, value: str) -> Query:
    return Query.term_query(SCHEMA, field, value, "basic")


def everything() -> Query:
    return Query.all_query().and_must_not_match(term("tags", STATE_TAG))


def every(queries: list[Query]) -> Query:
    if len(queries) < 2:
        return queries[0] if queries else everything()
    return Query.boolean_query([(Occur.Must, query) for query in queries])


def either(queries: list[Query]) -> Query:
    if len(queries) == 1:
        return queries[0]
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def scoring(score: float, query: Query) -> Query:
    return Query.const_score_query(query, score)


def one_of(field: str, values: Sequence[str]) -> Query:
    if len(values) > 8:
        return Query.term_set_query(SCHEMA, field, values)
    return either([term(field, value) for value in values])


def phrase(field: str, tokens: list[tuple[int, str]]) -> Query:
    if len(tokens) == 1:
        return term(field, tokens[0][1])
    return Query.phrase_query(SCHEMA, field, list(tokens))


def containing(piece: str) -> Query:
    """Exact if `_is_exact(piece)`. Otherwise it matches some other names too."""
    trigrams, short = [], []
    for run in re.finditer(f"[^{ANY_ONE}]+", piece := piece.replace(" ", SPACE)):
        if len(run[0]) >= 3:
            # Trigrams that cover the run prove as much as all of them would.
            starts = dict.fromkeys([*range(run.start(), run.end() - 3, 3), run.end() - 3])
            trigrams += [(start, piece[start : start + 3]) for start in starts]
        elif run[0] != EDGE:
            short.append(term("short", run[0]))
    return every([phrase("trigrams", trigrams), *short] if trigrams else short)


def matching_glob(searcher: Searcher, glob: str) -> Query:
    pieces = [piece for piece in (EDGE + glob + EDGE).split(ANY_RUN) if piece.strip(EDGE)]
    candidates = every([containing(piece) for piece in pieces])
    if all(map(_is_exact, pieces)) and _can_only_be_in_order(pieces):
        return candidates
    return _checked(searcher, candidates, glob_test(glob)) or matching_pattern("name", "", glob)


def with_whole_numbers(searcher: Searcher, candidates: Query, piece: str) -> Query:
    """Those of the candidates where no digit carries on a number at either end of the piece."""
    before, after = ("[^0-9]" if end.isdigit() else "." for end in (piece[0], piece[-1]))
    if before == after == ".":
        return candidates
    pattern = f"(?:.*{before})?%s(?:{after}.*)?"
    checked = _checked(searcher, candidates, re.compile(pattern % re.escape(piece)).fullmatch)
    return checked or every([candidates, _matching_regex("name", pattern % _regex_of(piece))])


def _checked(searcher: Searcher, candidates: Query, matches: _NameTest) -> Query | None:
    """Those whose names pass the test. None if they are too many to read."""
    found: Any = searcher.search(candidates, FEW)
    if found.count > _MOST_CHECKED:
        return None
    if found.count <= FEW:
        names = [fold(hit_of(searcher.doc(address)).name) for _, address in found.hits]
    else:
        distinct = {"terms": {"field": "name", "size": _MOST_CHECKED, "order": {"_key": "asc"}}}
        buckets = searcher.aggregate(candidates, {"names": distinct})["names"]["buckets"]
        names = [bucket["key"] for bucket in buckets]
    wrong = [name for name in names if not matches(name)]
    if not wrong:
        return candidates
    return candidates.and_must_not_match(Query.term_set_query(SCHEMA, "name", wrong))


def glob_test(glob: str) -> _NameTest:
    shell_glob = re.sub(r"[*?\[]", r"[\g<0>]", glob).replace(ANY_RUN, "*").replace(ANY_ONE, "?")
    return re.compile(fnmatch.translate(shell_glob)).match


def matching_pattern(field: str, prefix: str, glob: str) -> Query:
    """Walks the field's dictionary, from `prefix` on."""
    return _matching_regex(field, _regex_of(prefix + glob))


def _regex_of(glob: str) -> str:
    marks = {ANY_RUN: ".*", ANY_ONE: "."}
    return "".join(marks.get(each) or f"\\x{{{ord(each):x}}}" for each in glob)


def _matching_regex(field: str, pattern: str) -> Query:
    try:
        return Query.regex_query(SCHEMA, field, pattern)
    except ValueError:
        raise QueryError("A glob or path is too complex; shorten it or use fewer `?`.") from None


def count(searcher: Searcher, query: Query) -> int:
    return int(searcher.aggregate(query, COUNT)["total"]["doc_count"])


def grams(piece: str) -> list[tuple[str, str]]:
    """Fields and terms that every name has which holds the piece, or matches it as a glob."""
    runs = re.findall(f"[^{ANY_RUN}{ANY_ONE}]+", piece.replace(" ", SPACE))
    trigrams = [("trigrams", run[at : at + 3]) for run in runs for at in range(len(run) - 2)]
    return trigrams or [("short", run) for run in runs]


def _is_exact(piece: str) -> bool:
    """Only trigrams have positions, so only they can be a set distance apart."""
    runs = re.split(f"{ANY_ONE}+", piece)
    return len(runs) == 1 or min(map(len, runs)) >= 3


def _can_only_be_in_order(pieces: list[str]) -> bool:
    """Whether a name that has each piece must have them one after another."""
    if len(pieces) < 2:
        return True
    if sum(EDGE not in piece for piece in pieces) > 1 or ANY_ONE in "".join(pieces):
        return False
    return not any(
        one in other or other in one or any(one.endswith(other[:n]) for n in range(1, len(other)))
        for one, other in itertools.combinations(pieces, 2)
    )
