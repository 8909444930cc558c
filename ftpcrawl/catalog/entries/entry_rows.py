"""Stored entries and changes as the rows that commands print."""

import functools
import posixpath
from collections.abc import Iterable, Iterator

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.documents import entry_of, raw_path
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.categories import Categories
from ftpcrawl.rows import Row, entry_rows


def rows_of(catalog: Catalog, documents: Iterable[Document]) -> Iterator[tuple[Document, Row]]:
    """Yield each document with its row, except those that wait only to be deleted."""
    site_of = functools.cache(functools.partial(repository.get, catalog))
    classify = Categories(catalog.options.home_folder).classify
    for document in documents:
        if not (site := site_of(document["site"])):
            continue
        path, purge = raw_path(document), site.purge
        if purge and (purge.erases_history_of if "change" in document else purge.covers)(path):
            continue
        entry, url = entry_of(document), site.address.url_of(path)
        (row,) = entry_rows(site.id, None, posixpath.dirname(path), [entry], None, classify)
        # The stored text was read in the site's charset.
        texts = document["path"], document["name"]
        yield document, (site.id, *texts, *row[3:6], url, row[7], document.get("target"), *row[9:])
