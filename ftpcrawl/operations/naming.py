"""Find the site, and the path on it, that a person has named."""

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries import lookup
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.logins import read_netrc, with_login
from ftpcrawl.errors import UsageError
from ftpcrawl.model.paths import ROOT, is_within
from ftpcrawl.model.site import Site
from ftpcrawl.model.urls import parse_site_name


def place_to_read(catalog: Catalog, text: str) -> tuple[Site, bytes]:
    """A URL that was crawled with a login from .netrc is read as that account's."""
    try:
        site = repository.find(catalog, text)
    except UsageError:
        address = with_login(parse_site_name(text).address, read_netrc())
        if not (own := repository.at_address(catalog, address)):
            raise
        site = own
    return site, _path_in(catalog, site, text)


def whole_site(catalog: Catalog, text: str, advice: str) -> Site:
    """Return the site, or raise UsageError with the advice if the name is of only a part of it."""
    site = repository.find(catalog, text)
    path = _path_in(catalog, site, text)
    if not all(is_within(start, path) for start in site.starts):
        raise UsageError(f"This is for all of {site.id}, so name it without a folder. {advice}")
    return site


def _path_in(catalog: Catalog, site: Site, text: str) -> bytes:
    return (
        ROOT if text == site.id else lookup.stored_path(catalog, site, parse_site_name(text).path)
    )
