"""Delete old changes, but not before every watch and cursor has had them.

The setting in force decides, so no change carries a date of expiry. What has been deleted of a
site's history is recorded as its horizon, which tells a reader that it has missed some.
"""

from collections.abc import Mapping
from datetime import timedelta

from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.history import Span
from ftpcrawl.catalog.sites import repository as sites
from ftpcrawl.catalog.watches import repository as readers
from ftpcrawl.model.clock import now
from ftpcrawl.model.positions import LONGEST_EXTRA_WAIT, reached


def expire(catalog: Catalog) -> None:
    if not catalog.options.history_days:  # that stops the recording, and leaves what there is
        return
    at = min(now(), catalog.server_time())  # one wrong clock must not erase the history
    cutoff = at - timedelta(catalog.options.history_days)
    old: Document = {"at": {"$lt": cutoff}}
    for site_id in catalog.changes.distinct("site", old):
        # Up to format 3, each change was promised a date.
        of_site = {"site": site_id, "expires": {"$not": {"$gt": at}}}
        slowest = _slowest_reader(catalog, site_id)
        if slowest is None:
            _delete(catalog, of_site | old)
            continue
        _delete(catalog, of_site | {"at": {"$lt": cutoff - LONGEST_EXTRA_WAIT}})
        if slowest:
            _delete(catalog, of_site | old | {"revision": {"$not": {"$gt": slowest}}})


def sites_with_missed(catalog: Catalog, spans: Mapping[str, Span]) -> list[str]:
    """Return the sites of which some changes in these spans have expired."""
    horizons = catalog.horizons.find({"_id": {"$in": list(spans)}})
    return sorted(each["_id"] for each in horizons if each["revision"] > spans[each["_id"]][0])


def _slowest_reader(catalog: Catalog, site_id: str) -> int | None:
    """Return the revision that all of a site's readers have reached, or None if it has none."""
    if not (site := sites.get(catalog, site_id)):
        return None
    return min(
        (reached(each, site) for each in readers.positions_on(catalog, site_id)), default=None
    )


def _delete(catalog: Catalog, due: Document) -> None:
    """Delete some of one site's changes, after moving its horizon past them."""
    group = {"_id": "$site", "revision": {"$max": "$revision"}, "at": {"$max": "$at"}}
    for last in catalog.changes.aggregate([{"$match": due}, {"$group": group}]):
        latest = {"revision": last["revision"] or 0, "at": last["at"]}
        update = {"$max": latest, "$set": {"site": last["_id"]}}
        catalog.horizons.update_one({"_id": last["_id"]}, update, upsert=True)
        bulk.delete(catalog.changes, due)
