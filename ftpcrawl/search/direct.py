"""Search the catalogue itself, with no other index."""

from collections.abc import Iterator

from ftpcrawl.catalog.database import Catalog
from ftpcrawl.catalog.entry_rows import rows_of
from ftpcrawl.catalog.text_search import matching
from ftpcrawl.catalog.words import Term, terms_of
from ftpcrawl.errors import UsageError
from ftpcrawl.rows import Row

MAX_QUERY_CHARACTERS = 500


def parse_query(query: str) -> list[Term]:
    if len(query) > MAX_QUERY_CHARACTERS:
        raise UsageError(f"The query is longer than {MAX_QUERY_CHARACTERS} characters.")
    terms = terms_of(query.encode(errors="replace").decode())
    if not terms:
        raise UsageError("The query has no letters or digits to search for.")
    return terms


def search(catalog: Catalog, terms: list[Term], limit: int | None) -> Iterator[Row]:
    return (row for _, row in rows_of(catalog, matching(catalog, terms, limit)))
