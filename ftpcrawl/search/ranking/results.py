"""Run a query on one state of the index: totals, counts, order and pages."""

import copy
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, NamedTuple, Self, TypeVar

from cachetools import LRUCache
from tantivy import DocAddress, Order, Query, Searcher

from ftpcrawl.model.entries import MEMBER
from ftpcrawl.search.index.budget import Budget
from ftpcrawl.search.index.lookup import Lookup
from ftpcrawl.search.index.matches import Match, every, scored
from ftpcrawl.search.index.matching import matching
from ftpcrawl.search.index.schema import Hit, tag
from ftpcrawl.search.query.ast import BY_PATH, Node, QueryError
from ftpcrawl.search.ranking.counting import MOST_VALUES, Counts, MatchCounter
from ftpcrawl.search.ranking.path_order import by_path
from ftpcrawl.search.ranking.relevance import Ranking, top

_T = TypeVar("_T")
_COLUMNS = {"name": "order", "size": "size", "date": "mtime", "news": "news"}
_GROUPS = {"site": "site", "type": "category"}
_LEAST_CHUNK, _MOST_CHUNKS = 50_000, 20
_CACHE_ENTRY_BYTES = 300  # its key and the cache's own records
# Costs, in the budget's nanoseconds.
_COUNTING_ONE, _ORDERING_ONE = 10, 18
_SKIPPING_ONE, _SKIPPING_A_NAME = 1_000, 10_000


class Sort(NamedTuple):
    """Relevance, size and date put the highest first, and the others the lowest."""

    by: str = "relevance"
    is_reversed: bool = False


@dataclass(frozen=True)
class Page:
    total: int
    hits: list[Hit]
    counts: Counts = field(default_factory=dict)


