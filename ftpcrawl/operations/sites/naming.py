"""Find the site, and the path on it, that a person has named."""

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import repository
from ftpcrawl.errors import UsageError
from ftpcrawl.model.paths import is_within
from ftpcrawl.model.sites.site import Site


def site_and_path(catalog: Catalog, text: str) -> tuple[Site, bytes]:
    site, typed = repository.locate(catalog, text)
    return site, StoredTree(catalog, site).spelled(typed)


def whole_site(catalog: Catalog, text: str, advice: str) -> Site:
    """Return the site, or raise UsageError with the advice if the name is of only a part of it."""
    site, path = site_and_path(catalog, text)
    if not all(is_within(start, path) for start in site.starts):
        raise UsageError(f"This is for all of {site.id}, so name it without a folder. {advice}")
    return site
