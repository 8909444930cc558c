"""Questions about places and copies, which the index answers without reading each entry."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from ftpcrawl.listing.entries import DIR, FILE
from ftpcrawl.search.query.ast import AllOf, Among, Between, Node, Not, Within
from ftpcrawl.search.query.language import literal
from ftpcrawl.search.ranking.results import Results, counting

DIRECTORIES = Among("type", (DIR,))
_FIRST_YEAR = 1970


class Totals(NamedTuple):
    files: int  # and links
    bytes: int


def inside(site: str, path: bytes, *, deep: bool = False) -> Node:
    return Within(((site, path),), deep)


def totals(results: Results, node: Node) -> Totals:
    files = AllOf((node, Not(DIRECTORIES)))
    sums = {"files": {"value_count": {"field": "weight"}}, "bytes": {"sum": {"field": "size"}}}
    found = results.aggregate(files, sums)
    return Totals(*(int(found[name]["value"] or 0) for name in Totals._fields))


def totals_by(results: Results, node: Node, buckets: dict[str, Any]) -> dict[str, Totals]:
    """`buckets` is a tantivy aggregation that divides the files."""
    sums = {**buckets, "aggs": {"bytes": {"sum": {"field": "size"}}}}
    found = results.aggregate(AllOf((node, Not(DIRECTORIES))), {"parts": sums})["parts"]["buckets"]
    return {b["key"]: Totals(b["doc_count"], int(b["bytes"]["value"] or 0)) for b in found}


def totals_of_each(results: Results, node: Node, field: str) -> dict[str | None, Totals]:
    """Divide the files by site, category, ext or year. Those that have none are under None."""
    buckets = counting((field,))[field]
    if field == "year":
        years = range(_FIRST_YEAR, datetime.now(UTC).year + 2)
        spans = [{"key": str(y), "from": _new_year(y), "to": _new_year(y + 1)} for y in years]
        buckets = {"range": {"field": "mtime", "ranges": spans}}
    found = totals_by(results, node, buckets).items()
    # tantivy adds a range at each end, whose keys have a star.
    parts: dict[str | None, Totals] = {
        value: each
        for value, each in found
        if value and each.files and not (field == "year" and "*" in value)
    }
    files, size = totals(results, node)
    files -= sum(each.files for each in parts.values())
    rest = Totals(files, size - sum(each.bytes for each in parts.values()))
    return {**parts, None: rest} if files else parts


def _new_year(year: int) -> int:
    return int(datetime(year, 1, 1, tzinfo=UTC).timestamp())


def of_unknown_size(site: str, path: bytes) -> Node:
    files = Among("type", (FILE,))
    return AllOf((inside(site, path, deep=True), files, Not(Between("size", 0, None))))


def namesakes(name: str) -> Node:
    return AllOf((literal("whole", name), Among("type", (FILE,))))


def copies_of(name: str, size: int) -> Node:
    return AllOf((namesakes(name), Between("size", size, size)))
