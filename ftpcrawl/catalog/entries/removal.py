"""Take entries and whole subtrees out of the catalogue."""

import posixpath
from collections.abc import Iterable, Sequence
from urllib.parse import unquote_to_bytes

from pymongo import ReplaceOne, UpdateOne

from ftpcrawl.catalog import registry
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import history
from ftpcrawl.catalog.entries.documents import (
    children,
    children_prefix,
    directory_key,
    entry_id,
    in_ranges,
    raw_path,
    subtree,
)
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.listing.directory import DENIED, PENDING
from ftpcrawl.model.globs import Exclusion
from ftpcrawl.model.paths import is_within

# So that the next crawl lists a directory and compares each entry. A denied one stays hidden.
REOPEN: list[Document] = [
    {"$set": {"status": {"$cond": [{"$eq": ["$status", DENIED]}, DENIED, PENDING]}}},
    {"$unset": ["digest", "generation"]},
]


def remove_files(
    catalog: Catalog, claim: WriteSession, files: Iterable[Document], *, recorded: bool
) -> None:
    for batch in bulk.batched(files, bulk.STEP):
        if recorded:
            history.record(catalog, [(claim, history.REMOVED, file) for file in batch])
        catalog.files.delete_many({"_id": {"$in": [file["_id"] for file in batch]}})


def remove_subtree(
    catalog: Catalog,
    claim: WriteSession,
    path: bytes,
    *,
    recorded: bool,
    sparing: Sequence[bytes] = (),
) -> None:
    """Deepest first, so that a crash leaves nothing that cannot be reached from above."""
    directories = catalog.directories
    below = subtree(claim.site, path)
    if sparing:
        below["$nor"] = [subtree(claim.site, spared) for spared in sparing]
    # If it is back by the next crawl, a half-removed directory must not pass for unchanged.
    for some in bulk.id_batches(directories, below):
        directories.update_many(some, REOPEN)
    while deepest := list(directories.find(below).sort("key", -1).limit(bulk.RANGES_PER_QUERY)):
        ranges = in_ranges(children(children_prefix(claim.site, raw_path(d))) for d in deepest)
        files = catalog.files.find(**ranges, projection=None if recorded else {"_id": True})
        remove_files(catalog, claim, files, recorded=recorded)
        if recorded:
            history.record(catalog, [(claim, history.REMOVED, d) for d in deepest])
        bulk.write(catalog.tombstones, (tombstone(claim, raw_path(each)) for each in deepest))
        directories.delete_many({"_id": {"$in": [directory["_id"] for directory in deepest]}})


def remove_gone(
    catalog: Catalog,
    claim: WriteSession,
    path: bytes,
    *,
    recorded: bool,
    refused: Sequence[bytes] = (),
) -> None:
    """A start directory that this crawl walks may only be hidden, and so waits for its refusal."""
    inside = [start for start in claim.starts if is_within(start, path)]
    spared = [start for start in inside if start in claim.walked and start not in refused]
    if spared:
        claim.cut_off.update(spared)
        unshown = {"$set": {"mtime": None, "mtime_precision": None}}
        ids = [entry_id(claim.site, start) for start in spared]
        catalog.directories.update_many({"_id": {"$in": ids}}, unshown)
    registry.doubt_starts(catalog, claim.site, [start for start in inside if start not in spared])
    remove_subtree(catalog, claim, path, recorded=recorded, sparing=spared)


def purge(catalog: Catalog, claim: WriteSession, excluded: Exclusion) -> None:
    """Take what is excluded out of the catalogue and its history."""
    site, paths = claim.site, {"path": True, "raw_path": True}
    stored = catalog.directories.find({"site": site}, paths).sort("key")
    for directories in bulk.batched(map(raw_path, stored), bulk.RANGES_PER_QUERY):
        unwanted = set(filter(excluded, directories))
        tops = [
            path for path in unwanted if path == b"/" or posixpath.dirname(path) not in unwanted
        ]
        reopen_parents(catalog, claim, [(path, 0, 0) for path in tops])
        for top in tops:
            remove_subtree(catalog, claim, top, recorded=False)
        ranges = in_ranges(children(children_prefix(site, path)) for path in directories)
        found = (file for file in catalog.files.find(**ranges) if excluded(raw_path(file)))
        for files in bulk.batched(found, bulk.STEP):
            reopen_parents(catalog, claim, [(raw_path(f), 1, f.get("size") or 0) for f in files])
            remove_files(catalog, claim, files, recorded=False)
    changes = catalog.changes.find({"site": site}, {"key": True})
    ids = (change["_id"] for change in changes if excluded(unquote_to_bytes(change["key"])))
    for batch in bulk.batched(ids, bulk.STEP):
        catalog.changes.delete_many({"_id": {"$in": batch}})


def reopen_parents(
    catalog: Catalog, claim: WriteSession, leaving: list[tuple[bytes, int, int]]
) -> None:
    """Their digests vouch for entries that are about to go: paths, with their files and bytes."""
    operations = (
        UpdateOne(
            {"_id": entry_id(claim.site, posixpath.dirname(path))},
            {
                "$unset": {"digest": True},
                "$set": {"revision": claim.revision + 1},
                **({"$inc": {"files": -files, "bytes": -size}} if files else {}),
            },
        )
        for path, files, size in leaving
    )
    bulk.write(catalog.directories, operations)


def tombstone(claim: WriteSession, path: bytes) -> ReplaceOne[Document]:
    fields = {"site": claim.site, "key": directory_key(path), "revision": claim.revision + 1}
    return ReplaceOne({"_id": entry_id(claim.site, path)}, fields, upsert=True)
