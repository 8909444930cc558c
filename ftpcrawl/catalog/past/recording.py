"""Record a site's tree as a moment. Only the holder of the site's lease may do so.

The folders that may have changed since the last moment are read back from the catalogue. So a
moment is a copy of what was stored, whichever code had stored it and whatever had crashed.
"""

import contextlib
import heapq
import itertools
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from operator import itemgetter
from posixpath import dirname

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import INCOMPLETE, LINKED, WITH_STATE, Catalog, Document
from ftpcrawl.catalog.entries.documents import (
    PREFIX_BYTES,
    children,
    children_prefix,
    entry_id,
    entry_of,
    in_ranges,
    path_of_key,
)
from ftpcrawl.catalog.past import moments, versions
from ftpcrawl.catalog.past.moments import Moment
from ftpcrawl.catalog.sites import logins
from ftpcrawl.catalog.sites.leases import Leases
from ftpcrawl.model.entries import Entry
from ftpcrawl.model.paths import ROOT
from ftpcrawl.model.sites.site import Site

FIRST = 1  # the number of a site's first moment
_STATE = ["key", "status", "reason", "empty_since", "links", "unlisted"]
_id_of = itemgetter("_id")


def record(
    catalog: Catalog, site: Site, revision: int, at: datetime, *, has_drafts: bool = False
) -> None:
    """Record the site, whose writes have had revisions up to this one.

    It `has_drafts` if its first crawl has written the versions of the folders that it listed.
    """
    last = moments.latest(catalog, site.id)
    kept = last if not last or last.is_kept else moments.latest_kept(catalog, site.id)
    number = last.number + 1 if last else FIRST
    paths: Iterable[bytes]
    if has_drafts:
        starts = (dirname(start) for start in site.starts if start != ROOT)
        paths = itertools.chain(
            starts, _removed(catalog, site.id, 0), _with_other_state(catalog, site.id)
        )
    else:
        _undo_after(catalog, site.id, number - 1)
        paths = unrecorded(catalog, site.id, kept)
    has_changes = not kept
    for batch in batched(_each_once(paths), bulk.RANGES_PER_QUERY):
        has_changes |= _record_folders(catalog, site.id, batch, number)
    excludes = list(logins.options_of(catalog, site).exclude)
    about = site.last_success, revision, list(site.starts), excludes, has_changes
    moments.add(catalog, Moment(site.id, number, at, *about))


def catch_up(catalog: Catalog, site_id: str, at: datetime) -> None:
    """Record what no crawl has, such as the work of one that was killed, unless one is running."""
    if is_recorded(catalog, site_id, moments.latest_kept(catalog, site_id)):
        return
    with Leases(catalog).holding(site_id) as site:
        if site and not site.removed:
            record(catalog, site, site.revision, at)


def is_recorded(catalog: Catalog, site: str, last: Moment | None) -> bool:
    """True if the catalogue holds just what the site's last moment does."""
    return next(unrecorded(catalog, site, last), None) is None


def pass_over(catalog: Catalog, site: Site, at: datetime) -> None:
    """Note that the site's tree is not known from now on, since its history is off."""
    if (last := moments.latest(catalog, site.id)) and last.is_kept:
        moments.add(catalog, last._replace(number=last.number + 1, at=at, is_kept=False))


def unrecorded(catalog: Catalog, site: str, last: Moment | None) -> Iterator[bytes]:
    """Yield the folders that may no longer be as in the last moment, some more than once."""
    wanted: Document = {"site": site} | ({"revision": {"$gt": last.revision}} if last else {})
    for directory in catalog.directories.find(wanted, ["key", "unlisted"]).batch_size(bulk.STEP):
        yield from _with_its_parent(directory)
    if last:
        yield from _removed(catalog, site, last.revision)
        yield from _with_other_state(catalog, site)


def _with_its_parent(directory: Document) -> Iterator[bytes]:
    """A folder that no listing shows has come with no write to its parent."""
    yield (path := path_of_key(directory["key"]))
    if directory.get("unlisted"):
        yield dirname(path)


def _removed(catalog: Catalog, site: str, revision: int) -> Iterator[bytes]:
    wanted = {"site": site, "revision": {"$gt": revision}, "key": {"$exists": True}}
    for tombstone in catalog.tombstones.find(wanted).batch_size(bulk.STEP):
        yield (path := path_of_key(tombstone["key"]))
        yield dirname(path)


