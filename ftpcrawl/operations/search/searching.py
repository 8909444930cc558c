"""The parts of a search that need the catalogue as well as the index."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries import text_search
from ftpcrawl.catalog.entries.entry_rows import rows_of
from ftpcrawl.catalog.entries.text_search import TextQuery, as_json, as_mongosh
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.categories import Categories
from ftpcrawl.rows import Row
from ftpcrawl.search import folders
from ftpcrawl.search.engine import context_of
from ftpcrawl.search.link_lookup import MaySee, sees_all, stored_links
from ftpcrawl.search.named import Name, is_in_longer_names, look_up
from ftpcrawl.search.query.ast import Node, all_of, any_of
from ftpcrawl.search.query.filters import Context
from ftpcrawl.search.query.language import literal, parse
from ftpcrawl.search.query.namelist import checked_names, is_location, located
from ftpcrawl.search.ranking.results import Page, Results

__all__ = ["as_json", "as_mongosh"]
_NO_MATCH, _ONLY_LONGER, _NO_SITE = "No match", "Only longer names", "No site in the catalogue"


class Sought(NamedTuple):
    """A query and a list of names, as they are read against one index."""

    names: list[Name]
    conditions: list[Node]  # that a match must fit besides
    unmatched: dict[str, str]  # the names that have no match, each with the reason

    @property
    def named(self) -> list[Node]:
        """The condition that the names make, if there are any."""
        found = (name.reading.node for name in self.names if name.is_found)
        return [any_of(*found)] if self.names else []

    @property
    def node(self) -> Node:
        return all_of(*self.named, *self.conditions)

    def shortfalls(self) -> list[str]:
        """Return a sentence for each kind of name that has no match."""
        sentences = []
        for reason in (_NO_MATCH, _ONLY_LONGER, _NO_SITE):
            if some := [name for name, why in self.unmatched.items() if why == reason]:
                share = f"{len(some):,} of {len(self.names):,} names"
                sentences.append(f"{reason} for {share}: {', '.join(some)}")
        return sentences


def seek(
    catalog: Catalog,
    results: Results,
    context: Context,
    query: str,
    names: Sequence[str],
    *others: Node,
) -> Sought:
    """Read a query and names. A match answers one of the names, and fits the query and `others`."""
    conditions = [*_query(query, names, context), *others]
    if not names:
        return Sought([], conditions, {})
    classify = Categories(catalog.options.home_folder).classify
    sought = Sought([look_up(name, results, context, classify) for name in names], conditions, {})
    for typed, reading, is_found in sought.names:
        if is_found and (not conditions or results.has_any(all_of(reading.node, *conditions))):
            continue
        if is_location(typed) and not located(typed, context.sites):
            sought.unmatched[typed] = _NO_SITE
        elif is_in_longer_names(typed, results, conditions):
            sought.unmatched[typed] = _ONLY_LONGER
        else:
            sought.unmatched[typed] = _NO_MATCH
    return sought


def as_words(catalog: Catalog, query: str, names: Sequence[str]) -> Node:
    """Return the query for MongoDB's text index, to which each name is only its words."""
    named = [any_of(*(literal("word", name) for name in names))] if names else []
    return all_of(*named, *_query(query, names, direct_context(catalog)))


def _query(query: str, names: Sequence[str], context: Context) -> list[Node]:
    return [parse(query, context)] if query or not names else []


def history_context(catalog: Catalog, may_see: MaySee = sees_all) -> Context:
    """Return a context that follows links, and needs no index."""
    sites = {site.id: site for site in repository.all_sites(catalog)}
    links = stored_links(catalog, sites, may_see)
    return replace(context_of(catalog, sites.values()), links=links)


def direct_context(catalog: Catalog) -> Context:
    return context_of(catalog, repository.all_sites(catalog))


def direct(catalog: Catalog, query: TextQuery, limit: int | None) -> Iterator[Row]:
    """Ask MongoDB's text index alone. It may give more rows than `limit`."""
    if repository.being_purged(catalog):  # some of its matches will be passed over
        limit = None
    found = rows_of(catalog, text_search.matching(catalog, query, limit))
    return ((*row, None, None) for _, row in found)  # it has no members and no texts


def as_names(names: Iterable[str]) -> list[str]:
    """Return names that a program has given, to match as those of a file do."""
    return checked_names(names, "The list") if (names := list(names)) else []


def count_rows(results: Results, node: Node, page: Page) -> list[Row]:
    """Return what each of a page's counts is by, its value, the count and the bytes."""
    rows: list[Row] = [("total", None, page.total, folders.totals(results, node).bytes)]
    for by, counts in page.counts.items():
        totals, none = folders.totals_as_counted(results, node, by), folders.FolderTotals(0, 0)
        rows += [(by, value, n, totals.get(value, none).bytes) for value, n in counts.items()]
    return rows
