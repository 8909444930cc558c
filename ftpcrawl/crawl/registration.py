"""What a crawl tells the record of its site: before it begins, and when it ends."""

import contextlib
from dataclasses import replace
from datetime import datetime

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import logins, repository
from ftpcrawl.catalog.writing import starts
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.globs import anchored
from ftpcrawl.model.paths import is_below_any, is_within_any, quote_path
from ftpcrawl.model.sites import roots, schedule
from ftpcrawl.model.sites.site import DONE, INCOMPLETE, CrawlResult, Site
from ftpcrawl.model.sites.state import Contact, Event
from ftpcrawl.model.source_errors import StoppedError


def register(catalog: Catalog, crawl: SiteCrawl) -> Site | None:
    """Save the site, its start directories and its excludes. Return None if it has been removed."""

    def with_excludes(site: Site) -> Site:
        if given := anchored(crawl.given.get("exclude", ()), crawl.starts):
            own = anchored([*site.settings.get("exclude", ()), *given], site.starts)
            site = replace(site, settings={**site.settings, "exclude": own})
        return logins.with_excludes(catalog, site)

    if crawl.is_registered:  # it may have been removed while it waited, and must not come back
        site = repository.change(catalog, crawl.id, with_excludes)
        return None if not site or site.removed else site
    if known := repository.at_address(catalog, crawl.address):
        spelled = [StoredTree(catalog, known).spelled(path) for path in crawl.starts]
        if crawl.archive and (other := [path for path in spelled if path not in crawl.starts]):
            raise UsageError(
                f"The names of {known.id} are not UTF-8; write {quote_path(other[0])}."
            )
        crawl.starts = list(dict.fromkeys(spelled))
        starts.hide_until_listed(catalog, known.id, set(spelled) - set(known.starts))

    def named(site: Site) -> Site:
        site = replace(site, description=crawl.description or site.description)
        return with_excludes(roots.with_provisional(site, crawl.starts))

    return repository.register(catalog, crawl.address, named)


def adopt(catalog: Catalog, crawl: SiteCrawl, site: Site) -> None:
    """Make the crawl that of `site`, which may have been edited while the crawl waited its turn."""
    if site.removed:
        raise FtpcrawlError("it has been removed")
    crawl.site = site
    crawl.guess.sample, crawl.guess.hint = list(site.charset_sample), site.charset_hint
    if crawl.archive:
        return
    if (typed := crawl.address.password) is not None and site.password:
        with contextlib.suppress(FtpcrawlError):  # the stored one is under another key
            crawl.has_other_password = typed != logins.login_of(catalog, site).address.password
    crawl.address = logins.login_of(catalog, site, typed).address
    # A start inside a folder is part of that folder, though perhaps no listing leads to it.
    inside = [start for start in site.starts if is_within_any(start, crawl.starts)]
    named = [start for start in crawl.starts if is_within_any(start, site.starts)]
    crawl.starts = list(site.starts if crawl.is_registered else dict.fromkeys(named + inside))
    unnamed = set(crawl.starts) - set(() if crawl.is_registered else named)
    crawl.inner_starts = [start for start in unnamed if is_below_any(start, crawl.starts)]
    if not crawl.starts:
        raise FtpcrawlError("its start directories have been changed")


def contact_of(crawl: SiteCrawl) -> Contact | None:
    """Return what the crawl has shown of the site's state, if anything."""
    client = crawl.client
    if crawl.archive:
        return None
    if client.error and not isinstance(client.error, StoppedError):
        is_beside_the_point = (
            crawl.has_other_password and client.error.event == Event.PASSWORD_REFUSED
        )
        return None if is_beside_the_point else client.error.contact
    return crawl.identity or (Contact(Event.LOGGED_IN) if client.was_reached else None)


def with_findings(
    site: Site, crawl: SiteCrawl, result: CrawlResult, began: datetime, *, has_changed: bool
) -> Site:
    """Return the site with all that its crawl has learnt, apart from its entries and its login."""
    sample, hint = tuple(crawl.guess.sample), crawl.guess.hint
    site = replace(site, charset=crawl.charset, charset_sample=sample, charset_hint=hint)
    site = replace(site, last_crawl=result)
    if result.result in (DONE, INCOMPLETE):
        site = replace(site, last_success=result.ended)
    if site.address.name != crawl.address.name:  # it has been moved meanwhile
        return site
    if contact := contact_of(crawl):
        site = site.after(contact, result.ended)
    if site.last_success == result.ended and not crawl.archive:
        site = replace(site, accepts_server=False)
    if crawl.covers(site.starts):
        site = schedule.after_whole_crawl(
            site, result.result, began, result.ended, has_changed=has_changed
        )
    client, abilities = crawl.client, crawl.client.abilities
    if crawl.archive or crawl.is_abandoned or not client.was_reached:
        return site
    if "pin" in crawl.given and abilities.uses_tls:  # it is now known to be right
        site = replace(site, settings={**site.settings, "pin": crawl.given["pin"]})
    summary = abilities.traits() if abilities.is_probed else site.traits
    return replace(site, traits=summary, offered_tls=abilities.offers_tls, greeting=client.greeting)
