"""Keep aside the entries that a user's spider or pipeline leaves out of the catalogue.

The history is about the server, so leaving an entry out is no removal, and storing it later is no
addition. Its document waits in the collection `withheld`, which no reader sees. A crawl that wants
it, or finds it gone, first puts it back, and then compares it like any other.

A link that was followed has two documents with one id, so each is a field of the withheld one.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence

from pymongo import UpdateOne

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import totals
from ftpcrawl.catalog.entries.documents import (
    PREFIX_BYTES,
    children,
    children_prefix,
    directory_key,
    entry_id,
    in_ranges,
    is_directory,
    path_of_key,
    raw_path,
    subtree,
)
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.catalog.writing import removal
from ftpcrawl.catalog.writing.diff import Diff
from ftpcrawl.model.listings import DENIED, PENDING
from ftpcrawl.model.paths import lineage
from ftpcrawl.model.sites.purge import Purge

# Members are deleted with their archive, and a directory's digest would vouch for entries.
_NOT_KEPT = ("inside", "digest", "generation")


def set_aside(catalog: Catalog, documents: Iterable[Document], *, are_stored: bool) -> None:
    """Keep a copy of each. One that was never stored does not replace an older copy."""

    def operation(document: Document) -> UpdateOne:
        kept = {name: value for name, value in document.items() if name not in _NOT_KEPT}
        fields = {"site": document["site"], "key": directory_key(raw_path(document))}
        fields["directory" if is_directory(document) else "file"] = kept
        update = {"$set" if are_stored else "$setOnInsert": fields}
        return UpdateOne({"_id": document["_id"]}, update, upsert=True)

    bulk.write(catalog.withheld, map(operation, documents))


def take_out_files(catalog: Catalog, session: WriteSession, files: Sequence[Document]) -> None:
    set_aside(catalog, files, are_stored=True)
    removal.remove_files(catalog, session, files, recorded=False)


def take_out_subtree(catalog: Catalog, session: WriteSession, path: bytes) -> None:
    below = catalog.directories.find(removal.removable(session, path))
    for directories in batched(below, bulk.RANGES_PER_QUERY):
        prefixes = (children_prefix(session.site, raw_path(each)) for each in directories)
        files = catalog.files.find(**in_ranges(map(children, prefixes)))
        set_aside(catalog, files, are_stored=True)
        set_aside(catalog, directories, are_stored=True)
    removal.remove_subtree(catalog, session, path, recorded=False)


def put_back_for(catalog: Catalog, diffs: Sequence[Diff]) -> None:
    """Store again what is withheld in these directories, unless their listings keep it out."""
    for batch in batched((d for d in diffs if d.session.has_withheld), bulk.RANGES_PER_QUERY):
        by_prefix: dict[bytes, list[Diff]] = defaultdict(list)
        for diff in batch:
            by_prefix[diff.prefix].append(diff)
        ranges = in_ranges(children(d.prefix, d.listing.after, d.listing.until) for d in batch)
        due: dict[WriteSession, list[Document]] = defaultdict(list)
        for each in catalog.withheld.find(**ranges):
            diff = next(d for d in by_prefix[each["_id"][:PREFIX_BYTES]] if d.covers(each["_id"]))
            if diff.decides_on(each.get("file") or each["directory"]):
                due[diff.session].append(each)
        for session, found in due.items():
            _put_back(catalog, session, [each for each in found if "directory" not in each])
            for each in found:
                if "directory" in each:
                    put_back_below(catalog, session, path_of_key(each["key"]))


def put_back_below(catalog: Catalog, session: WriteSession, path: bytes) -> None:
    """Store again all that is withheld at and below a path.

    The deepest go first, so that after a crash the rest is still found from above.
    """
    if not session.has_withheld:
        return
    below = subtree(session.site, path)
    while found := list(catalog.withheld.find(below).sort("key", -1).limit(bulk.STEP)):
        _put_back(catalog, session, found)


def in_and_above(catalog: Catalog, site: str, folder: bytes) -> set[bytes]:
    """Return the withheld paths that are in a folder, or are the folder or one above it."""
    way = {"_id": {"$in": [entry_id(site, path) for path in lineage(folder)]}}
    wanted = in_ranges([way, children(children_prefix(site, folder))])
    return {
        path_of_key(each["key"]) for each in catalog.withheld.find(**wanted, projection=["key"])
    }


def forget(catalog: Catalog, site: str, purge: Purge) -> None:
    keys = catalog.withheld.find({"site": site}, ["key"])
    covered = (each["_id"] for each in keys if purge.covers(path_of_key(each["key"])))
    for ids in batched(covered, bulk.STEP):
        catalog.withheld.delete_many({"_id": {"$in": ids}})


def _put_back(catalog: Catalog, session: WriteSession, found: Sequence[Document]) -> None:
    def reopened(directory: Document) -> Document:
        status = DENIED if directory["status"] == DENIED else PENDING  # a denied one stays hidden
        return directory | {"status": status, "revision": session.revision + 1}

    if not found:
        return
    session.has_changed = True
    paths = [path_of_key(each["key"]) for each in found]
    removal.reopen_parents(catalog, session, paths)
    bulk.insert_new(catalog.files, [each["file"] for each in found if "file" in each])
    directories = [reopened(each["directory"]) for each in found if "directory" in each]
    bulk.insert_new(catalog.directories, directories)
    with_files = {posixpath.dirname(p) for p, e in zip(paths, found, strict=True) if "file" in e}
    totals.recount(catalog, session.site, with_files)
    catalog.withheld.delete_many({"_id": {"$in": [each["_id"] for each in found]}})
