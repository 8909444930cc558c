"""Delete entries and whole subtrees. Whether that may be done is decided before it comes here."""

import posixpath
from collections.abc import Iterable, Sequence

from pymongo import ReplaceOne

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import history, insides, totals
from ftpcrawl.catalog.entries.documents import (
    children,
    children_prefix,
    directory_key,
    entry_id,
    in_ranges,
    path_of_key,
    raw_path,
    subtree,
)
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.model.globs import Inclusion
from ftpcrawl.model.listings import DENIED, PENDING
from ftpcrawl.model.paths import folder_mark, is_within

# So that the next crawl lists a directory and compares each entry. A denied one stays hidden.
REOPEN: list[Document] = [
    {"$set": {"status": {"$cond": [{"$eq": ["$status", DENIED]}, DENIED, PENDING]}}},
    {"$unset": ["digest", "generation"]},
]
# For a directory that its parent used to show. No link led to it then, unless it says so.
UNLIST: list[Document] = [{"$set": {"unlisted": True, "links": {"$ifNull": ["$links", []]}}}]


def remove_files(
    catalog: Catalog, session: WriteSession, files: Iterable[Document], *, recorded: bool
) -> None:
    for batch in batched(files, bulk.STEP):
        if recorded:
            history.record(catalog, [(session, history.REMOVED, file) for file in batch])
        insides.forget(catalog, batch)
        catalog.files.delete_many({"_id": {"$in": [file["_id"] for file in batch]}})


def remove_directories(
    catalog: Catalog, session: WriteSession, directories: Sequence[Document], *, recorded: bool
) -> None:
    """Delete a few hundred directories with their files. Their subdirectories must go no later."""
    paths = list(map(raw_path, directories))
    ranges = in_ranges(children(children_prefix(session.site, path)) for path in paths)
    files = catalog.files.find(**ranges, projection=None if recorded else {"_id": True})
    remove_files(catalog, session, files, recorded=recorded)
    if recorded:
        history.record(catalog, [(session, history.REMOVED, each) for each in directories])
    bulk.write(catalog.tombstones, (tombstone(session, path) for path in paths))
    catalog.directories.delete_many({"_id": {"$in": [each["_id"] for each in directories]}})


def removable(session: WriteSession, path: bytes) -> Document:
    """Match a subtree, less the start directories in it: only its own refusal removes a start."""
    spared = [subtree(session.site, start) for start in session.starts if is_within(start, path)]
    return subtree(session.site, path) | ({"$nor": spared} if spared else {})


def remove_subtree(catalog: Catalog, session: WriteSession, path: bytes, *, recorded: bool) -> None:
    """Delete deepest first, so that a crash leaves nothing that cannot be reached from above."""
    directories, below = catalog.directories, removable(session, path)
    if spared := [entry_id(session.site, s) for s in session.starts if is_within(s, path)]:
        directories.update_many({"_id": {"$in": spared}, "unlisted": {"$ne": True}}, UNLIST)
    # If it is back by the next crawl, a half-removed directory must not pass for unchanged.
    for some in bulk.id_batches(directories, below):
        directories.update_many(some, REOPEN)
    while deepest := list(directories.find(below).sort("key", -1).limit(bulk.RANGES_PER_QUERY)):
        remove_directories(catalog, session, deepest, recorded=recorded)


def remove_included(
    catalog: Catalog, session: WriteSession, path: bytes, included: Inclusion, *, recorded: bool
) -> None:
    """Delete what is included of a subtree, and the subtree itself if it held no other file."""
    holds_others = False
    below = catalog.directories.find(removable(session, path), {"key": True})
    for batch in batched(below, bulk.RANGES_PER_QUERY):
        folders = [path_of_key(each["key"]) for each in batch]
        ranges = in_ranges(children(children_prefix(session.site, each)) for each in folders)
        for files in batched(catalog.files.find(**ranges), bulk.STEP):
            covered = [file for file in files if included.matches(raw_path(file))]
            holds_others |= len(covered) < len(files)
            reopen_parents(catalog, session, map(raw_path, covered))
            remove_files(catalog, session, covered, recorded=recorded)
        totals.recount(catalog, session.site, folders)
    if not holds_others:
        remove_subtree(catalog, session, path, recorded=recorded)


def reopen_parents(catalog: Catalog, session: WriteSession, leaving: Iterable[bytes]) -> None:
    """Clear the digests that vouch for entries which are about to go."""
    parents = {entry_id(session.site, posixpath.dirname(path)) for path in leaving}
    update = {"$unset": {"digest": True}, "$set": {"revision": session.revision + 1}}
    catalog.directories.update_many({"_id": {"$in": list(parents)}}, update)


def tombstone(session: WriteSession, path: bytes) -> ReplaceOne[Document]:
    fields = {"site": session.site, "key": directory_key(path), "revision": session.revision + 1}
    return ReplaceOne({"_id": entry_id(session.site, path)}, fields, upsert=True)


def nameless_tombstone(session: WriteSession, path: bytes) -> ReplaceOne[Document]:
    """Its revision is new, for a reader that looks for it while it loses its path."""
    mark, revision = folder_mark(session.site, path), session.revision + 1
    fields = {"site": session.site, "mark": mark, "revision": revision}
    return ReplaceOne({"_id": entry_id(session.site, path)}, fields)
