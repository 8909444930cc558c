"""Look up terms in the index, for one search and within its budget."""

from collections.abc import Collection, Sequence
from typing import Any

from tantivy import DocAddress, FieldType, Query, Searcher

from ftpcrawl.search.index.budget import Budget
from ftpcrawl.search.index.matches import NOTHING, Column, Match, either
from ftpcrawl.search.index.schema import GAP, SCHEMA, STATE_TAG, Hit, hit_of, term
from ftpcrawl.search.query.ast import QueryError

# Costs, in the budget's nanoseconds.
_POSTING = 3
_POSITION = 25  # of one token of a phrase, in one entry
_VALUE = 6  # of a column
_TERM = 10_000  # to find it in each segment, and to tell tantivy of it
_LISTED_TERM = 1_500
_REGEX, _REGEX_CHARACTER = 500_000, 50_000  # to compile one; each wildcard multiplies the second
_RECORD = 15_000
_MOST_IN_UNION = 50  # terms; more are gathered in a bit set


class TooComplexError(QueryError):
    def __init__(self) -> None:
        super().__init__("A path is too complex; shorten it or use fewer `?`.")


class Lookup:
    def __init__(self, searcher: Searcher, budget: Budget) -> None:
        self.searcher = searcher
        self.budget = budget
        self.entries = searcher.num_docs
        self.size_of = searcher.doc_freq  # it counts deleted entries too

    def only_site(self) -> str | None:
        """Return the site of all the entries, if they have but one."""
        sites = self.searcher.terms_with_prefix("site", "", limit=2)
        return sites[0][0] if len(sites) == 1 else None

    def everything(self) -> Match:
        query = Query.all_query().and_must_not_match(term("tags", STATE_TAG))
        return Column(query, self.entries, _POSTING * self.entries)

    def term(self, field: str, value: str) -> Match:
        return _term(field, value, self.size_of(field, value))

    def rarest(self, terms: Collection[tuple[str, str]]) -> Match:
        """`terms` are fields and values."""
        size, rarest = min([(self.size_of(*each), each) for each in terms])
        return _term(*rarest, size)

    def one_of(self, field: str, values: Collection[str]) -> Match:
        self.budget.spend(_LISTED_TERM * len(values))
        return self.any_of(field, [(v, size) for v in values if (size := self.size_of(field, v))])

    def starting_with(self, field: str, starts: Sequence[str]) -> list[tuple[str, int]]:
        """Return the terms, each with its number of entries."""
        found = [pair for each in starts for pair in self.searcher.terms_with_prefix(field, each)]
        self.budget.spend(_LISTED_TERM * (len(found) + 4 * len(starts)))
        return found

    def any_of(self, field: str, terms: list[tuple[str, int]]) -> Match:
        """Return the entries that have one of these terms, as `starting_with` gives them."""
        if len(terms) <= _MOST_IN_UNION:
            return either([_term(field, value, size) for value, size in terms])
        size = sum(size for _, size in terms)
        query = Query.term_set_query(SCHEMA, field, [value for value, _ in terms])
        cost = 2 * _LISTED_TERM * len(terms) + 2 * _POSTING * size + _REGEX
        return Match(query, min(size, self.entries), cost)

    def phrase(
        self, field: str, tokens: list[tuple[int, str]], rarest: Match | None = None, slop: int = 0
    ) -> Match:
        """`tokens` are positions and terms, of which the caller may know the `rarest`."""
        rarest = rarest or self.rarest([(field, value) for _, value in tokens])
        if len(tokens) == 1 or not rarest.size:
            return rarest
        query = Query.phrase_query(SCHEMA, field, list(tokens), slop)
        cost = len(tokens) * (_TERM + _POSITION * rarest.size)
        return Match(query, rarest.size, cost, rarest.outline)

    def words(self, field: str, words: list[str]) -> Match:
        """Return the entries that have these words in a row. A slash among them may be any."""
        tokens = [pair for pair in enumerate(words) if pair[1] != GAP]
        return self.phrase(field, tokens) if tokens else self.everything()

    def between(self, column: str, low: int | None, high: int | None) -> Match:
        query = Query.range_query(SCHEMA, column, FieldType.Integer, low, high)
        return Column(query, self.entries, 2 * _VALUE * self.entries + _REGEX)

    def regex(self, field: str, pattern: str, walk: float, size: int) -> Match:
        """`walk` is the cost of reading the part of the dictionary that the pattern leads to."""
        self.budget.spend(_REGEX + _REGEX_CHARACTER * len(pattern) * (1 + pattern.count(".")))
        try:
            query = Query.regex_query(SCHEMA, field, pattern)
        except ValueError:  # its automaton may have 1,000 states
            raise TooComplexError from None
        return Match(query, size, walk + _POSTING * size)

    def spelled_like(self, field: str, word: str, slips: int, *, is_start: bool = False) -> Match:
        """Return the entries with a term, or its start, at most so many slips from the word."""
        query = Query.fuzzy_term_query(SCHEMA, field, word, slips, prefix=is_start)
        return Match(query, self.entries // 10 + 1, _REGEX + slips**3 * self.entries / 4)

    def first(self, match: Match, limit: int) -> tuple[int, list[DocAddress]]:
        """Return how many entries it has, and some of them."""
        if not match.size:
            return 0, []
        self.budget.spend(match.cost + _VALUE * match.size)
        found: Any = self.searcher.search(match.query(), max(min(limit, match.size), 1))
        return found.count, [address for _, address in found.hits]

    def affordable_hits(self) -> float:
        """Return how many records the rest of the budget would read."""
        return self.budget.left / _RECORD

    def hits(self, addresses: Sequence[DocAddress]) -> list[Hit]:
        """Records are compressed in blocks, so they are read in the order they are stored."""
        self.budget.spend(_RECORD * len(addresses))
        places = [(address.segment_ord, address.doc) for address in addresses]
        read = self.searcher.doc
        stored_order = sorted(range(len(places)), key=places.__getitem__)
        hits = {index: hit_of(read(addresses[index])) for index in stored_order}
        return [hits[index] for index in range(len(places))]


def _term(field: str, value: str, size: int) -> Match:
    if not size:
        return NOTHING
    query = term(field, value)
    return Match(query, size, _TERM + _POSTING * size, query)
