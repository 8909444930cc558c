"""Find the site, and the path on it, that a person has named."""

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import repository
from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import DIR, LINK
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import is_within
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.tree import TreeEntry


def site_and_path(catalog: Catalog, text: str) -> tuple[Site, bytes]:
    site, typed = repository.locate(catalog, text)
    return site, StoredTree(catalog, site).spelled(typed)


def entry_at(catalog: Catalog, url: str) -> tuple[Site, bytes, TreeEntry | None]:
    """Return the place that a URL names, and what is there. A link raises UsageError."""
    site, path = site_and_path(catalog, url)
    entry = StoredTree(catalog, site).entry(path)
    if entry and entry.type == LINK:
        target = "a place that the server does not tell"
        if entry.target:
            target = decode(entry.target, site.charset)
        raise UsageError(f"That URL is a link to {target}; give the URL of what it leads to.")
    return site, path, entry


def folder_at(catalog: Catalog, url: str) -> tuple[Site, bytes]:
    """Return the catalogued folder that a URL names, or raise UsageError."""
    site, path, entry = entry_at(catalog, url)
    if not entry or entry.type != DIR:
        raise UsageError("The catalogue has no directory at that URL; crawl it first.")
    return site, path


def whole_site(catalog: Catalog, text: str, advice: str) -> Site:
    """Return the site, or raise UsageError with the advice if the name is of only a part of it."""
    site, path = site_and_path(catalog, text)
    if not all(is_within(start, path) for start in site.starts):
        raise UsageError(f"This is for all of {site.id}, so name it without a folder. {advice}")
    return site
