"""The sites to fetch from, with the logins and settings that the catalogue has for them."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.config.options import Options
from ftpcrawl.crawl.plan import plans_of, with_access
from ftpcrawl.errors import UsageError
from ftpcrawl.model.bases import NO_BASE
from ftpcrawl.model.sites.access import Who
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.urls import PLAIN, Location, is_url, parse_url, path_text
from ftpcrawl.walk.plan import SitePlan
from ftpcrawl.walk.site_walk import SiteWalk

if TYPE_CHECKING:
    from ftpcrawl.catalog.db.connection import Catalog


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
    return with_access(catalog, plan, site, who)


async def prove(walk: SiteWalk) -> None:
    """Give a catalogued site up unless its server is proved. Its source then tells why."""
    if site := walk.plan.site:
        from ftpcrawl.catalog.database import connect
        from ftpcrawl.catalog.recognition import require_proof

        with contextlib.closing(await asyncio.to_thread(connect, walk.plan.defaults)) as catalog:
            await require_proof(catalog, site, walk.source)


def _catalog_if_any(options: Options, stack: contextlib.ExitStack) -> "Catalog | None":
    """The embedded server is started if there is one, but never installed.

    One that cannot be read is an error, since it may hold the site's TLS, proxy and state.
    """
    if not (options.mongo_uri or EmbeddedServer(options).has_data()):
        return None
    from ftpcrawl.catalog.database import open_catalog

    return stack.enter_context(open_catalog(options))


def _by_site(
    catalog: "Catalog", options: Options, texts: Sequence[str], given: Mapping[str, object]
) -> list[SitePlan]:
    """A site's id, with no scheme before it, means that site even if it has moved."""
    from ftpcrawl.catalog.sites import repository

    urls, named = [], {}
    for text in texts:
        place = None if is_url(text.strip()) else repository.by_id(catalog, text)
        if not place or _id_is_its_url(place[0]):
            urls.append(text)
            continue
        site, path = place
        if text.strip() == site.id and site.address.base == NO_BASE:
            path = site.address.usual_path  # and not all of a machine
            place = site, path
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


def _id_is_its_url(site: Site) -> bool:
    """True of a site that has never moved, unless its id names a protocol."""
    address = site.address
    return (address.server, address.base, address.family) == (site.id, NO_BASE, PLAIN)


def _if_registered(catalog: "Catalog", plan: SitePlan) -> SitePlan:
    from ftpcrawl.catalog.sites import repository

    site = repository.at_address(catalog, plan.address)
    return with_access(catalog, plan, site, Who.OPERATOR) if site else plan
