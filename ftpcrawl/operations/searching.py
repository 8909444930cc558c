"""The parts of a search that need the catalogue as well as the index."""

from collections.abc import Iterator, Sequence

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries import text_search
from ftpcrawl.catalog.entries.categories import OTHER, Categories
from ftpcrawl.catalog.entries.entry_rows import rows_of
from ftpcrawl.catalog.entries.text_search import TextQuery, as_json, as_mongosh
from ftpcrawl.catalog.sites import repository
from ftpcrawl.rows import Row
from ftpcrawl.search.engine import context_of
from ftpcrawl.search.query.ast import Node, Text, all_of
from ftpcrawl.search.query.filters import Context
from ftpcrawl.search.query.language import literal
from ftpcrawl.search.ranking.results import Results

__all__ = ["as_json", "as_mongosh"]


def direct_context(catalog: Catalog) -> Context:
    return context_of(catalog, repository.all_sites(catalog))


def direct(catalog: Catalog, query: TextQuery, limit: int | None) -> Iterator[Row]:
    """Ask MongoDB's text index alone. It may give more rows than `limit`."""
    if repository.being_purged(catalog):  # some of its matches will be passed over
        limit = None
    return (row for _, row in rows_of(catalog, text_search.matching(catalog, query, limit)))


def unmatched(
    catalog: Catalog, results: Results, names: Sequence[Text], rest: Sequence[Node]
) -> tuple[list[str], list[str]]:
    """Return the names that match nothing, and the file names found only within longer ones."""
    classify = Categories(catalog.options.home_folder).classify
    missing, within_others = [], []
    for name in names:
        is_a_files = classify(name.typed)[1] != OTHER and "/" not in name.typed
        if is_a_files and results.count(all_of(literal("whole", name.typed), *rest)):
            continue
        if not results.count(all_of(name, *rest)):
            missing.append(name.typed)
        elif is_a_files:  # x.tar.gz.sig is no sign that x.tar.gz is there
            within_others.append(name.typed)
    return missing, within_others
