"""The sites to fetch from, with the logins and settings that the catalogue has for them."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.config.options import FIELDS, Options
from ftpcrawl.crawl.plan import make_plan
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import FtpcrawlError, UsageError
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
    plan = make_plan({"sites": urls, **given}, _for_files(options))
    if plan.has_ranges:
        raise UsageError("Give the URL of a file or a folder, and not a range of addresses.")
    if _has_catalog(options, needs_login=any(crawl.address.user for crawl in plan.crawls)):
        try:
            _adopt_registered(options, plan.crawls)
        except FtpcrawlError as error:
            logger.warning("%s The saved settings of sites are not used.", error)
    return plan.crawls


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


def _has_catalog(options: Options, *, needs_login: bool) -> bool:
    """The embedded server is started only for a login, and never installed."""
    server = EmbeddedServer(options)
    return bool(options.mongo_uri or (server.folder.exists() and (needs_login or server.pid())))


def _adopt_registered(options: Options, crawls: list[SiteCrawl]) -> None:
    from ftpcrawl.catalog.database import open_catalog
    from ftpcrawl.catalog.sites import repository

    with open_catalog(options) as catalog:
        for crawl in crawls:
            site = repository.at_address(catalog, crawl.address)
            if site and site.state.name != REPLACED:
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
