"""The `sites` collection: which sites there are, and what is known of each."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote_to_bytes

from pymongo import UpdateOne

from ftpcrawl.catalog import bulk
from ftpcrawl.catalog.categories import Categories
from ftpcrawl.catalog.claims import Claim, now
from ftpcrawl.catalog.database import Catalog, Document
from ftpcrawl.catalog.documents import entry_id, raw_path, redescribed
from ftpcrawl.rows import quote_path
from ftpcrawl.sites import PLAIN, Site

ONLINE, OFFLINE, NEW = "online", "offline", "new"


def register(
    catalog: Catalog, site: Site, starts: list[bytes], settings: Mapping[str, Any]
) -> None:
    new = {"host": site.host, "port": site.port, "user": site.user, "description": ""}
    new |= {"state": NEW, "added": now(), "revision": 0, "generation": 0}
    fields = {f"settings.{name}": value for name, value in settings.items()}
    # Once TLS has been asked for, naming the site by a plain URL does not undo it.
    (new if site.scheme == PLAIN else fields)["scheme"] = site.scheme
    update = {
        "$setOnInsert": new,
        "$set": fields,
        "$addToSet": {"starts": {"$each": list(map(quote_path, starts))}},
    }
    catalog.sites.update_one({"_id": site.id}, update, upsert=True)


def site_of(record: Document) -> Site:
    return Site(record["host"], record["port"], record["user"], record["scheme"])


def starts_of(record: Document) -> list[bytes]:
    return list(map(unquote_to_bytes, record["starts"]))


def all_sites(catalog: Catalog) -> Iterator[Document]:
    return catalog.sites.find().sort("_id")


def drop_unlisted_starts(catalog: Catalog, site: str, starts: list[bytes]) -> None:
    """Forget start directories that have never been listed, such as a mistyped one."""
    for start in starts:
        if not catalog.directories.find_one({"_id": entry_id(site, start)}, {"_id": True}):
            catalog.sites.update_one({"_id": site}, {"$pull": {"starts": quote_path(start)}})


def count_totals(catalog: Catalog, site: str) -> Document:
    sums = {"directories": {"$sum": 1}, "files": {"$sum": "$files"}, "bytes": {"$sum": "$bytes"}}
    stages: list[Document] = [{"$match": {"site": site}}, {"$group": {"_id": None, **sums}}]
    totals = next(catalog.directories.aggregate(stages), {})
    return {name: totals.get(name, 0) for name in sums}


def recode(catalog: Catalog, claim: Claim, charset: str | None, categories: Categories) -> None:
    """Read the site's stored names that are not UTF-8 in another charset."""
    legacy = {"site": claim.site, "raw_path": {"$exists": True}}
    for collection in (catalog.directories, catalog.files):
        for documents in bulk.batched(collection.find(legacy), 2_000):
            parents = {
                entry_id(claim.site, raw_path(d).rpartition(b"/")[0] or b"/") for d in documents
            }
            catalog.directories.update_many(
                {"_id": {"$in": list(parents)}}, {"$set": {"revision": claim.revision + 1}}
            )
            bulk.write(
                collection,
                (
                    UpdateOne({"_id": d["_id"]}, {"$set": redescribed(d, charset, categories)})
                    for d in documents
                ),
            )
    catalog.sites.update_one(
        {"_id": claim.site},
        {"$set": {"charset": charset}, "$max": {"revision": claim.revision + 1}},
    )
    claim.revision += 1


def url_of(catalog: Catalog, site: str) -> str:
    record = catalog.sites.find_one({"_id": site})
    return site_of(record).url if record else f"ftp://{site}"
