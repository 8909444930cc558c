"""The parts of a search that need the catalogue as well as the index."""

from collections.abc import Iterable, Iterator, Sequence

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries import text_search
from ftpcrawl.catalog.entries.entry_rows import rows_of
from ftpcrawl.catalog.entries.text_search import TextQuery, as_json, as_mongosh
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.categories import OTHER, Categories
from ftpcrawl.rows import Row
from ftpcrawl.search import folders
from ftpcrawl.search.engine import context_of
from ftpcrawl.search.query.ast import Among, Node, Not, Text, all_of, any_of
from ftpcrawl.search.query.filters import Context
from ftpcrawl.search.query.language import literal, parse
from ftpcrawl.search.ranking.results import Page, Results

__all__ = ["as_json", "as_mongosh"]
# A checksum or a signature is no sign that its file is there.
_SIDECARS = Among("ext", ("md5", "sha1", "sha256", "sha512", "sig", "asc", "sign"))


def parts(query: str, names: Sequence[Text], context: Context) -> list[Node]:
    """Return what a match must fit: one of the names, if there are any, and then the query."""
    named = [any_of(*names)] if names else []
    return [*named, parse(query, context)] if query or not names else named


def direct_context(catalog: Catalog) -> Context:
    return context_of(catalog, repository.all_sites(catalog))


def direct(catalog: Catalog, query: TextQuery, limit: int | None) -> Iterator[Row]:
    """Ask MongoDB's text index alone. It may give more rows than `limit`."""
    if repository.being_purged(catalog):  # some of its matches will be passed over
        limit = None
    found = rows_of(catalog, text_search.matching(catalog, query, limit))
    return ((*row, None, None) for _, row in found)  # it has no members and no texts


def missing_names(
    catalog: Catalog, results: Results, names: Sequence[Text], rest: Sequence[Node]
) -> list[str]:
    """Return sentences for the names that match nothing, or match only within longer ones."""
    kinds = zip(
        ("No match", "Only longer names"), unmatched(catalog, results, names, rest), strict=True
    )
    return [
        f"{what} for {len(some):,} of {len(names):,} names: {', '.join(some)}"
        for what, some in kinds
        if some
    ]


def unmatched(
    catalog: Catalog, results: Results, names: Sequence[Text], rest: Sequence[Node]
) -> tuple[list[str], list[str]]:
    """Return the names that match nothing, and the file names found only within longer ones."""
    if not names:
        return [], []
    classify = Categories(catalog.options.home_folder).classify

    def is_found(*parts: Node) -> bool:
        return results.has_any(all_of(*parts, *rest))

    missing: list[str] = []
    within_others: list[str] = []
    for name in names:
        own = name.typed.rpartition("/")[2]
        ending, category = classify(own)
        has_ending = category != OTHER or ending[:1].isalpha()  # NC_000913.3 has none
        in_folder = [name] if own != name.typed else []
        if has_ending and is_found(literal("whole", own), *in_folder):
            continue
        # A name that ends as files do is a file's, and old_x.mrc or x.mrc.bak is not x.mrc.
        is_a_files = category != OTHER or (has_ending and is_found(name, Among("ext", (ending,))))
        if not is_a_files and is_found(name, Not(_SIDECARS), Not(folders.DIRECTORIES)):
            continue
        if not is_found(name):
            missing.append(name.typed)
        elif is_a_files or is_found(name, _SIDECARS):
            within_others.append(name.typed)
    return missing, within_others


def as_names(names: Iterable[str]) -> list[Text]:
    """Return names that a program has given, to match as those of a file do."""
    from ftpcrawl.search.query.namelist import checked_names

    return checked_names(names, "The list") if (names := list(names)) else []


def count_rows(results: Results, node: Node, page: Page) -> list[Row]:
    """Return what each of a page's counts is by, its value, the count and the bytes."""
    rows: list[Row] = [("total", None, page.total, folders.totals(results, node).bytes)]
    for by, counts in page.counts.items():
        totals, none = folders.totals_as_counted(results, node, by), folders.FolderTotals(0, 0)
        rows += [(by, value, n, totals.get(value, none).bytes) for value, n in counts.items()]
    return rows
