"""Take out of a site's past what has expired, and what the operator has excluded."""

from dataclasses import replace
from datetime import datetime

from pymongo import UpdateOne

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import WITH_STATE, Catalog, Document
from ftpcrawl.catalog.past import moments, versions
from ftpcrawl.model.paths import ROOT, join, lineage
from ftpcrawl.model.sites.purge import Purge


def sites_to_expire(catalog: Catalog, which: Document, cutoff: datetime) -> list[str]:
    """Return those of the matching sites that have several moments before the cutoff."""
    stages: list[Document] = [
        {"$match": {**which, "at": {"$lt": cutoff}}},
        {"$group": {"_id": "$site", "count": {"$sum": 1}}},
        {"$match": {"count": {"$gt": 1}}},
    ]
    return [each["_id"] for each in catalog.moments.aggregate(stages)]


def expire(catalog: Catalog, site: str, cutoff: datetime) -> None:
    """Delete the moments that no time from the cutoff on would need. The latest always stays."""
    recent = catalog.moments.find_one({"site": site, "at": {"$gte": cutoff}}, sort=["number"])
    if not (last := moments.latest_kept(catalog, site)):
        return
    first = min(recent["number"] - 1, last.number) if recent else last.number
    # The moments go first, so that none is left without its versions.
    catalog.moments.delete_many({"site": site, "number": {"$lt": first}})
    bulk.delete(catalog.versions, {"site": site, "until": {"$lte": first}})


def erase(catalog: Catalog, site: str, purge: Purge) -> None:
    """Take what the purge's globs match out of every moment. It can be repeated after a crash."""
    catalog.moments.update_many({"site": site}, {"$addToSet": {"excludes": {"$each": purge.globs}}})
    behind_links = _behind_links(catalog, site, purge)
    stored = catalog.versions.find(versions.of_subtree(site, ROOT))
    for batch in batched(stored, bulk.RANGES_PER_QUERY):
        whole, partly = [], []
        for version in batch:
            path = versions.path_of(version)
            purges = [purge, *(each for p in lineage(path) for each in behind_links.get(p, ()))]
            if any(each.erases_history_of(path) for each in purges):
                whole.append(version["_id"])
            elif update := _without_excluded(version, path, purges):
                partly.append(update)
        if whole or partly:
            catalog.moments.update_many({"site": site}, {"$set": {"is_erased_in": True}})
            bulk.write(catalog.versions, partly)
            catalog.versions.delete_many({"_id": {"$in": whole}})


def forget_site(catalog: Catalog, site: str) -> None:
    catalog.moments.delete_many({"site": site})
    bulk.delete(catalog.versions, versions.of_subtree(site, ROOT))


def _behind_links(catalog: Catalog, site: str, purge: Purge) -> dict[bytes, set[Purge]]:
    """Return, for each folder that links once led to, the purge as it sees behind those."""
    found: dict[bytes, set[Purge]] = {}
    linked = {"site": site, **WITH_STATE, "state.links": {"$exists": True}}
    for version in catalog.versions.find(linked, ["state"]):
        links = tuple((path, target) for path, target in version["state"]["links"])
        found.setdefault(versions.path_of(version), set()).add(replace(purge, links=links))
    return found


def _without_excluded(version: Document, path: bytes, purges: list[Purge]) -> UpdateOne | None:
    if not any(each.excluded and each.excluded.may_match_in(path) for each in purges):
        return None
    entries = left = versions.entries_of(version)
    for purge in purges:
        left = [each for each in left if not purge.erases_history_of(join(path, each.name))]
    if len(left) == len(entries):
        return None
    return UpdateOne({"_id": version["_id"]}, {"$set": versions.contents(left)})
