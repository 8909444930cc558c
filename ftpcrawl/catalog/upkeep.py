"""Changes to a site's stored entries that do not come from a listing."""

import contextlib
import threading
from collections.abc import Iterator
from datetime import timedelta

from pymongo import UpdateOne
from pymongo.errors import PyMongoError

from ftpcrawl.catalog import registry
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import dirty_directories, progress, removal
from ftpcrawl.catalog.entries.categories import Categories
from ftpcrawl.catalog.entries.commit import EMPTY_FOR
from ftpcrawl.catalog.entries.documents import entry_id, raw_path, redescribed, subtree
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.catalog.sites.leases import Leases
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.clock import now
from ftpcrawl.model.globs import exclusion


@contextlib.contextmanager
def leased(catalog: Catalog, site: str) -> Iterator[WriteSession]:
    """Be the site's writer, outside a crawl."""
    leases = Leases(catalog)
    record = leases.take(site)
    if not record:
        raise FtpcrawlError(f"{site} cannot be changed while {leases.holder(site)} is crawling it.")
    is_done = threading.Event()

    def keep_renewing() -> None:
        while not is_done.wait(leases.renew_seconds):
            with contextlib.suppress(PyMongoError):
                leases.renew([site])

    threading.Thread(target=keep_renewing, daemon=True).start()
    try:
        yield WriteSession(
            site, registry.starts_of(record), record["generation"], record["revision"]
        )
        totals = count_totals(catalog, site)
        leases.renew([site], {site: {"$inc": {"revision": 1}, "$set": {"totals": totals}}})
    finally:
        is_done.set()
        leases.release(site)


def apply_exclusions(
    catalog: Catalog, claim: WriteSession, record: Document, options: Options
) -> None:
    globs = list(options.exclude)
    applied = [*globs, options.charset] if globs else []  # which says what a glob matches
    if applied == record.get("purged", []):
        return
    if excluded := exclusion(globs, options.charset):
        removal.purge(catalog, claim, excluded)
        claim.has_changed = True
    catalog.sites.update_one({"_id": claim.site}, {"$set": {"purged": applied}})


def remove_site(catalog: Catalog, site: str) -> None:
    with leased(catalog, site) as claim:
        # If this is cut short, what is left is neither shown nor crawled again.
        catalog.sites.update_one({"_id": site}, {"$set": {"published": [], "paused": True}})
        dirty_directories.settle(catalog, claim)
        removal.remove_subtree(catalog, claim, b"/", recorded=False)
        bulk.delete(catalog.changes, {"site": site})
        bulk.delete(catalog.usage, {"site": site})
        progress.forget(catalog, site)
        # A reader learns of this by the site's absence.
        bulk.delete(catalog.tombstones, {"site": site})
        catalog.sites.delete_one({"_id": site})


def expire_discovered(catalog: Catalog) -> list[str]:
    """Remove the sites that only a scan knew of, and that have long been offline."""
    since = now() - timedelta(catalog.options.discovered_days)
    gone = {"discovered": True, "state": registry.OFFLINE, "last_seen": {"$lt": since}}
    removed = []
    for site in catalog.sites.distinct("_id", gone):
        with contextlib.suppress(FtpcrawlError):  # it is being crawled, so it may be back
            remove_site(catalog, site)
            removed.append(site)
    return removed


def confirm_emptied(catalog: Catalog, site: str, path: bytes) -> int:
    """Let the next crawl believe the directories at or below `path` that look empty."""
    held = {**subtree(site, path), "empty_since": {"$exists": True}}
    return catalog.directories.update_many(
        held, {"$set": {"empty_since": now() - EMPTY_FOR}}
    ).matched_count


def count_totals(catalog: Catalog, site: str) -> Document:
    sums = {"directories": {"$sum": 1}, "files": {"$sum": "$files"}, "bytes": {"$sum": "$bytes"}}
    stages: list[Document] = [{"$match": {"site": site}}, {"$group": {"_id": None, **sums}}]
    totals = next(catalog.directories.aggregate(stages), {})
    return {name: totals.get(name, 0) for name in sums}


def current_totals(catalog: Catalog, site: Document) -> Document:
    """A site's record has them, except while it is written or after its writer has died."""
    stored: Document | None = None if "lease" in site else site.get("totals")
    return stored or count_totals(catalog, site["_id"])


def recode(
    catalog: Catalog, claim: WriteSession, charset: str | None, categories: Categories
) -> None:
    """Read the site's stored names that are not UTF-8 in another charset."""
    legacy = {"site": claim.site, "raw_path": {"$exists": True}}
    for collection in (catalog.directories, catalog.files):
        for documents in bulk.batched(collection.find(legacy), bulk.STEP):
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
