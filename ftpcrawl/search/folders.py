"""Questions about places and copies, which the index answers without reading each entry."""

from typing import Any, NamedTuple

from ftpcrawl.listing.entries import DIR, FILE
from ftpcrawl.search.query.ast import AllOf, Among, Between, Node, Not, Within
from ftpcrawl.search.query.language import literal
from ftpcrawl.search.ranking.results import Results

DIRECTORIES = Among("type", (DIR,))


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


def of_unknown_size(site: str, path: bytes) -> Node:
    files = Among("type", (FILE,))
    return AllOf((inside(site, path, deep=True), files, Not(Between("size", 0, None))))


def namesakes(name: str) -> Node:
    return AllOf((literal("whole", name), Among("type", (FILE,))))


def copies_of(name: str, size: int) -> Node:
    return AllOf((namesakes(name), Between("size", size, size)))
