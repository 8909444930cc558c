"""Run a query on one state of the index: totals, counts, order and pages."""

import pickle
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache
from tantivy import DocAddress, Order, Query, Searcher

from ftpcrawl.search.index.matching import Matcher
from ftpcrawl.search.index.schema import Hit, hit_of
from ftpcrawl.search.index.substrings import COUNT, FEW, count
from ftpcrawl.search.query.ast import BY_PATH, Among, Node, QueryError, all_of
from ftpcrawl.search.ranking.path_order import by_path
from ftpcrawl.search.ranking.relevance import Ranking, top

_T = TypeVar("_T")
COUNTED = ("category", "ext", "site")
_COLUMNS = {"name": "name", "size": "size", "date": "mtime", "added": "added"}
_GROUPS = {"site": "site", "type": "category"}
_MOST_VALUES = 10_000  # of one field, in counts
_LEAST_CHUNK, _MOST_CHUNKS = 50_000, 20
_CACHE_ENTRY_BYTES = 300  # its key and the cache's own records

Counts = dict[str, dict[str, int]]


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
        self._hidden = hidden and Matcher(searcher).query(hidden)
        self._ranking = Ranking(searcher, offline, self._visible)
        self._cache: LRUCache[bytes, bytes] = LRUCache(
            cache_bytes, lambda value: len(value) + _CACHE_ENTRY_BYTES
        )
        self._cache_lock = threading.Lock()

    def page(
        self, node: Node, sort: Sort, offset: int, limit: int, counted: tuple[str, ...] = ()
    ) -> Page:
        """`counted` are the fields to count matches by: category, ext or site."""
        return self._cached(self._page, node, sort, offset, limit, counted)

    def stream(self, node: Node, sort: Sort, limit: int | None = None) -> Iterator[Hit]:
        if sort.by == BY_PATH:
            yield from by_path(self.stream(node, Sort("size")), sort.is_reversed, limit)
            return
        query = self._query(matcher := Matcher(self.searcher), node)
        total = count(self.searcher, query)
        total = min(total, limit or total)
        # Each chunk is a pass over all the matches, so their number is bounded.
        chunk = max(_LEAST_CHUNK, total // _MOST_CHUNKS)
        for offset in range(0, total, chunk):
            size = min(chunk, total - offset)
            _, addresses = self._ordered(matcher, query, node, sort, offset, size, lambda: total)
            for start in range(0, len(addresses), _LEAST_CHUNK):
                yield from self._hits(addresses[start : start + _LEAST_CHUNK])

    def count(self, node: Node) -> int:
        return int(self.aggregate(node, COUNT)["total"]["doc_count"])

    def counts(self, node: Node, fields: tuple[str, ...]) -> Counts:
        return _counts_in(self.aggregate(node, counting(fields)), fields)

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

    def _query(self, matcher: Matcher, node: Node) -> Query:
        return self._visible(matcher.query(node))

    def _visible(self, query: Query) -> Query:
        return query.and_must_not_match(self._hidden) if self._hidden else query

    def _aggregate(self, node: Node, aggregations: dict[str, Any]) -> dict[str, Any]:
        return self.searcher.aggregate(self._query(Matcher(self.searcher), node), aggregations)

    def _page(
        self, node: Node, sort: Sort, offset: int, limit: int, counted: tuple[str, ...]
    ) -> Page:
        if sort.by == BY_PATH:
            hits = list(self.stream(node, sort, offset + limit))[offset:]
            return Page(self.count(node), hits, self.counts(node, counted) if counted else {})
        matcher = Matcher(self.searcher)
        query, found = self._query(matcher, node), dict[str, Any]()

        def count_all() -> int:
            found.update(self.searcher.aggregate(query, COUNT | counting(counted)))
            return int(found["total"]["doc_count"])

        # A first page is read on to FEW, since it may then have all there is to count.
        size = max(limit, FEW) if counted and not offset else limit
        total, addresses = self._ordered(matcher, query, node, sort, offset, size, count_all)
        if counted and not found and total == len(addresses):
            hits = self._hits(addresses)
            values = {name: Counter(getattr(hit, name) for hit in hits) for name in counted}
            return Page(total, hits[:limit], {n: _in_order(each) for n, each in values.items()})
        if counted and not found:
            count_all()
        return Page(total, self._hits(addresses[:limit]), _counts_in(found, counted))

    def _ordered(
        self,
        matcher: Matcher,
        query: Query,
        node: Node,
        sort: Sort,
        offset: int,
        limit: int,
        count_all: Callable[[], int],
    ) -> tuple[int, list[DocAddress]]:
        """Ties keep the order of the index."""
        if sort.by in _COLUMNS:
            order = Order.Asc if (sort.by == "name") != sort.is_reversed else Order.Desc
            column = _COLUMNS[sort.by]
            total, hits = top(
                self.searcher, query, offset, limit, order_by_field=column, order=order
            )
            return total, [address for _, address in hits]
        if sort.by not in _GROUPS:
            return self._ranking.by_relevance(matcher, query, node, offset, limit, count_all)
        grouped_by: Any = _GROUPS[sort.by]
        sizes = self.counts(node, (grouped_by,))[grouped_by]
        if len(sizes) >= _MOST_VALUES:
            raise QueryError(f"Matches on {_MOST_VALUES:,} sites or more cannot be sorted by site.")
        addresses: list[DocAddress] = []
        for value in sorted(sizes, reverse=sort.is_reversed):
            if offset < sizes[value] and len(addresses) < limit:
                group = self._query(matcher, all_of(node, Among(grouped_by, (value,))))
                addresses += self._ranking.by_weight(group, offset, limit - len(addresses))
            offset = max(offset - sizes[value], 0)
        return sum(sizes.values()), addresses

    def _hits(self, addresses: list[DocAddress]) -> list[Hit]:
        """Records are compressed in blocks, so they are read in the order they are stored."""
        places = [(address.segment_ord, address.doc) for address in addresses]
        read = self.searcher.doc
        stored_order = sorted(range(len(places)), key=places.__getitem__)
        hits = {index: hit_of(read(addresses[index])) for index in stored_order}
        return [hits[index] for index in range(len(places))]


def counting(fields: tuple[str, ...]) -> dict[str, Any]:
    """Return, for each field, the tantivy aggregation that divides matches by its values."""
    # Each segment must report all its values, or a count could miss that segment's share.
    terms = {"size": _MOST_VALUES, "segment_size": 2**31}
    return {name: {"terms": {"field": name, **terms}} for name in fields}


def _counts_in(found: dict[str, Any], fields: tuple[str, ...]) -> Counts:
    return {
        name: _in_order({bucket["key"]: bucket["doc_count"] for bucket in found[name]["buckets"]})
        for name in fields
    }


def _in_order(counts: dict[str, int]) -> dict[str, int]:
    """The largest first, and without the empty ending of folders and plain names."""
    return dict(sorted((p for p in counts.items() if p[0]), key=lambda pair: (-pair[1], pair[0])))
