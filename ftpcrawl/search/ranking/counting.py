"""Count a query's matches: all of them, and by category, ending and site."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from tantivy import DocAddress, Query

from ftpcrawl.search.index import summaries
from ftpcrawl.search.index.kinds import Kind, categories_and_endings, last_suffix
from ftpcrawl.search.index.lookup import Lookup
from ftpcrawl.search.index.schema import tag
from ftpcrawl.search.query.folding import fold

COUNTED = ("category", "ext", "site")
MOST_VALUES = 10_000  # of one field, in counts
_MOST_KINDS = 50_000  # tantivy gives at most 65,000 values in all
# An aggregation takes matches in blocks and scores none, so it counts faster than a search does.
_TOTAL = {"total": {"filter": "*"}}

Counts = dict[str, dict[str, int]]


class MatchCounter:
    """The total and the counts of one query, which are read at most once."""

    def __init__(self, lookup: Lookup, query: Query, fields: tuple[str, ...]) -> None:
        self._lookup, self._query, self._fields = lookup, query, fields
        self._total: int | None = None
        self._counts: Counts | None = None if fields else {}

    def total(self) -> int:
        if self._total is None and self._fields:
            self.counts()
        elif self._total is None:
            found = self._lookup.searcher.aggregate(self._query, _TOTAL)
            self._total = int(found["total"]["doc_count"])
        return self._total or 0

    def counts(self) -> Counts:
        if self._counts is None:
            self._counts = self._aggregated()
        return self._counts

    def take_total(self, total: int) -> None:
        self._total = total

    def take_all(self, addresses: list[DocAddress], packed: list[int]) -> None:
        """Count from the summaries of all the matches, which saves a pass and two columns."""
        self._total = len(addresses)
        if self._counts is not None:
            return
        groups = [summary & summaries.GROUP for summary in packed]
        samples, sizes = dict(zip(groups, addresses, strict=True)), Counter(groups)
        kinds, sites = Counter[str](), Counter[str]()
        for group, hit in zip(samples, self._lookup.hits(list(samples.values())), strict=True):
            last = last_suffix(hit.type, hit.ext, fold(hit.name))
            kinds[Kind(hit.category, hit.ext, last).text] += sizes[group]
            sites[hit.site] += sizes[group]
        categories, endings = categories_and_endings(kinds)
        self._counts = self._chosen({"site": sites, "category": categories, "ext": endings})

    def _aggregated(self) -> Counts:
        only_site = self._lookup.only_site()  # then its column need not be read
        columns = ["kind" if "ext" in self._fields else "category"]
        if "site" in self._fields and not only_site:
            columns.append("site")
        found = self._values(columns)
        if len(kinds := found.pop("kind", {})) == _MOST_KINDS:  # so the rarest are missing
            start = tag("ext", "")
            tags = self._lookup.searcher.terms_with_prefix("tags", start, self._query, MOST_VALUES)
            found["ext"] = {text.removeprefix(start): size for text, size in tags}
            found |= self._values(["category"])
        elif "ext" in self._fields:
            found["category"], found["ext"] = categories_and_endings(kinds)
        self._total = sum(found["category"].values())
        if only_site:
            found["site"] = {only_site: self._total} if self._total else {}
        return self._chosen(found)

    def _values(self, columns: list[str]) -> dict[str, Mapping[str, int]]:
        found = self._lookup.searcher.aggregate(self._query, {c: by_value(c) for c in columns})
        return {c: {b["key"]: b["doc_count"] for b in found[c]["buckets"]} for c in columns}

    def _chosen(self, counts: Mapping[str, Mapping[str, int]]) -> Counts:
        return {field: _largest_first(counts[field]) for field in self._fields}


def by_value(column: str) -> dict[str, Any]:
    """Return the tantivy aggregation that divides matches by a column's values."""
    # Each segment must report all its values, or a count could miss that segment's share.
    most = _MOST_KINDS if column == "kind" else MOST_VALUES
    return {"terms": {"field": column, "size": most, "segment_size": 2**31}}


def _largest_first(counts: Mapping[str, int]) -> dict[str, int]:
    values = sorted(sorted(counts), key=counts.__getitem__, reverse=True)[:MOST_VALUES]
    return {value: counts[value] for value in values}
