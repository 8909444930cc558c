"""Delete old moments and changes, but no change before every watch and cursor has had it.

Each site's setting in force decides, so nothing carries a date of expiry. What has been deleted of
a site's changes is recorded as its horizon, which tells a reader that it has missed some.
"""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta

from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.history import Span
from ftpcrawl.catalog.past import forgetting, moments
from ftpcrawl.catalog.sites import repository as sites
from ftpcrawl.catalog.watches import repository as readers
from ftpcrawl.model.clock import now
from ftpcrawl.model.durations import FOREVER_DAYS
from ftpcrawl.model.positions import LONGEST_EXTRA_WAIT, reached
from ftpcrawl.rows import plain


def expire(catalog: Catalog) -> None:
    at = min(now(), catalog.server_time())  # one wrong clock must not erase the history
    by_days = defaultdict(list)
    for site in catalog.sites.find({"settings.history_days": {"$exists": True}}, ["settings"]):
        by_days[site["settings"]["history_days"]].append(site["_id"])
    others = {"$nin": [site for some in by_days.values() for site in some]}
    _expire(catalog, {"site": others}, catalog.options.history_days, at)
    for days, some in by_days.items():
        _expire(catalog, {"site": {"$in": some}}, days, at)


def _expire(catalog: Catalog, which: Document, days: int, at: datetime) -> None:
    if days in (0, FOREVER_DAYS):  # 0 stops the recording, and leaves what there is
        return
    cutoff = at - timedelta(days)
    for site_id in forgetting.sites_to_expire(catalog, which, cutoff):
        forgetting.expire(catalog, site_id, cutoff)
    old: Document = {"at": {"$lt": cutoff}}
    for site_id in catalog.changes.distinct("site", which | old):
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


def late_start(catalog: Catalog, site: str | None, since: datetime | None) -> str | None:
    """Return a sentence if the history of this site, or of any, is not whole from that time on."""
    if not since:
        return None
    which: Document = {"_id": site} if site else {}
    crawled = catalog.sites.find(which | {"generation": {"$gt": 0}, "removed": False}, ["added"])
    starts = {each["_id"]: each["added"] for each in crawled}
    expired = ((each["_id"], each["at"]) for each in catalog.horizons.find(which))
    for site_id, time in (*expired, *moments.ends_of_unkept(catalog)):
        if site_id in starts:
            starts[site_id] = max(starts[site_id], time)
    if not (late := {site_id: time for site_id, time in starts.items() if time > since}):
        return None
    latest = max(late, key=late.__getitem__)
    others = f" That of {len(late) - 1:,} more starts too late as well." if len(late) > 1 else ""
    return f"The history of {latest} starts at {plain(late[latest])}, later than asked.{others}"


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
