"""Find and delete the entries that a site's purge covers. It can be repeated after a crash."""

import contextlib
import itertools
import posixpath
from collections import Counter
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import totals
from ftpcrawl.catalog.entries.documents import (
    children,
    children_prefix,
    in_ranges,
    is_directory,
    path_of_key,
    raw_path,
)
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.catalog.jobs import crawls
from ftpcrawl.catalog.past import forgetting, moments, recording
from ftpcrawl.catalog.sites import logins, repository
from ftpcrawl.catalog.sites.leases import Leases
from ftpcrawl.catalog.writing import dirty_directories, progress, removal, withholding
from ftpcrawl.model.clock import now
from ftpcrawl.model.globs import Exclusion
from ftpcrawl.model.paths import Aliases
from ftpcrawl.model.sites import bookkeeping
from ftpcrawl.model.sites.purge import Purge
from ftpcrawl.model.sites.removal import with_purge_of
from ftpcrawl.model.sites.site import Site

_PATHS = dict.fromkeys(("path", "raw_path", "key", "files"), True)


def with_excludes(catalog: Catalog, site: Site) -> Site:
    """Order the deletion of whatever the site's excludes, or the default ones, newly match."""
    options = logins.options_of(catalog, site)
    links = StoredTree(catalog, site).barriers().links if options.exclude else ()
    return with_purge_of(site, options.exclude, options.charset, links)


def covered(catalog: Catalog, site: str, purge: Purge) -> Iterator[Document]:
    """Yield the directories that it covers, each after those below it, and other such files."""
    if purge == Purge():
        return
    stored = catalog.directories.find({"site": site}, _PATHS).sort("key", -1).batch_size(bulk.STEP)
    for directories in batched(stored, bulk.RANGES_PER_QUERY):
        searched = []
        for directory in directories:
            if purge.covers(path := raw_path(directory)):
                yield directory
            elif purge.excluded and purge.excluded.may_match_in(path):
                searched.append(children(children_prefix(site, path)))
        if searched:
            files = catalog.files.find(**in_ranges(searched)).batch_size(5 * bulk.STEP)
            yield from (file for file in files if purge.covers(raw_path(file)))


def size_of(document: Document) -> int:
    """Return how many entries go with one that `covered` has yielded."""
    return 1 + int(document.get("files", 0))


def count_by_glob(catalog: Catalog, site: str, purge: Purge) -> Counter[str]:
    """Return how many stored entries each of its globs removes. Two may count the same ones."""
    counts, aliases = Counter[str](), Aliases(purge.links)
    each = [Exclusion([glob], purge.charset, aliases) for glob in purge.globs]
    for document in covered(catalog, site, purge.only_globs()) if each else ():
        for glob in filter(None, [excluded(raw_path(document)) for excluded in each]):
            counts[glob] += size_of(document)
    return counts


def apply(catalog: Catalog, session: WriteSession, site: Site) -> None:
    """Carry out the purge that `site` had when its lease was taken. A later one stays pending."""
    if not (purge := site.purge):
        return
    session.has_changed = True
    found = covered(catalog, site.id, purge)
    for are_directories, run in itertools.groupby(found, is_directory):
        for batch in batched(run, bulk.RANGES_PER_QUERY if are_directories else bulk.STEP):
            paths = list(map(raw_path, batch))
            removal.reopen_parents(catalog, session, paths)
            if are_directories:
                removal.remove_directories(catalog, session, batch, recorded=False)
            else:
                removal.remove_files(catalog, session, batch, recorded=False)
                totals.recount(catalog, site.id, set(map(posixpath.dirname, paths)))
    withholding.forget(catalog, site.id, purge)
    if purge.is_total:
        for collection in (catalog.changes, catalog.horizons, catalog.usage, catalog.tombstones):
            bulk.delete(collection, {"site": site.id})
        forgetting.forget_site(catalog, site.id)
        progress.forget(catalog, site.id)
        crawls.forget_site(catalog, site.id)
        repository.delete_if_removed(catalog, site.id)
    elif purge.globs:
        _erase_history(catalog, site.id, purge)
        forgetting.erase(catalog, site.id, purge)
        erase_tombstones(catalog, session, purge)
    if moments.latest_kept(catalog, site.id):  # or an export would still have what has gone
        recording.record(catalog, site, session.revision + 1, now())
    left = None if purge.is_total else totals.of_site(catalog, site.id)
    repository.change(catalog, site.id, lambda stored: bookkeeping.purged(stored, site, left))


def _erase_history(catalog: Catalog, site: str, purge: Purge) -> None:
    changes = catalog.changes.find({"site": site}, ["key", "renamed.from"])
    for batch in batched(changes, bulk.STEP):
        erased = [c["_id"] for c in batch if purge.erases_history_of(unquote_to_bytes(c["key"]))]
        if erased:
            catalog.changes.delete_many({"_id": {"$in": erased}})
        for change in batch:
            if "renamed" in change and purge.erases_history_of(change["renamed"]["from"]):
                catalog.changes.update_one({"_id": change["_id"]}, {"$unset": {"renamed": True}})
                catalog.changes.update_many({"moved": change["_id"]}, {"$unset": {"moved": True}})


def erase_tombstones(catalog: Catalog, session: WriteSession, purge: Purge) -> None:
    """Leave an excluded directory's tombstone only the mark by which an index knows its entries."""
    named = catalog.tombstones.find({"site": session.site, "key": {"$exists": True}}, ["key"])
    paths = (path_of_key(each["key"]) for each in named.batch_size(bulk.STEP))
    for batch in batched(filter(purge.erases_history_of, paths), bulk.RANGES_PER_QUERY):
        removal.reopen_parents(catalog, session, batch)  # a tombstone's path led a reader there
        bulk.write(catalog.tombstones, (removal.nameless_tombstone(session, p) for p in batch))


def finish(catalog: Catalog, site_id: str) -> bool:
    """Carry out whatever is pending. Return False if another writer has the site, and so will.

    Each writer looks for a purge after it has let go, so an order is never left between two.
    """
    while repository.being_purged(catalog, [site_id]):
        with writing(catalog, site_id) as held:
            if not held:
                return False
            apply(catalog, *held)
    return True


@contextlib.contextmanager
def writing(catalog: Catalog, site_id: str) -> Iterator[tuple[WriteSession, Site] | None]:
    """Be the site's writer outside a crawl, or yield None if it has another."""
    with Leases(catalog).holding(site_id) as site:
        if not site:
            yield None
            return
        session = WriteSession(site.id, site.starts, site.generation, site.revision)
        if site.purge and site.purge.is_total:
            session.starts = ()
            dirty_directories.settle(catalog, session)
        yield session, site
