"""How a site's record follows what the catalogue does: its writers, its checks and its id."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from ftpcrawl.model.sites.naming import first_id
from ftpcrawl.model.sites.site import Site, Totals, Unfinished
from ftpcrawl.model.sites.state import Contact

_OF_ITS_WRITER = ("purge", "purges", "revision", "generation", "unfinished", "lease")


def with_free_id(new: Site, is_taken: Callable[[str], bool]) -> Site:
    """Name a new site after its address. A site that has moved away from there keeps its id."""
    name = first_id(new.address)
    ids = itertools.chain([name], (f"{name}~{number}" for number in itertools.count(2)))
    return replace(new, id=next(itertools.filterfalse(is_taken, ids)))


def succeeded(old: Site, new: Site) -> Site:
    """Put a new site in the place of a removed one, whose entries have still to be deleted."""
    if not old.removed:
        return old
    return replace(new, **{name: getattr(old, name) for name in _OF_ITS_WRITER})


def crawl_begun(site: Site, generation: int, scope: str, at: datetime) -> Site:
    entries = site.totals.directories + site.totals.files if site.totals else None
    return replace(site, generation=generation, unfinished=Unfinished(scope, at, at, entries))


def crawl_ended(site: Site, totals: Totals, *, is_finished: bool) -> Site:
    return replace(site, totals=totals, unfinished=None if is_finished else site.unfinished)


def released(site: Site) -> Site:
    """Give up the lease, and show readers what its holder wrote last."""
    return replace(site, lease=None, revision=site.revision + 1)


def recoded(site: Site, charset: str | None) -> Site:
    return replace(site, charset=charset)


def purged(site: Site, begun: Site, left: Totals | None) -> Site:
    """Strike off the purge that the site had as `begun`. One ordered since stays pending."""
    pending = site.purge if site.purges > begun.purges else None
    if pending and begun.purge and pending.kept == begun.purge.kept and not site.removed:
        pending = pending.only_globs()  # only its later excludes are left
    return replace(site, purge=pending, totals=left if site.totals else None)


def check_begun(site: Site, at: datetime) -> Site:
    """Mark it as checked already, so that no other manager checks it too."""
    return replace(site, state=replace(site.state, checked=at))


def contacted(site: Site, tried: Site, contact: Contact, at: datetime, *, saw_tls: bool) -> Site:
    """Record what came of contacting the site as `tried`, unless it has been moved since."""
    if not site.address.is_at(tried.address):
        return site
    return replace(site.after(contact, at), offered_tls=site.offered_tls or saw_tls)


def found_on(site: Site, twin: Site) -> Site:
    """Note that a scan has found the site's tree on another server."""
    return replace(site, found_at=replace(twin.address, user=site.address.user).server)
