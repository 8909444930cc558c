"""The sites to fetch from, with the logins and settings that the catalogue has for them."""

import contextlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.config.options import Options
from ftpcrawl.crawl.plan import plans_of, with_access
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.bases import NO_BASE
from ftpcrawl.model.sites.access import Who
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.urls import Location, is_url, parse_url, path_text
from ftpcrawl.transfer.reader import Reader
from ftpcrawl.walk.plan import SitePlan

if TYPE_CHECKING:
    from ftpcrawl.catalog.db.connection import Catalog

logger = logging.getLogger("ftpcrawl")


def of_urls(options: Options, urls: Sequence[str], given: Mapping[str, object]) -> list[SitePlan]:
    """Return a plan for each site that the URLs name. `given` are site options, as typed."""
    with contextlib.ExitStack() as stack:
        if catalog := _catalog_if_any(options, stack):
            plans = [_if_registered(catalog, p) for p in _by_site(catalog, options, urls, given)]
        else:
            plans = plans_of(options, urls, given)
        return [replace(plan, for_files=True) for plan in plans]


def of_site(catalog: "Catalog", site: Site, who: Who, given: Mapping[str, Any]) -> SitePlan:
    """Return a plan with no start. If the site must not be used, its source tells why."""
    plan = SitePlan(site.address, (), catalog.options, given, site=site, for_files=True)
    try:
        return with_access(catalog, plan, site, who)
    except FtpcrawlError as error:
        return replace(plan, refusal=str(error).rstrip("."))


def open_reader(catalog: "Catalog", site: Site, who: Who) -> Reader:
    """Return the way to a site's files. The caller closes its source."""
    # A reader of the website is waiting, and can try again.
    plan = of_site(catalog, site, who, {"retries": 0} if who == Who.READER else {})
    return Reader(plan.open_source(), plan.options)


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


def _by_site(
    catalog: "Catalog", options: Options, texts: Sequence[str], given: Mapping[str, object]
) -> list[SitePlan]:
    """A site's id, with no scheme before it, means that site even if it has moved."""
    from ftpcrawl.catalog.sites import repository

    urls, named = [], {}
    for text in texts:
        place = None if is_url(text.strip()) else repository.by_id(catalog, text)
        if not place or _has_never_moved(place[0]):
            urls.append(text)
            continue
        site, path = place
        if not (url := site.address.url_of(path)):
            raise UsageError(f"{path_text(path)} is outside the base of {site.id}.")
        urls.append(url)
        # The URL alone would not tell a folder above the base from the base.
        named[site.address.server, parse_url(url).path] = place

    def on_its_site(location: Location) -> Location:
        if place := named.get((location.address.server, location.path)):
            return Location(replace(location.address, base=place[0].address.base), place[1])
        return repository.on_its_site(catalog, location)

    return [each for plan in plans_of(options, urls, given) for each in plan.split(on_its_site)]


def _has_never_moved(site: Site) -> bool:
    return site.address.server == site.id and site.address.base == NO_BASE


def _if_registered(catalog: "Catalog", plan: SitePlan) -> SitePlan:
    from ftpcrawl.catalog.sites import repository

    with _doing_without_settings():
        if site := repository.at_address(catalog, plan.address):
            return with_access(catalog, plan, site, Who.OPERATOR)
    return plan
