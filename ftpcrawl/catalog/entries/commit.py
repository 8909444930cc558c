"""Write a batch of listings, in an order that a crash at any point leaves true.

A directory is committed last: its digest is cleared, then its history, subdirectories and files
are written and what is gone is deleted, and only then is it given a digest and its status. Each
step is batched over all the directories, and can be repeated.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from pymongo import UpdateMany

from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import history, progress, removal
from ftpcrawl.catalog.entries.diff import Diff
from ftpcrawl.catalog.entries.documents import (
    PREFIX_BYTES,
    children,
    entry_id,
    in_ranges,
    raw_path,
    subtree,
)
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.listing.directory import COMPLETE, DENIED, LISTED, PARTIAL, PENDING, SKIPPED
from ftpcrawl.listing.entries import DIR, Entry
from ftpcrawl.model.clock import now

_STATE = dict.fromkeys(
    ("digest", "status", "tracked", "depth", "empty_since", "files", "imported"), True
)
_MOST_HELD = 10_000  # entries that are gone
_LARGE_SUBTREE = 100  # entries
EMPTY_FOR = timedelta(days=7)


class Commit:
    def __init__(self, catalog: Catalog, updates: list[Diff]) -> None:
        self._catalog = catalog
        self._updates = updates
        self._now = now()
        self._stored: dict[bytes, Document] = {}

    def run(self) -> None:
        self._read_directories()
        self._drop_what_an_import_may_not_write()
        changed = [update for update in self._updates if self._differs(update)]
        self._open(changed)
        self._compare([update for update in changed if not update.claim.is_fresh])
        self._write(changed)
        self._delete(changed)
        self._commit(set(changed))

    def _read_directories(self) -> None:
        ids = list({update.id for update in self._updates if not update.claim.is_fresh})
        for batch in bulk.batched(ids, bulk.STEP):
            found = self._catalog.directories.find({"_id": {"$in": batch}}, _STATE)
            self._stored |= {directory["_id"]: directory for directory in found}

    def _drop_what_an_import_may_not_write(self) -> None:
        """A crawl's word stands, on a directory that it listed and on its subdirectories."""
        announced: set[bytes] = set()
        kept = []
        for update in self._updates:
            if update.claim.is_import and not update.claim.is_fresh:
                stored = self._stored.get(update.id)
                if not stored and update.id not in announced and not self._is_open_ground(update):
                    continue
                if stored and _was_crawled(stored):
                    continue
                announced.update(child for child, _ in update.new(directories=True))
            kept.append(update)
        self._updates = kept

    def _is_open_ground(self, update: Diff) -> bool:
        if update.listing.directory.origin == LISTED:
            return False
        parent = entry_id(update.claim.site, posixpath.dirname(update.path))
        return not _was_crawled(self._catalog.directories.find_one({"_id": parent}) or {})

    def _differs(self, update: Diff) -> bool:
        stored = self._stored.get(update.id, {})
        if update.listing.status == COMPLETE:
            return stored.get("digest") != update.digest and not self._hold_if_emptied(
                update, stored
            )
        return update.listing.status == PARTIAL

    def _hold_if_emptied(self, update: Diff, stored: Document) -> bool:
        """An unmounted disk lists as an empty directory. Keep its entries for a while."""
        listing, claim = update.listing, update.claim
        if not stored or not listing.looks_unmounted:
            return False
        since = stored.get("empty_since", self._now)
        if self._now - since >= EMPTY_FOR:
            return False
        below = self._catalog.directories.find(subtree(claim.site, update.path), {"files": True})
        entries = sum(
            directory.get("files", 0) + 1 for directory in below.limit(_LARGE_SUBTREE + 1)
        )
        if entries - 1 - len(listing.entries) < (
            1 if update.path in claim.starts else _LARGE_SUBTREE
        ):
            return False
        update.empty_since = since
        return True

    def _open(self, changed: list[Diff]) -> None:
        by_claim: dict[WriteSession, list[bytes]] = defaultdict(list)
        for update in changed:
            update.claim.has_changed = True
            if update.id in self._stored:
                by_claim[update.claim].append(update.id)
        bulk.write(
            self._catalog.directories,
            [
                UpdateMany(
                    {"_id": {"$in": ids}},
                    {
                        "$set": {"status": PENDING, "revision": claim.revision + 1},
                        "$unset": {"digest": True, "generation": True},
                    },
                )
                for claim, ids in by_claim.items()
            ],
        )

    def _compare(self, changed: list[Diff]) -> None:
        """Show each update what is stored in its range. What is gone may be too much to hold."""
        compared = 0
        for batch in bulk.batched(changed, bulk.RANGES_PER_QUERY):
            by_prefix: dict[bytes, list[Diff]] = defaultdict(list)
            for update in batch:
                by_prefix[update.prefix].append(update)
            ranges = in_ranges(children(u.prefix, u.listing.after, u.listing.until) for u in batch)
            for collection in (self._catalog.files, self._catalog.directories):
                for document in collection.find(**ranges):
                    candidates = by_prefix[document["_id"][:PREFIX_BYTES]]
                    update = next(u for u in candidates if u.covers(document["_id"]))
                    update.compare(document)
                    if (compared := compared + 1) % _MOST_HELD == 0:
                        self._delete(changed)

    def _write(self, changed: list[Diff]) -> None:
        catalog, new_directories, changes = self._catalog, [], []
        for update in self._updates:
            # No parent's listing has made its document. If it was refused, it may not exist.
            is_unannounced = (
                update.listing.directory.origin != LISTED and update.id not in self._stored
            )
            if is_unannounced and update.listing.status not in (DENIED, SKIPPED):
                parent, name = posixpath.split(update.path)
                fields = update.describer_of(parent).fields(Entry(name, DIR, None, None, None))
                new_directories.append(self._pending(update, update.id, fields, tracked=False))
        for update in changed:
            tracked = self._is_tracked(update)
            for child_id, entry in update.new(directories=True):
                fields = update.describer.fields(entry)
                new_directories.append(self._pending(update, child_id, fields, tracked))
                if tracked:
                    changes.append((update.claim, history.ADDED, new_directories[-1]))
            if tracked:
                changes += [
                    (update.claim, history.ADDED, file) for file in self._new_files([update])
                ]
                changes += [(update.claim, history.CHANGED, file) for file in update.changed]
        history.record(catalog, changes)
        bulk.insert(catalog.directories, new_directories)
        bulk.insert(catalog.files, self._new_files(changed))
        for collection, is_directory in ((catalog.directories, True), (catalog.files, False)):
            rewrites = (rewrite for update in changed for rewrite in update.rewrites[is_directory])
            bulk.write(collection, rewrites)

    def _pending(self, update: Diff, child_id: bytes, fields: Document, tracked: bool) -> Document:
        depth = update.claim.depth(raw_path(fields))
        state = {"status": PENDING, "depth": depth, "tracked": tracked, "first_seen": self._now}
        if tracked:
            state["added"] = self._now
        self._stored[child_id] = document = {"_id": child_id, **fields, **state}
        return document

    def _new_files(self, updates: list[Diff]) -> Iterator[Document]:
        for update in updates:
            is_news = self._is_tracked(update)
            for child_id, entry in update.new(directories=False):
                fields = update.describer.fields(entry)
                fields["_id"], fields["first_seen"] = child_id, self._now
                if is_news:
                    fields["added"] = self._now
                yield fields

    def _is_tracked(self, update: Diff) -> bool:
        """Whether its differences are news: it was listed before, or is itself new."""
        return not update.claim.is_import and bool(self._stored.get(update.id, {}).get("tracked"))

    def _delete(self, changed: list[Diff]) -> None:
        files: dict[tuple[WriteSession, bool], list[Document]] = defaultdict(list)
        for update in changed:
            recorded = self._is_tracked(update)
            gone, update.gone = update.gone, []
            for document in gone:
                if "key" in document:
                    path = raw_path(document)
                    if not (update.claim.is_import and self._holds_crawled(update.claim, path)):
                        removal.remove_gone(self._catalog, update.claim, path, recorded=recorded)
                else:
                    files[update.claim, recorded].append(document)
        for (claim, recorded), documents in files.items():
            removal.remove_files(self._catalog, claim, documents, recorded=recorded)

    def _holds_crawled(self, claim: WriteSession, path: bytes) -> bool:
        return any(
            map(_was_crawled, self._catalog.directories.find(subtree(claim.site, path), _STATE))
        )

    def _commit(self, changed: set[Diff]) -> None:
        operations: list[Any] = []
        unchanged: dict[WriteSession, list[bytes]] = defaultdict(list)
        for update in self._updates:
            stored = self._stored.get(update.id, {})
            if update.listing.until:
                continue  # more of it is to come
            if update in changed or update.empty_since or not update.is_as_stored(stored):
                operations.append(update.commit(has_changed=update in changed))
            else:
                unchanged[update.claim].append(update.id)
        bulk.write(self._catalog.directories, operations)
        progress.note(self._catalog, unchanged)


def _was_crawled(directory: Document) -> bool:
    is_refused = directory.get("status") == DENIED
    return ("files" in directory or is_refused) and not directory.get("imported")
