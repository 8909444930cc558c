"""Stored entries as the rows that commands print."""

import posixpath
from collections.abc import Iterable, Iterator

from ftpcrawl.catalog import registry
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.documents import entry_of, raw_path
from ftpcrawl.rows import Row, entry_rows


def rows_of(catalog: Catalog, documents: Iterable[Document]) -> Iterator[tuple[Document, Row]]:
    site_urls: dict[str, str] = {}
    for document in documents:
        site = document["site"]
        if site not in site_urls:
            site_urls[site] = registry.url_of(catalog, site)
        parent = posixpath.dirname(raw_path(document))
        (row,) = entry_rows(site, site_urls[site], parent, [entry_of(document)], None)
        # The stored text was read in the site's charset.
        yield (
            document,
            (site, document["path"], document["name"], *row[3:-1], document.get("target")),
        )
