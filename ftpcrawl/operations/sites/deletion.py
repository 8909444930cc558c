"""Carry out the purges that edits and removals order: at once if small, or else behind them."""

import itertools
import time
from collections import Counter

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.sites.leases import is_leased
from ftpcrawl.catalog.writing import purging
from ftpcrawl.model.sites.site import Site
from ftpcrawl.processes import Process, spawn

_MOST_AT_ONCE = 2_000  # entries that a command or a page waits for
_POLL_SECONDS = 0.5


def start(catalog: Catalog, site: Site) -> Counter[str]:
    """Set about the site's purge, and return how many entries each of its globs removes."""
    if not (purge := site.purge):
        return Counter()
    # Under the lease if it is free, so that nobody deletes what is being counted.
    with purging.writing(catalog, site.id) as held:
        counts = purging.count_by_glob(catalog, site.id, purge)
        if not held:  # its crawl will do it
            return counts
        outside = purging.covered(catalog, site.id, purge.without_globs())
        size = counts.total() + sum(
            map(purging.size_of, itertools.islice(outside, _MOST_AT_ONCE + 1))
        )
        if size <= _MOST_AT_ONCE:
            purging.apply(catalog, *held)
    if is_pending(catalog, site.id):
        in_background(catalog)
    return counts


def is_pending(catalog: Catalog, site_id: str) -> bool:
    return bool(repository.being_purged(catalog, [site_id]))


def is_neglected(catalog: Catalog) -> bool:
    """Return whether some purge has nobody who holds its site and so will carry it out."""
    pending = repository.being_purged(catalog)
    return any(not is_leased(site, catalog.server_time()) for site in pending)


def in_background(catalog: Catalog) -> Process:
    return spawn(catalog.options, "purge", "db", "purge")


def finish_all(catalog: Catalog) -> list[str]:
    """Wait for every purge, but for those of sites that are being crawled. Return those sites."""
    while True:
        pending = repository.being_purged(catalog)
        busy = [site.id for site in pending if not purging.finish(catalog, site.id)]
        if all(site.lease and site.lease.crawl for site in repository.being_purged(catalog, busy)):
            return busy
        time.sleep(_POLL_SECONDS)
