"""Sets of entries, each with its tantivy query, a bound on its size, and the cost of a pass.

tantivy cannot skip ahead in a union of phrases. So the rarest part of a conjunction guides the
others: each phrase in a union is joined with a cheap query that all of that part's entries match.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from tantivy import Occur, Query

_SEEK = 150  # nanoseconds to skip to one entry
_MERGE = 3  # for each entry of a union's parts
_MOST_IN_OUTLINE = 32


class Match:
    """What one query of tantivy's finds. `Every` and `Either` combine them."""

    size: int  # at most
    cost: float
    outline: Query | None  # of plain terms, and true of all its entries
    best: float = 0  # of its entries' scores
    is_single = True  # no conjunction, so `size` is a fair guess

    def __init__(self, query: Query, size: int, cost: float, outline: Query | None = None) -> None:
        self._query, self.size, self.cost, self.outline = query, size, cost, outline

    def query(self, guide: "Match | None" = None, *, is_in_union: bool = False) -> Query:
        """Return a query that need only be right for the entries of the guide."""
        if guide and is_in_union and self.outline not in (None, self._query):
            return _guided(self._query, self, guide)
        return self._query

    def cost_among(self, entries: int) -> float:
        """Return the cost of testing so many entries. With no outline, it cannot skip any."""
        return min(self.cost, entries * _SEEK) if self.outline else self.cost

    def as_one(self, outline: "Match", size: int | None = None) -> "Match":
        """Return it as a single term, with a plain one that is known to cover it."""
        size = outline.size if size is None else size
        return Match(self.query(), size, self.cost, outline.outline) if self.size else self


class Column(Match):
    """It tests a value of each entry, so it can skip, though it has no terms."""

    def cost_among(self, entries: int) -> float:
        return min(self.cost, entries * _SEEK * 4)


NOTHING = Match(Query.empty_query(), 0, 0)


class Scored(Match):
    def __init__(self, score: float, match: Match) -> None:
        self._match, self.best, self.is_single = match, score, match.is_single
        self.size, self.cost, self.outline = match.size, match.cost, match.outline

    def query(self, guide: Match | None = None, *, is_in_union: bool = False) -> Query:
        return Query.const_score_query(self._match.query(guide, is_in_union=is_in_union), self.best)

    def cost_among(self, entries: int) -> float:
        return self._match.cost_among(entries)


class Either(Match):
    """An entry has the best of its scores."""

    def __init__(self, parts: Sequence[Match]) -> None:
        self._parts = parts
        self.size = sum(part.size for part in parts)
        self.cost = sum(part.cost for part in parts) + _MERGE * self.size
        self.best = max(part.best for part in parts)
        self.is_single = max(parts, key=attrgetter("size")).is_single
        outlines = [(Occur.Should, part.outline) for part in parts if part.outline]
        has_outline = len(outlines) == len(parts) <= _MOST_IN_OUTLINE
        self.outline = Query.boolean_query(outlines) if has_outline else None

    def query(self, guide: Match | None = None, *, is_in_union: bool = False) -> Query:
        queries = [part.query(guide, is_in_union=True) for part in self._parts]
        return Query.disjunction_max_query(queries)

    def cost_among(self, entries: int) -> float:
        # A union reads on for a while after each skip.
        return min(self.cost, 2 * sum(part.cost_among(entries) for part in self._parts))


class Every(Match):
    """An entry has the sum of its scores."""

    is_single = False

    def __init__(self, parts: Sequence[Match], without: Sequence[Match]) -> None:
        self._parts, self._without = parts, without
        rarest = min(parts, key=attrgetter("size"))
        outlined = (part for part in parts if part.outline)
        self._guide = min(outlined, key=attrgetter("size"), default=None)
        self.size = rarest.size
        self.outline = rarest.outline
        self.best = sum(part.best for part in parts)
        self.cost = rarest.cost + sum(
            part.cost_among(self.size) + _MERGE * self.size
            for part in (*parts, *without)
            if part is not rarest
        )

    def query(self, guide: Match | None = None, *, is_in_union: bool = False) -> Query:
        own = self._guide
        rarest = guide if guide and not (own and own.size < guide.size) else own
        clauses = [(Occur.Must, part.query(rarest)) for part in self._parts]
        clauses += [(Occur.MustNot, part.query(rarest)) for part in self._without]
        query = Query.boolean_query(clauses)
        return _guided(query, self, guide) if guide and is_in_union else query

    def cost_among(self, entries: int) -> float:
        parts = (*self._parts, *self._without)
        return min(self.cost, sum(part.cost_among(entries) for part in parts))


def _guided(query: Query, match: Match, guide: Match) -> Query:
    if not guide.outline or match.size <= 2 * guide.size:
        return query
    return query.and_must_match(Query.const_score_query(guide.outline, 0))


def scored(score: float, match: Match) -> Match:
    return Scored(score, match) if match.size else NOTHING


def either(parts: Iterable[Match]) -> Match:
    possible = [part for part in parts if part.size]
    return Either(possible) if len(possible) > 1 else possible[0] if possible else NOTHING


def every(parts: Iterable[Match], without: Iterable[Match] = ()) -> Match:
    """There must be at least one part. None is looked at after one that is empty."""
    needed = []
    for part in parts:
        if not part.size:
            return NOTHING
        needed.append(part)
    unwanted = [part for part in without if part.size]
    return Every(needed, unwanted) if unwanted or len(needed) > 1 else needed[0]
