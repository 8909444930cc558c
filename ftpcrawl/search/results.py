"""Run a query on one state of the index: totals, counts, order and pages."""

import pickle
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, NamedTuple

from cachetools import LRUCache
from tantivy import DocAddress, Order, Query, Searcher

from ftpcrawl.search.matching import Matcher, ranked
from ftpcrawl.search.nodes import Among, Node
from ftpcrawl.search.schema import Hit, hit_of
from ftpcrawl.search.substrings import count, every

_COLUMNS = {"name": "name", "size": "size", "date": "mtime"}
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

    def __init__(self, searcher: Searcher, offline: Sequence[str], cache_bytes: int) -> None:
        self.searcher = searcher
        self.offline = offline
        self._matcher = Matcher(searcher)
        self._cache: LRUCache[bytes, bytes] = LRUCache(
            cache_bytes, lambda value: len(value) + _CACHE_ENTRY_BYTES
        )
        self._cache_lock = threading.Lock()

    def page(
        self, node: Node, sort: Sort, offset: int, limit: int, counted: tuple[str, ...] = ()
    ) -> Page:
        """`counted` are the fields to count matches by: category, ext or site."""
        if not self._cache.maxsize:
            return self._page(node, sort, offset, limit, counted)
        key = blake2b(repr((node, sort, offset, limit, counted)).encode()).digest()
        with self._cache_lock:
            cached = self._cache.get(key)
        if cached:
            page: Page = pickle.loads(cached)
            return page
        page = self._page(node, sort, offset, limit, counted)
        if self._cache.getsizeof(value := pickle.dumps(page)) <= self._cache.maxsize:
            with self._cache_lock:
                self._cache[key] = value
        return page

    def stream(self, node: Node, sort: Sort, limit: int | None = None) -> Iterator[Hit]:
        query = self._matcher.query(node)
        total = count(self.searcher, query)
        total = min(total, limit or total)
        # Each chunk is a pass over all the matches, so their number is bounded.
        chunk = max(_LEAST_CHUNK, total // _MOST_CHUNKS)
        for offset in range(0, total, chunk):
            _, addresses = self._ordered(query, node, sort, offset, min(chunk, total - offset))
            for start in range(0, len(addresses), _LEAST_CHUNK):
                yield from self._hits(addresses[start : start + _LEAST_CHUNK])

    def count(self, node: Node) -> int:
        return count(self.searcher, self._matcher.query(node))

    def aggregate(self, node: Node, aggregations: dict[str, Any]) -> dict[str, Any]:
        return self.searcher.aggregate(self._matcher.query(node), aggregations)

    def _page(
        self, node: Node, sort: Sort, offset: int, limit: int, counted: tuple[str, ...]
    ) -> Page:
        query = self._matcher.query(node)
        total, addresses = self._ordered(query, node, sort, offset, limit)
        return Page(total, self._hits(addresses), self._counts(query, counted))

    def _ordered(
        self, query: Query, node: Node, sort: Sort, offset: int, limit: int
    ) -> tuple[int, list[DocAddress]]:
        """Ties keep the order of the index."""
        if sort.by in _COLUMNS:
            order = Order.Asc if (sort.by == "name") != sort.is_reversed else Order.Desc
            return self._top(query, offset, limit, order_by_field=_COLUMNS[sort.by], order=order)
        if sort.by not in _GROUPS:
            scored = ranked(query, node, self.offline)
            return self._top(scored, offset, limit, weight_by_field="weight")
        grouped_by: Any = _GROUPS[sort.by]
        sizes = self._counts(query, (grouped_by,))[grouped_by]
        addresses: list[DocAddress] = []
        for value in sorted(sizes, reverse=sort.is_reversed):
            if offset < sizes[value] and len(addresses) < limit:
                group = every([query, self._matcher.query(Among(grouped_by, (value,)))])
                scored, room = ranked(group, None, self.offline), limit - len(addresses)
                addresses += self._top(scored, offset, room, weight_by_field="weight")[1]
            offset = max(offset - sizes[value], 0)
        return sum(sizes.values()), addresses

    def _top(
        self, query: Query, offset: int, limit: int, **order: Any
    ) -> tuple[int, list[DocAddress]]:
        most = self.searcher.num_docs  # tantivy reserves room for all that is asked for
        found = self.searcher.search(query, min(limit, most), offset=min(offset, most), **order)
        return found.count, [address for _, address in found.hits]  # type: ignore[attr-defined]

    def _hits(self, addresses: list[DocAddress]) -> list[Hit]:
        """Records are compressed in blocks, so they are read in the order they are stored."""
        places = [(address.segment_ord, address.doc) for address in addresses]
        read = self.searcher.doc
        stored_order = sorted(range(len(places)), key=places.__getitem__)
        hits = {index: hit_of(read(addresses[index])) for index in stored_order}
        return [hits[index] for index in range(len(places))]

    def _counts(self, query: Query, fields: tuple[str, ...]) -> Counts:
        if not fields:
            return {}
        # Each segment must report all its values, or a count could miss that segment's share.
        terms = {"size": _MOST_VALUES, "segment_size": 2**31}
        found = self.searcher.aggregate(
            query, {f: {"terms": {"field": f, **terms}} for f in fields}
        )
        return {
            name: {bucket["key"]: bucket["doc_count"] for bucket in found[name]["buckets"]}
            for name in fields
        }
