"""Search the catalogue itself, with no other index."""

import posixpath
from collections.abc import Iterator

from ftpcrawl.catalog import registry
from ftpcrawl.catalog.database import Catalog
from ftpcrawl.catalog.documents import entry_of, raw_path
from ftpcrawl.catalog.text_search import matching
from ftpcrawl.catalog.words import Term, terms_of
from ftpcrawl.errors import UsageError
from ftpcrawl.rows import Row, entry_rows

MAX_QUERY_CHARACTERS = 500


def parse_query(query: str) -> list[Term]:
    if len(query) > MAX_QUERY_CHARACTERS:
        raise UsageError(f"The query is longer than {MAX_QUERY_CHARACTERS} characters.")
    terms = terms_of(query.encode(errors="replace").decode())
    if not terms:
        raise UsageError("The query has no letters or digits to search for.")
    return terms


def search(catalog: Catalog, terms: list[Term], limit: int | None) -> Iterator[Row]:
    site_urls: dict[str, str] = {}
    for document in matching(catalog, terms, limit):
        site = document["site"]
        if site not in site_urls:
            site_urls[site] = registry.url_of(catalog, site)
        parent = posixpath.dirname(raw_path(document))
        (row,) = entry_rows(site, site_urls[site], parent, [entry_of(document)], None)
        # The stored text was read in the site's charset.
        yield (site, document["path"], document["name"], *row[3:-1], document.get("target"))