class Results:
    """Its searcher never changes, so neither can an answer that it has cached."""

    def __init__(
        self,
        searcher: Searcher,
        offline: Sequence[str],
        cache_bytes: int,
        hidden: Node | None = None,
    ) -> None:
        """What `hidden` matches is in none of its answers."""
        self.searcher = searcher
        self.offline = offline
        self.hidden = hidden
        self._lookup = Lookup(searcher, Budget())
        self._hidden = hidden and matching(self._lookup, hidden).query()
        self._ranking = Ranking(searcher, offline, self._visible)
        self._cache: LRUCache[bytes, bytes] = LRUCache(
            cache_bytes, lambda value: len(value) + _CACHE_ENTRY_BYTES
        )
        self._cache_lock = threading.Lock()

    @property
    def budget(self) -> Budget:
        return self._lookup.budget

    def within(self, budget: Budget) -> Self:
        """Return results that share this cache, and raise TooCostlyError past the budget."""
        limited = copy.copy(self)
        limited._lookup = Lookup(self.searcher, budget)
        return limited

    def page(
        self, node: Node, sort: Sort, offset: int, limit: int, counted: tuple[str, ...] = ()
    ) -> Page:
        """`counted` are the fields to count matches by: category, ext or site."""
        return self._cached(self._page, node, sort, offset, limit, counted)

    def stream(self, node: Node, sort: Sort, limit: int | None = None) -> Iterator[Hit]:
        if sort.by == BY_PATH:
            yield from by_path(self.stream(node, Sort("size")), sort.is_reversed, limit)
            return
        match = matching(self._lookup, node)
        tally = self._tally(match, ())
        total = min(tally.total(), limit or tally.total())
        # Each chunk is a pass over all the matches, so their number is bounded.
        chunk = max(_LEAST_CHUNK, total // _MOST_CHUNKS)
        for offset in range(0, total, chunk):
            addresses = self._ordered(match, node, sort, offset, min(chunk, total - offset), tally)
            for start in range(0, len(addresses), _LEAST_CHUNK):
                yield from self._lookup.hits(addresses[start : start + _LEAST_CHUNK])

    def most_streamed(self) -> int:
        """Return how many hits a limited budget can stream. Two thirds of it go to finding them."""
        return int(self._lookup.affordable_hits() / 3)

    def count(self, node: Node) -> int:
        return self._cached(self._counts, node, ())[0]

    def has_any(self, node: Node) -> bool:
        """True if anything matches. With few matches this beats a count, since it sets up less."""
        match = matching(self._lookup, node)
        self.budget.spend(match.cost)
        return bool(match.size and top(self.searcher, self._visible(match), 0, 1, count=False)[1])

    def counts(self, node: Node, fields: tuple[str, ...]) -> Counts:
        return self._cached(self._counts, node, fields)[1]

    def aggregate(self, node: Node, aggregations: dict[str, Any]) -> dict[str, Any]:
        return self._cached(self._aggregate, node, aggregations)

    def _cached(self, method: Callable[..., _T], *arguments: object) -> _T:
        if not self._cache.maxsize:
            return method(*arguments)
        key = blake2b(repr(arguments).encode()).digest()
        with self._cache_lock:
            cached = self._cache.get(key)
        answer: _T = pickle.loads(cached) if cached else method(*arguments)
        if (
            not cached
            and self._cache.getsizeof(value := pickle.dumps(answer)) <= self._cache.maxsize
        ):
            with self._cache_lock:
                self._cache[key] = value
        return answer

    def _visible(self, match: Match) -> Query:
        return match.query().and_must_not_match(self._hidden) if self._hidden else match.query()

    def _tally(self, match: Match, fields: tuple[str, ...]) -> MatchCounter:
        counting = _COUNTING_ONE * match.size if fields else 0
        self.budget.spend(match.cost + counting)
        return MatchCounter(self._lookup, self._visible(match), fields)

    def _counts(self, node: Node, fields: tuple[str, ...]) -> tuple[int, Counts]:
        tally = self._tally(matching(self._lookup, node), fields)
        return tally.total(), tally.counts()

    def _aggregate(self, node: Node, aggregations: dict[str, Any]) -> dict[str, Any]:
        match = matching(self._lookup, node)
        self.budget.spend(match.cost + _ORDERING_ONE * match.size)
        return self.searcher.aggregate(self._visible(match), aggregations)

    def _page(
        self, node: Node, sort: Sort, offset: int, limit: int, counted: tuple[str, ...]
    ) -> Page:
        match = matching(self._lookup, node)
        tally = self._tally(match, counted)
        if sort.by == BY_PATH:
            hits = list(self.stream(node, sort, offset + limit))[offset:]
        else:
            hits = self._lookup.hits(self._ordered(match, node, sort, offset, limit, tally))
        return Page(tally.total(), hits, tally.counts())

    def _ordered(
        self, match: Match, node: Node, sort: Sort, offset: int, limit: int, tally: MatchCounter
    ) -> list[DocAddress]:
        """Ties keep the order of the index."""
        if not match.size:
            tally.take_all([], [])
            return []
        skipping = min(offset, match.size) * (
            _SKIPPING_A_NAME if sort.by == "name" else _SKIPPING_ONE
        )
        self.budget.spend(match.cost + _ORDERING_ONE * match.size + skipping)
        if sort.by in _GROUPS:
            return self._grouped(match, sort, offset, limit)
        if sort.by not in _COLUMNS:
            return self._by_relevance(match, node, offset, limit, tally)
        order = Order.Asc if (sort.by == "name") != sort.is_reversed else Order.Desc
        column, query = _COLUMNS[sort.by], self._visible(match)
        total, hits = top(self.searcher, query, offset, limit, order_by_field=column, order=order)
        tally.take_total(total)
        return [address for _, address in hits]

    def _by_relevance(
        self, match: Match, node: Node, offset: int, limit: int, tally: MatchCounter
    ) -> list[DocAddress]:
        """The members of archives come after everything else."""
        rank, members = self._ranking.by_relevance, self._lookup.term("tags", tag("is", MEMBER))
        if not members.size:
            return rank(self._lookup, match, node, offset, limit, tally)
        addresses: list[DocAddress] = []
        for group in (every([match], without=[members]), every([match, scored(0, members)])):
            if len(addresses) < limit:
                own = self._tally(group, ())
                addresses += rank(self._lookup, group, node, offset, limit - len(addresses), own)
                offset = max(offset - own.total(), 0)
        return addresses

    def _grouped(self, match: Match, sort: Sort, offset: int, limit: int) -> list[DocAddress]:
        column = _GROUPS[sort.by]
        sizes = self._tally(match, (column,)).counts()[column]
        if len(sizes) >= MOST_VALUES:
            raise QueryError(f"Matches on {MOST_VALUES:,} sites or more cannot be sorted by site.")
        addresses: list[DocAddress] = []
        for value in sorted(sizes, reverse=sort.is_reversed):
            if offset < sizes[value] and len(addresses) < limit:
                group = every([match, self._lookup.term(column, value)])
                self.budget.spend(group.cost if addresses else 0)  # the first is paid for
                addresses += self._ranking.by_weight(group, offset, limit - len(addresses))
            offset = max(offset - sizes[value], 0)
        return addresses
