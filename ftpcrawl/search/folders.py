"""Questions about places and copies, which the index answers without reading each entry."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, NamedTuple

from ftpcrawl.model.entries import DIR, FILE, MEMBER
from ftpcrawl.search.index.kinds import Kind
from ftpcrawl.search.query.ast import AllOf, Among, Between, Node, Not, Within
from ftpcrawl.search.query.language import literal
from ftpcrawl.search.ranking.counting import by_value
from ftpcrawl.search.ranking.results import Results

DIRECTORIES = Among("type", (DIR,))
FILES_AND_LINKS = Not(Among("type", (DIR, MEMBER)))
WITH_TEXT = literal("text", "*")
_FIRST_YEAR = 1970


class FolderTotals(NamedTuple):
    files: int  # and links
    bytes: int


def inside(site: str, path: bytes, *, deep: bool = False) -> Node:
    return Within(((site, path),), deep)


def totals(results: Results, node: Node) -> FolderTotals:
    files = AllOf((node, FILES_AND_LINKS))
    sums = {"files": {"value_count": {"field": "weight"}}, "bytes": {"sum": {"field": "size"}}}
    found = results.aggregate(files, sums)
    return FolderTotals(*(int(found[name]["value"] or 0) for name in FolderTotals._fields))


def totals_by(results: Results, node: Node, buckets: dict[str, Any]) -> dict[str, FolderTotals]:
    """`buckets` is a tantivy aggregation that divides the files."""
    sums = {**buckets, "aggs": {"bytes": {"sum": {"field": "size"}}}}
    found = results.aggregate(AllOf((node, FILES_AND_LINKS)), {"parts": sums})["parts"]["buckets"]
    return {b["key"]: FolderTotals(b["doc_count"], int(b["bytes"]["value"] or 0)) for b in found}


def totals_of_each(results: Results, node: Node, field: str) -> dict[str | None, FolderTotals]:
    """Divide the files by site, category, ext or year. Those that have none are under None."""
    if field == "year":
        years = range(_FIRST_YEAR, datetime.now(UTC).year + 2)
        spans = [{"key": str(y), "from": _new_year(y), "to": _new_year(y + 1)} for y in years]
        found = totals_by(results, node, {"range": {"field": "mtime", "ranges": spans}})
        # tantivy adds a range at each end, whose keys have a star.
        parts = {year: each for year, each in found.items() if each.files and "*" not in year}
    elif field == "ext":
        parts = _totals_by_kind(results, node, lambda kind: filter(None, [kind.ext]))
    else:
        parts = totals_by(results, node, by_value(field))
    files, size = totals(results, node)
    files -= sum(each.files for each in parts.values())
    rest = FolderTotals(files, size - sum(each.bytes for each in parts.values()))
    with_rest: dict[str | None, FolderTotals] = dict(parts.items())
    if files:
        with_rest[None] = rest
    return with_rest


def totals_as_counted(results: Results, node: Node, field: str) -> dict[str, FolderTotals]:
    """Divide the files as a search's counts do, where one may have several endings."""
    if field == "ext":
        return _totals_by_kind(results, node, attrgetter("endings"))
    return totals_by(results, node, by_value(field))


def _totals_by_kind(
    results: Results, node: Node, values_of: Callable[[Kind], Iterable[str]]
) -> dict[str, FolderTotals]:
    parts: dict[str, FolderTotals] = {}
    for kind, each in totals_by(results, node, by_value("kind")).items():
        for value in values_of(Kind.parse(kind)):
            files, size = parts.get(value, (0, 0))
            parts[value] = FolderTotals(files + each.files, size + each.bytes)
    return parts


def _new_year(year: int) -> int:
    return int(datetime(year, 1, 1, tzinfo=UTC).timestamp())


def of_unknown_size(site: str, path: bytes) -> Node:
    files = Among("type", (FILE,))
    return AllOf((inside(site, path, deep=True), files, Not(Between("size", 0, None))))


def namesakes(name: str) -> Node:
    return AllOf((literal("whole", name), Among("type", (FILE,))))


def copies_of(name: str, size: int) -> Node:
    return AllOf((namesakes(name), Between("size", size, size)))
