"""The change feed: which directories a reader must read again, and their entries."""

import itertools
import posixpath
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from bson import ObjectId

from ftpcrawl.catalog import registry
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.documents import (
    PREFIX_BYTES,
    children,
    children_prefix,
    in_ranges,
    path_of_key,
)
from ftpcrawl.listing.entries import LINK
from ftpcrawl.model.paths import is_below_any

Position = list[Any]  # when the site was added, its revision, and its latest crawl; as JSON


def position(site: Document) -> Position:
    crawl = site.get("last_crawl", {}).get("crawl")
    return [site["added"].isoformat(), site["revision"], crawl and str(crawl)]


def resumable_from(catalog: Catalog, site: Document, reached: Position | None) -> int | None:
    """The revision that a reader has, or None if it must read the whole site."""
    if not reached:
        return None
    added, revision, crawl = reached
    if added != position(site)[0] or revision > site["revision"]:
        return None
    # After a restore from a backup, the same revisions come round again with other contents.
    if crawl and not catalog.crawls.find_one({"_id": ObjectId(crawl)}, {"_id": True}):
        return None
    return int(revision)


def has_changed(catalog: Catalog, site: Document, reached: Position | None) -> bool:
    """Whether a reader lacks anything. A crawl moves the position even if it changed nothing."""
    if reached == position(site):
        return False
    wanted = {"site": site["_id"], "revision": {"$gt": resumable_from(catalog, site, reached) or 0}}
    return any(each.find_one(wanted) for each in (catalog.directories, catalog.tombstones))


def size(site: Document) -> int:
    totals = site.get("totals", {})
    return int(totals.get("files", 0) + totals.get("directories", 0))


def changed(catalog: Catalog, site: Document, since: int | None) -> Iterator[bytes]:
    """The directories whose entries may have changed after that revision; or with None, all."""
    starts = registry.starts_of(site)
    # A start directory is an entry of its parent, which may be unaware of it or have no document.
    above = {start: posixpath.dirname(start) for start in starts}
    if since is None:
        yield from (parents := set(above.values()))
        directories = catalog.directories.find({"site": site["_id"]}, {"key": True}).sort("key")
        paths = map(_path, directories.batch_size(bulk.STEP))
        yield from (path for path in paths if path not in parents)
        return
    yield from (
        above[start] for start in starts if start != b"/" and not is_below_any(start, starts)
    )
    for path in written_after(catalog, site["_id"], since):
        yield from {path, above.get(path, path)}


def written_after(catalog: Catalog, site: str, revision: int) -> Iterator[bytes]:
    """The directories that were changed or removed, and those that they were removed from."""
    wanted = {"site": site, "revision": {"$gt": revision}}
    yield from map(_path, catalog.directories.find(wanted, {"key": True}).batch_size(bulk.STEP))
    for path in map(_path, catalog.tombstones.find(wanted).batch_size(bulk.STEP)):
        yield from (path, posixpath.dirname(path))


def _path(directory: Document) -> bytes:
    return path_of_key(directory["key"])


def entries(
    catalog: Catalog, site: str, paths: list[bytes]
) -> Iterator[tuple[bytes, list[Document]]]:
    """The entries of these directories, a bounded number of one directory's at a time."""
    by_prefix = {children_prefix(site, path): path for path in paths}
    ranges = in_ranges(map(children, by_prefix))
    links: set[bytes] = set()  # one that was followed has a directory's document too
    for collection in (catalog.files, catalog.directories):
        # Whole documents: picking fields costs the server more than sending the rest.
        found = collection.find(**ranges).batch_size(5 * bulk.STEP)
        for prefix, group in itertools.groupby(found, lambda entry: entry["_id"][:PREFIX_BYTES]):
            for batch in bulk.batched((e for e in group if e["_id"] not in links), 5 * bulk.STEP):
                links.update([entry["_id"] for entry in batch if entry.get("type") == LINK])
                yield by_prefix[prefix], sorted(batch, key=itemgetter("name"))
