"""The change feed: which directories a reader must read again, and their entries."""

import itertools
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

from bson import ObjectId

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.documents import (
    PREFIX_BYTES,
    children,
    children_prefix,
    entry_id,
    in_ranges,
    is_directory,
    path_of_key,
    raw_path,
)
from ftpcrawl.catalog.writing import purging
from ftpcrawl.model.entries import LINK
from ftpcrawl.model.paths import is_below_any
from ftpcrawl.model.sites.site import Site

MOST_AT_ONCE = 5 * bulk.STEP  # entries of one directory, of which `entries` yields the files first
_name = itemgetter("name")


class FeedPosition(NamedTuple):
    """How far a site has come. A reader keeps it as JSON."""

    added: str
    revision: int
    crawl: str | None
    purges: int = 0


def position(site: Site) -> FeedPosition:
    crawl = str(site.last_crawl.crawl) if site.last_crawl else None
    return FeedPosition(site.added.isoformat(), site.revision, crawl, site.purges)


def resumable_from(catalog: Catalog, site: Site, reached: FeedPosition | None) -> int | None:
    """Return the revision that a reader has, or None if it must read the whole site."""
    if not reached or reached.added != position(site).added or reached.revision > site.revision:
        return None
    # After a restore from a backup, the same revisions come round again with other contents.
    if reached.crawl and not catalog.crawls.find_one({"_id": ObjectId(reached.crawl)}, ["_id"]):
        return None
    return reached.revision


def has_changed(catalog: Catalog, site: Site, reached: FeedPosition | None) -> bool:
    """Return whether a reader lacks anything. Even a crawl that changed nothing moves on."""
    if reached == position(site):
        return False
    if reached and reached.purges != site.purges:
        return True
    wanted = {"site": site.id, "revision": {"$gt": resumable_from(catalog, site, reached) or 0}}
    return any(each.find_one(wanted) for each in (catalog.directories, catalog.tombstones))


def changed(catalog: Catalog, site: Site, since: int | None) -> Iterator[bytes]:
    """Yield the directories that may have changed after that revision or, with None, all."""
    starts = site.starts
    # A start directory is an entry of its parent, which may be unaware of it or have no document.
    above = {start: posixpath.dirname(start) for start in starts}
    if since is None:
        yield from (parents := set(above.values()))
        directories = catalog.directories.find({"site": site.id}, {"key": True}).sort("key")
        paths = map(_path, directories.batch_size(bulk.STEP))
        yield from (path for path in paths if path not in parents)
        return
    yield from (
        above[start] for start in starts if start != b"/" and not is_below_any(start, starts)
    )
    for path in written_after(catalog, site.id, since):
        yield from {path, above.get(path, path)}


def written_after(catalog: Catalog, site: str, revision: int) -> Iterator[bytes]:
    """Yield the directories that were changed or removed, and those that they were removed from."""
    wanted = {"site": site, "revision": {"$gt": revision}}
    yield from map(_path, catalog.directories.find(wanted, {"key": True}).batch_size(bulk.STEP))
    named = catalog.tombstones.find(wanted | {"key": {"$exists": True}})
    for path in map(_path, named.batch_size(bulk.STEP)):
        yield from (path, posixpath.dirname(path))


def erased_after(catalog: Catalog, site: str, revision: int) -> Iterator[str]:
    """Yield the marks of the removed directories whose paths are not kept, being excluded."""
    wanted = {"site": site, "revision": {"$gt": revision}, "mark": {"$exists": True}}
    return (each["mark"] for each in catalog.tombstones.find(wanted).batch_size(bulk.STEP))


def _path(directory: Document) -> bytes:
    return path_of_key(directory["key"])


def entries(
    catalog: Catalog, site: str, paths: list[bytes]
) -> Iterator[tuple[bytes, list[Document]]]:
    """Yield the entries of these directories, a bounded number of one directory's at a time."""
    by_prefix = {children_prefix(site, path): path for path in paths}
    ranges = in_ranges(map(children, by_prefix))
    links: set[bytes] = set()  # one that was followed has a directory's document too
    for collection in (catalog.files, catalog.directories):
        # Whole documents: picking fields costs the server more than sending the rest.
        found = collection.find(**ranges).batch_size(5 * bulk.STEP)
        for prefix, group in itertools.groupby(found, lambda entry: entry["_id"][:PREFIX_BYTES]):
            for batch in batched((e for e in group if e["_id"] not in links), MOST_AT_ONCE):
                links.update([entry["_id"] for entry in batch if entry.get("type") == LINK])
                yield by_prefix[prefix], sorted(batch, key=_name)


def scan(catalog: Catalog, sites: list[Site]) -> Iterator[list[tuple[bytes, list[Document]]]]:
    """Yield, in batches, all that `entries` would of these sites, in the order of storage."""
    wanted = {"site": {"$in": [site.id for site in sites]}}
    above = {entry_id(site.id, posixpath.dirname(start)) for site in sites for start in site.starts}
    followed: set[bytes] = set()  # such a link has a directory's document too
    for collection in (catalog.files, catalog.directories):
        for batch in batched(collection.find(wanted).batch_size(2 * bulk.STEP), 2 * bulk.STEP):
            by_prefix = defaultdict(list)
            for entry in batch:
                if entry["name"] and entry["_id"] not in followed:
                    by_prefix[entry["_id"][:PREFIX_BYTES]].append(entry)
            groups = {}
            for group in by_prefix.values():
                folder = posixpath.dirname(raw_path(group[0]))
                groups[entry_id(group[0]["site"], folder)] = folder, sorted(group, key=_name)
            links = [entry["_id"] for entry in batch if entry.get("type") == LINK]
            found = catalog.directories.find({"_id": {"$in": [*groups, *links]}}, ["_id"])
            known = {directory["_id"] for directory in found.batch_size(5 * bulk.STEP)}
            followed |= known.intersection(links)
            # A writer that had lost its lease may have left files of a directory that is gone.
            yield [group for parent, group in groups.items() if parent in known or parent in above]


def purged(catalog: Catalog, site: Site) -> Iterator[bytes]:
    """Yield the directories that the site's pending purge will remove, or remove something from."""
    seen: set[bytes] = set()
    for document in purging.covered(catalog, site.id, site.purge) if site.purge else ():
        path = raw_path(document)
        parent = posixpath.dirname(path)
        folders = ({parent, path} if is_directory(document) else {parent}) - seen
        seen |= folders
        yield from folders