def _with_other_state(catalog: Catalog, site: str) -> Iterator[bytes]:
    """A folder's status and links change with no new revision. Few folders have unusual ones."""
    unusual = itertools.chain(
        catalog.directories.find({"site": site, **INCOMPLETE}, _STATE),
        catalog.directories.find({"site": site, **LINKED}, _STATE).hint("linked"),
    )
    for directories in batched(unusual, bulk.RANGES_PER_QUERY):
        paths = [path_of_key(each["key"]) for each in directories]
        found = catalog.versions.find(**_open_of(site, paths), projection=["state"])
        recorded = {versions.path_of(each): each.get("state") for each in found}
        for path, directory in zip(paths, directories, strict=True):
            if recorded.get(path) != versions.state_of(directory):
                yield from _with_its_parent(directory)
    were_unusual = catalog.versions.find({"site": site, **WITH_STATE, **versions.OPEN}, ["state"])
    for some in batched(were_unusual.hint("with_state"), bulk.STEP):
        paths = list(map(versions.path_of, some))
        states = _states(catalog, site, paths)
        for path, version in zip(paths, some, strict=True):
            if version["state"] != states.get(path, versions.NO_FOLDER):
                yield path


def _states(catalog: Catalog, site: str, paths: Iterable[bytes]) -> dict[bytes, Document]:
    found = catalog.directories.find({"_id": {"$in": [entry_id(site, p) for p in paths]}}, _STATE)
    return {path_of_key(each["key"]): versions.state_of(each) for each in found}


def _open_of(site: str, paths: Iterable[bytes]) -> Document:
    arguments = in_ranges(versions.of_folder(site, path) for path in paths)
    arguments["filter"] |= versions.OPEN
    return arguments


def _each_once(paths: Iterable[bytes]) -> Iterator[bytes]:
    """All are read before the first is given, and they may be millions."""
    with contextlib.closing(sqlite3.connect("")) as database:  # a temporary file
        database.execute("CREATE TABLE paths (path PRIMARY KEY) WITHOUT ROWID")
        database.executemany("INSERT OR IGNORE INTO paths VALUES (?)", zip(paths))
        yield from map(itemgetter(0), database.execute("SELECT path FROM paths"))


def _undo_after(catalog: Catalog, site: str, number: int) -> None:
    """Take back what was written for a moment that never came to be."""
    if number < FIRST:
        bulk.delete(catalog.versions, versions.of_subtree(site, ROOT))
        return
    bulk.delete(catalog.versions, {"site": site, "since": {"$gt": number}})
    for some in bulk.id_batches(catalog.versions, {"site": site, "until": {"$gt": number}}):
        catalog.versions.update_many(some, {"$unset": {"until": True}})


def _record_folders(catalog: Catalog, site: str, paths: Sequence[bytes], number: int) -> bool:
    """Replace those of the folders' versions that are out of date. Return whether any was."""
    outdated: dict[bytes, dict[bytes, str]] = defaultdict(dict)  # ids, by folder and essence
    drafts = []
    for version in catalog.versions.find(**_open_of(site, paths)):
        if version["since"] == number:
            drafts.append(version["_id"])
        else:
            outdated[versions.path_of(version)][versions.essence(version)] = version["_id"]
    if drafts:
        catalog.versions.delete_many({"_id": {"$in": drafts}})
    added = 0

    def new() -> Iterator[Document]:
        nonlocal added
        for path, state, entries in _stored(catalog, site, paths):
            for version in versions.made_of(site, path, state, entries, number):
                if not outdated[path].pop(versions.essence(version), None):
                    added += 1
                    yield version

    for some in batched(new(), bulk.RANGES_PER_QUERY):
        bulk.insert_new(catalog.versions, some)
    if ended := [id_ for ids in outdated.values() for id_ in ids.values()]:
        catalog.versions.update_many({"_id": {"$in": ended}}, {"$set": {"until": number}})
    return bool(added or ended)


def _stored(
    catalog: Catalog, site: str, paths: Sequence[bytes]
) -> Iterator[tuple[bytes, Document, Iterable[tuple[bytes, Entry]]]]:
    """Yield each of these folders that there is, with its state and its entries in order."""
    states = _states(catalog, site, paths)
    by_prefix = {children_prefix(site, path): path for path in paths}
    ranges = in_ranges(map(children, by_prefix))
    collections = catalog.files, catalog.directories
    cursors = [each.find(**ranges).sort("_id").batch_size(bulk.STEP) for each in collections]
    stored = heapq.merge(*cursors, key=_id_of)
    for prefix, documents in itertools.groupby(stored, lambda each: each["_id"][:PREFIX_BYTES]):
        path = by_prefix[prefix]
        entries = ((each["_id"][PREFIX_BYTES:], entry_of(each)) for each in documents)
        yield path, states.pop(path, versions.NO_FOLDER), entries
    for path, state in states.items():
        yield path, state, ()
