"""The sites to fetch from, with the logins and settings that the catalogue has for them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.config.options import FIELDS, Options
from ftpcrawl.crawl.plan import crawls_of
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.ftp.errors import SiteError
from ftpcrawl.model.site import Site
from ftpcrawl.model.state import REPLACED
from ftpcrawl.model.wording import REPLACED_ADVICE

if TYPE_CHECKING:
    from ftpcrawl.catalog.db.connection import Catalog

logger = logging.getLogger("ftpcrawl")
# These say what the catalogue should hold, which is no reason to leave a file out of a download.
_OF_THE_CATALOGUE = ("exclude", "include", "depth", "follow_links", "exact_times")


def of_urls(options: Options, urls: Sequence[str], given: Mapping[str, object]) -> list[SiteCrawl]:
    """Return a walk for each site that the URLs name. `given` are site options, as typed."""
    crawls = crawls_of(_for_files(options), urls, given)
    if options.mongo_uri or EmbeddedServer(options).has_data():
        try:
            _adopt_registered(options, crawls)
        except FtpcrawlError as error:
            logger.warning("%s The saved settings of sites are not used.", error)
    return crawls


def of_site(catalog: "Catalog", site: Site, given: Mapping[str, Any]) -> SiteCrawl:
    """Return a walk with no start, whose client is closed with the cause if it must not be used."""
    crawl = SiteCrawl(site.address, [], _for_files(catalog.options), given)
    try:
        if site.state.name == REPLACED:
            raise FtpcrawlError(f"another server is at its address; {REPLACED_ADVICE}")
        _adopt(catalog, crawl, site)
    except FtpcrawlError as error:
        crawl.site = site
        crawl.client.give_up(SiteError(str(error).rstrip(".")))
    return crawl


def _adopt_registered(options: Options, crawls: list[SiteCrawl]) -> None:
    from ftpcrawl.catalog.database import open_catalog
    from ftpcrawl.catalog.sites import repository

    with open_catalog(options) as catalog:
        for crawl in crawls:
            site = repository.at_address(catalog, crawl.address)
            if site and site.state.name == REPLACED:
                logger.warning(
                    "%s is now another server, so its saved settings are not used.", site.id
                )
            elif site:
                _adopt(catalog, crawl, site)


def _adopt(catalog: "Catalog", crawl: SiteCrawl, site: Site) -> None:
    from ftpcrawl.catalog.sites import logins

    address = logins.login_of(catalog, site, crawl.address.password).address
    crawl.address = address.with_tls_of(crawl.address)
    settings = {name: v for name, v in site.settings.items() if name not in _OF_THE_CATALOGUE}
    crawl.site, crawl.known = replace(site, settings=settings), site.abilities
    crawl.guess.sample = list(site.charset_sample)
    crawl.guess.hint = site.charset_hint or site.charset


def _for_files(options: Options) -> Options:
    defaults: dict[str, Any] = {name: FIELDS[name].default for name in _OF_THE_CATALOGUE}
    return replace(options, **defaults)
