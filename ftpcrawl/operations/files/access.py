"""The sites to fetch from, with the logins and settings that the catalogue has for them."""

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.config.options import FIELDS, Options
from ftpcrawl.crawl.plan import crawls_of
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.paths import quote_path
from ftpcrawl.model.sites.access import Who, access
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.wording import REPLACED_ADVICE
from ftpcrawl.model.source_errors import SiteLostError
from ftpcrawl.model.urls import parse_site_name

if TYPE_CHECKING:
    from ftpcrawl.catalog.db.connection import Catalog

logger = logging.getLogger("ftpcrawl")
# These say what the catalogue should hold, which is no reason to leave a file out of a download.
_OF_THE_CATALOGUE = ("exclude", "include", "depth", "follow_links", "exact_times")


def of_urls(options: Options, urls: Sequence[str], given: Mapping[str, object]) -> list[SiteCrawl]:
    """Return a walk for each site that the URLs name. `given` are site options, as typed."""
    with contextlib.ExitStack() as stack:
        if not (catalog := _catalog_if_any(options, stack)):
            return crawls_of(_for_files(options), urls, given)
        urls = [_at_present_address(catalog, each) for each in urls]
        for crawl in (crawls := crawls_of(_for_files(options), urls, given)):
            with _doing_without_settings():
                _adopt_if_registered(catalog, crawl)
        return crawls


def of_site(catalog: "Catalog", site: Site, given: Mapping[str, Any]) -> SiteCrawl:
    """Return a walk with no start, whose client is closed with the cause if it must not be used."""
    crawl = SiteCrawl(site.address, [], _for_files(catalog.options), given)
    try:
        _adopt(catalog, crawl, site)
    except FtpcrawlError as error:
        crawl.site = site
        crawl.client.give_up(SiteLostError(str(error).rstrip(".")))
    return crawl


@contextlib.contextmanager
def _doing_without_settings() -> Iterator[None]:
    try:
        yield
    except FtpcrawlError as error:
        logger.warning("Saved settings are not used: %s.", str(error).rstrip("."))


def _catalog_if_any(options: Options, stack: contextlib.ExitStack) -> "Catalog | None":
    """The embedded server is started if there is one, but never installed."""
    if options.mongo_uri or EmbeddedServer(options).has_data():
        from ftpcrawl.catalog.database import open_catalog

        with _doing_without_settings():
            return stack.enter_context(open_catalog(options))
    return None


def _at_present_address(catalog: "Catalog", text: str) -> str:
    """A site's id, with no scheme before it, means that site even if it has moved."""
    from ftpcrawl.catalog.sites import repository

    name = parse_site_name(text)
    site = None if name.is_url else repository.get(catalog, name.id)
    is_elsewhere = site and site.address.name != name.id
    return site.address.url + quote_path(name.path) if site and is_elsewhere else text


def _adopt_if_registered(catalog: "Catalog", crawl: SiteCrawl) -> None:
    from ftpcrawl.catalog.sites import repository

    if site := repository.at_address(catalog, crawl.address):
        _adopt(catalog, crawl, site)


def _adopt(catalog: "Catalog", crawl: SiteCrawl, site: Site) -> None:
    from ftpcrawl.catalog.sites import logins

    if access(site, Who.OPERATOR, logins.options_of(catalog, site).downloads).obstacle:
        raise FtpcrawlError(f"another server is at its address; {REPLACED_ADVICE}")
    address = logins.login_of(catalog, site, crawl.address.password).address
    crawl.address = address.with_tls_of(crawl.address)
    settings = {name: v for name, v in site.settings.items() if name not in _OF_THE_CATALOGUE}
    crawl.site, crawl.known = replace(site, settings=settings), site.traits
    crawl.guess.sample = list(site.charset_sample)
    crawl.guess.hint = site.charset_hint or site.charset


def _for_files(options: Options) -> Options:
    defaults: dict[str, Any] = {name: FIELDS[name].default for name in _OF_THE_CATALOGUE}
    return replace(options, **defaults)
