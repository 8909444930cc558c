"""Where the links of a site lead, as its last crawl listed them."""

import posixpath
from collections.abc import Iterator

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.documents import raw_path, raw_target
from ftpcrawl.model.entries import LINK
from ftpcrawl.model.paths import resolved


def stored_links(catalog: Catalog, site: str) -> Iterator[tuple[bytes, bytes | None]]:
    """Yield the path of each, and that of its target if the server told it."""
    for link in catalog.files.find({"site": site, "type": LINK}):
        path, target = raw_path(link), raw_target(link)
        yield path, target and resolved(posixpath.dirname(path), target)
