"""Take entries and whole subtrees out of the catalogue."""

from pymongo import ReplaceOne

from ftpcrawl.catalog import bulk, history
from ftpcrawl.catalog.claims import Claim
from ftpcrawl.catalog.database import Catalog, Document
from ftpcrawl.catalog.documents import children, children_prefix, raw_path, subtree
from ftpcrawl.listing.directory import PENDING

RANGES_PER_QUERY = 200
_DOCUMENTS_PER_STEP = 2_000


def remove_files(catalog: Catalog, claim: Claim, files: list[Document], *, recorded: bool) -> None:
    if recorded:
        history.record(catalog, [(claim, history.REMOVED, file) for file in files])
    catalog.files.delete_many({"_id": {"$in": [file["_id"] for file in files]}})


def remove_subtree(catalog: Catalog, claim: Claim, path: bytes, *, recorded: bool) -> None:
    """Deepest first, so that a crash leaves nothing that cannot be reached from above."""
    directories = catalog.directories
    below = subtree(claim.site, path)
    # If it is back by the next crawl, a half-removed directory must not pass for unchanged.
    directories.update_many(below, {"$set": {"status": PENDING}, "$unset": {"digest": True}})
    while deepest := list(directories.find(below).sort("key", -1).limit(RANGES_PER_QUERY)):
        ranges = {"$or": [children(children_prefix(claim.site, raw_path(d))) for d in deepest]}
        if recorded:
            for files in bulk.batched(catalog.files.find(ranges), _DOCUMENTS_PER_STEP):
                remove_files(catalog, claim, files, recorded=True)
            history.record(catalog, [(claim, history.REMOVED, d) for d in deepest])
        else:
            catalog.files.delete_many(ranges)
        bulk.write(catalog.tombstones, (_tombstone(claim, directory) for directory in deepest))
        directories.delete_many({"_id": {"$in": [directory["_id"] for directory in deepest]}})


def _tombstone(claim: Claim, directory: Document) -> ReplaceOne[Document]:
    fields = {"site": claim.site, "key": directory["key"], "revision": claim.revision + 1}
    return ReplaceOne({"_id": directory["_id"]}, fields, upsert=True)
