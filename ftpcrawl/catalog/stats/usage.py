"""How often each file was searched out and downloaded."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from pymongo import UpdateOne

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.documents import children, children_prefix, entry_id, in_ranges

SEARCHED, DOWNLOADED = "searched", "downloaded"
_POINTS = {SEARCHED: 1, DOWNLOADED: 4}
# A file rises a level at 4 points and at each doubling, so the index seldom has to hear of it.
_FIRST_RISE, _TOP_LEVEL = 4, 7


def count(catalog: Catalog, event: str, files: Iterable[tuple[str, bytes]]) -> None:
    """`files` are sites and raw paths."""
    sites = {entry_id(site, path): site for site, path in files}
    if not sites:
        return
    more = {event: 1, "points": _POINTS[event]}
    catalog.usage.bulk_write(
        [
            UpdateOne({"_id": file}, {"$inc": more, "$set": {"site": site}}, upsert=True)
            for file, site in sites.items()
        ]
    )
    is_due = {"$gte": ["$points", {"$ifNull": ["$next_rise", _FIRST_RISE]}]}
    doubled = {"$pow": [2, {"$add": [{"$floor": {"$log": [{"$add": ["$points", 0.5]}, 2]}}, 1]}]}
    catalog.usage.update_many(
        {"_id": {"$in": list(sites)}, "$expr": is_due},
        [{"$set": {"next_rise": doubled, "risen": "$$NOW"}}],
    )


def latest_rise(catalog: Catalog) -> int:
    """In milliseconds since 1970."""
    latest = catalog.usage.find_one({"risen": {"$type": "date"}}, sort=[("risen", -1)])
    return round(latest["risen"].timestamp() * 1000) if latest else 0


def risen_since(catalog: Catalog, milliseconds: int) -> Iterator[tuple[Document, int]]:
    """Files, with their levels."""
    since = datetime.fromtimestamp(milliseconds / 1000, UTC)
    for batch in batched(catalog.usage.find({"risen": {"$gt": since}}), bulk.STEP):
        by_id = {record["_id"]: _level(record) for record in batch}
        for file in catalog.files.find({"_id": {"$in": list(by_id)}}):
            yield file, by_id[file["_id"]]


def levels(catalog: Catalog, site: str, directories: list[bytes]) -> dict[bytes, int]:
    if not catalog.usage.find_one({"site": site}, {"_id": True}):
        return {}
    ranges = in_ranges(children(children_prefix(site, path)) for path in directories)
    return {record["_id"]: _level(record) for record in catalog.usage.find(**ranges)}


def levels_of_sites(catalog: Catalog, sites: list[str]) -> dict[bytes, int]:
    """Return the level of each of their files that has risen."""
    risen = catalog.usage.find({"site": {"$in": sites}, "points": {"$gte": _FIRST_RISE}})
    return {record["_id"]: _level(record) for record in risen}


def _level(record: Document) -> int:
    return min(int(record["points"] // _FIRST_RISE).bit_length(), _TOP_LEVEL)
