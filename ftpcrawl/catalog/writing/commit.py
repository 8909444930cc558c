"""Write a batch of listings, in an order that a crash at any point leaves true.

A directory is committed last: its digest is cleared, then its history, subdirectories and files
are written and what is gone is deleted, and only then is it given a digest and its status. Each
step is batched over all the directories, and can be repeated. One that has lost much is completed
only at the end of the crawl: see `guard`.
"""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from pymongo import UpdateMany, UpdateOne

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Collection, Document
from ftpcrawl.catalog.entries import history, totals
from ftpcrawl.catalog.entries.documents import (
    PREFIX_BYTES,
    children,
    entry_id,
    in_ranges,
    raw_path,
)
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.catalog.past import recording, versions
from ftpcrawl.catalog.writing import guard, losses, news, progress, removal, withholding
from ftpcrawl.catalog.writing.diff import Diff
from ftpcrawl.model.clock import now
from ftpcrawl.model.entries import DIR, LINK, Entry
from ftpcrawl.model.listings import COMPLETE, DENIED, LINKED, LISTED, PARTIAL, PENDING, SKIPPED

_STATE = dict.fromkeys(
    [
        "digest",
        "status",
        "tracked",
        "depth",
        "empty_since",
        "reason",
        "loss",
        "recent",
        "writable",
        "files",
        "imported",
        "is_of_snapshot",
        "has_imported_times",
        "links",
        "include",
    ],
    True,
)
_MOST_HELD = 10_000  # files that are gone


class Commit:
    def __init__(self, catalog: Catalog, diffs: list[Diff]) -> None:
        self._catalog = catalog
        self._diffs = diffs
        self._now = now()
        self._stored: dict[bytes, Document] = {}

    def run(self) -> None:
        withholding.put_back_for(self._catalog, self._diffs)
        self._read_directories()
        self._drop_what_an_import_may_not_write()
        changed = [diff for diff in self._diffs if self._differs(diff)]
        known = [diff for diff in changed if not diff.session.is_fresh]
        self._open(changed)
        self._note_entrances()
        self._compare(known, self._catalog.directories)
        self._ask_guard(known)
        self._compare(known, self._catalog.files)
        for diff in known:
            diff.compare_imported()
        # Whoever replays the history must meet a name's removal before its return.
        self._delete([diff for diff in changed if diff.has_retyped])
        self._write(changed)
        self._set_aside(changed)
        self._delete(changed)
        self._note_losses([diff for diff in changed if diff.postpones])
        self._commit(set(changed))
        self._write_drafts([diff for diff in changed if diff.session.has_drafts])

    def _read_directories(self) -> None:
        ids = list({diff.id for diff in self._diffs if not diff.session.is_fresh})
        for batch in batched(ids, bulk.STEP):
            found = self._catalog.directories.find({"_id": {"$in": batch}}, _STATE)
            self._stored |= {directory["_id"]: directory for directory in found}
        for diff in self._diffs:
            stored = self._stored.get(diff.id, {})
            diff.is_as_imported = "imported" in stored and not stored.get("is_of_snapshot")
            diff.has_imported_times = diff.is_as_imported or "has_imported_times" in stored

    def _drop_what_an_import_may_not_write(self) -> None:
        """Keep what a crawl has found, in a directory that it listed and in those below."""
        announced: set[bytes] = set()
        kept = []
        for diff in self._diffs:
            if diff.session.is_import and not diff.session.is_fresh:
                stored = self._stored.get(diff.id)
                if not stored and diff.id not in announced and not self._is_open_ground(diff):
                    continue
                if stored and losses.was_crawled(stored):
                    continue
                announced.update(child for child, _ in diff.new(directories=True))
            kept.append(diff)
        self._diffs = kept

    def _is_open_ground(self, diff: Diff) -> bool:
        if diff.listing.directory.origin == LISTED:
            return False
        parent = entry_id(diff.session.site, posixpath.dirname(diff.path))
        return not losses.was_crawled(self._catalog.directories.find_one({"_id": parent}) or {})

    def _differs(self, diff: Diff) -> bool:
        if diff.listing.status == COMPLETE and not diff.listing.rewritten:
            return self._stored.get(diff.id, {}).get("digest") != diff.digest
        return diff.listing.status in (COMPLETE, PARTIAL)

    def _note_entrances(self) -> None:
        """Record the links that lead to a directory, before anything is stored behind them."""
        operations = []
        for diff in self._diffs:
            session, stored = diff.session, self._stored.get(diff.id)
            if diff.listing.directory.origin == LISTED:
                continue
            if diff.listing.status == DENIED and (stored or diff.path in session.starts):
                session.refused.add(diff.path)
            elif stored and (links := _links(diff)) and links["links"] != stored.get("links"):
                operations.append(UpdateOne({"_id": diff.id}, {"$set": links}))
        bulk.write(self._catalog.directories, operations)

    def _ask_guard(self, known: list[Diff]) -> None:
        for diff in known:
            if diff.may_delete and diff.id in self._stored and not diff.session.skips_guard:
                guard.review(self._catalog, diff, self._stored[diff.id])

    def _open(self, changed: list[Diff]) -> None:
        by_session: dict[WriteSession, list[bytes]] = defaultdict(list)
        for diff in changed:
            diff.session.has_changed = True
            if diff.id in self._stored:
                by_session[diff.session].append(diff.id)
        bulk.write(
            self._catalog.directories,
            [
                UpdateMany(
                    {"_id": {"$in": ids}},
                    {
                        "$set": {"status": PENDING, "revision": session.revision + 1},
                        "$unset": {"digest": True, "generation": True},
                    },
                )
                for session, ids in by_session.items()
            ],
        )

    def _compare(self, known: list[Diff], collection: Collection) -> None:
        """Show each diff what is stored in its range. The files that are gone may be millions."""
        compared = 0
        for batch in batched(known, bulk.RANGES_PER_QUERY):
            by_prefix: dict[bytes, list[Diff]] = defaultdict(list)
            for diff in batch:
                by_prefix[diff.prefix].append(diff)
            ranges = in_ranges(children(d.prefix, d.listing.after, d.listing.until) for d in batch)
            for document in collection.find(**ranges):
                candidates = by_prefix[document["_id"][:PREFIX_BYTES]]
                next(d for d in candidates if d.covers(document["_id"])).compare(document)
                if (compared := compared + 1) % _MOST_HELD == 0:
                    self._delete_files(known)

    def _write(self, changed: list[Diff]) -> None:
        catalog, differing = self._catalog, set(changed)
        new_directories: list[Document] = []
        changes: list[history.Change] = []
        for diff in sorted(self._diffs, key=lambda each: len(each.path)):  # parents first
            if entrance := self._entrance(diff):
                new_directories.append(entrance)
                if entrance["tracked"] and diff in differing and not self._is_a_link(diff):
                    changes.append((diff.session, history.ADDED, entrance))
            if diff not in differing:
                continue
            is_news = self._news_in(diff)
            for child_id, entry in diff.new(directories=True):
                fields = diff.describer.fields(entry)
                tracked = is_news(entry) and entry.name not in diff.unmasked
                new_directories.append(self._pending(diff, child_id, fields, tracked))
                if tracked:
                    changes.append((diff.session, history.ADDED, new_directories[-1]))
            if self._is_tracked(diff):
                added = (file for file in self._new_files([diff]) if "added" in file)
                changes += [(diff.session, history.ADDED, file) for file in added]
                changes += [(diff.session, history.CHANGED, file) for file in diff.changed]
        history.record(catalog, changes)
        bulk.insert(catalog.directories, new_directories)
        bulk.insert(catalog.files, self._new_files(changed))
        for collection, is_directory in ((catalog.directories, True), (catalog.files, False)):
            rewrites = (rewrite for diff in changed for rewrite in diff.rewrites[is_directory])
            bulk.write(collection, rewrites)

    def _entrance(self, diff: Diff) -> Document | None:
        """Return a document for its directory, if no parent's listing has made one."""
        if diff.listing.directory.origin == LISTED or diff.id in self._stored:
            return None
        if diff.listing.status in (DENIED, SKIPPED):  # it may not exist
            return None
        parent, name = posixpath.split(diff.path)
        fields = diff.describer_of(parent).fields(Entry(name, DIR, None, None, None))
        fields |= {"unlisted": True, **_links(diff)}
        is_new = news.is_new_entrance(self._catalog, diff.session, diff.path, self._stored)
        return self._pending(diff, diff.id, fields, tracked=is_new)

    def _is_a_link(self, diff: Diff) -> bool:
        """True if the history has it as a link, and so not as a folder too."""
        if diff.listing.directory.origin == LINKED:
            return True
        return bool(self._catalog.files.find_one({"_id": diff.id, "type": LINK}, ["_id"]))

    def _set_aside(self, changed: list[Diff]) -> None:
        """Remember the withheld entries that would be no news, if a later crawl stored them."""
        documents = []
        for diff in changed:
            for child_id, entry in diff.unstored_withheld():
                if not self._news_in(diff)(entry):
                    fields = diff.describer.fields(entry)
                    if entry.type == DIR:
                        fields |= _new_state(diff, fields, tracked=False)
                    documents.append({"_id": child_id, **fields, "first_seen": self._now})
        withholding.set_aside(self._catalog, documents, are_stored=False)

    def _pending(self, diff: Diff, child_id: bytes, fields: Document, tracked: bool) -> Document:
        state = _new_state(diff, fields, tracked=tracked) | {"first_seen": self._now}
        if tracked:
            state["added"] = self._now
        self._stored[child_id] = document = {"_id": child_id, **fields, **state}
        return document

    def _new_files(self, diffs: list[Diff]) -> Iterator[Document]:
        for diff in diffs:
            is_news = self._news_in(diff)
            for child_id, entry in diff.new(directories=False):
                fields = diff.describer.fields(entry)
                fields["_id"], fields["first_seen"] = child_id, self._now
                if is_news(entry):
                    fields["added"] = self._now
                yield fields

    def _is_tracked(self, diff: Diff) -> bool:
        return news.is_tracked(self._stored.get(diff.id, {}))

    def _news_in(self, diff: Diff) -> Callable[[Entry], bool]:
        return news.news_in(diff.path, self._stored.get(diff.id, {}))

    def _delete(self, changed: list[Diff]) -> None:
        self._delete_files(changed)
        self._delete_directories(changed)

    def _delete_files(self, changed: list[Diff]) -> None:
        files: dict[tuple[WriteSession, bool], list[Document]] = defaultdict(list)
        for diff in changed:
            files[diff.session, self._is_tracked(diff)] += diff.gone_files
            if diff.unmasked_links:
                files[diff.session, False] += diff.unmasked_links
            if diff.dropped_files:
                withholding.take_out_files(self._catalog, diff.session, diff.dropped_files)
            diff.gone_files, diff.dropped_files, diff.unmasked_links = [], [], []
        for (session, recorded), documents in files.items():
            removal.remove_files(self._catalog, session, documents, recorded=recorded)
        guard.mark_files(self._catalog, [diff for diff in changed if diff.missing_files])

    def _delete_directories(self, changed: list[Diff]) -> None:
        for diff in changed:
            session, recorded = diff.session, self._is_tracked(diff)
            gone, diff.gone_directories = diff.gone_directories, []
            for path in gone:
                if diff.drops(path):
                    withholding.take_out_subtree(self._catalog, session, path)
                else:
                    included = diff.listing.included
                    losses.remove_directory(
                        self._catalog, session, path, included, recorded=recorded
                    )

    def _note_losses(self, postponing: list[Diff]) -> None:
        guard.mark_directories(self._catalog, postponing)
        for diff in postponing:
            if not diff.listing.until:
                stored, is_news = self._stored[diff.id], self._is_tracked(diff)
                diff.loss = guard.loss(self._catalog, diff, stored, is_news=is_news)

    def _write_drafts(self, diffs: list[Diff]) -> None:
        """Each folder is drafted as a complete one. Any other is read back when the crawl ends."""
        drafts = (
            version
            for diff in diffs
            for version in versions.made_of(
                diff.session.site,
                diff.path,
                {},
                diff.in_order(),
                recording.FIRST,
                (diff.listing.after, diff.listing.until),
            )
        )
        bulk.insert_new(self._catalog.versions, drafts)

    def _commit(self, changed: set[Diff]) -> None:
        operations: list[Any] = []
        unchanged: dict[WriteSession, list[bytes]] = defaultdict(list)
        for diff in self._diffs:
            stored = self._stored.get(diff.id, {})
            if diff.listing.until:
                continue  # more of it is to come
            if diff in changed or not diff.is_as_stored(stored):
                operations.append(diff.commit(stored, has_changed=diff in changed))
            else:
                unchanged[diff.session].append(diff.id)
        for diff in changed:
            if not diff.listing.until and (diff.loss or not diff.is_exhaustive):
                totals.recount(self._catalog, diff.session.site, [diff.path])
        bulk.write(self._catalog.directories, operations)
        progress.note(self._catalog, unchanged)


def _new_state(diff: Diff, directory: Document, *, tracked: bool) -> Document:
    return {"status": PENDING, "depth": diff.session.depth(raw_path(directory)), "tracked": tracked}


def _links(diff: Diff) -> Document:
    """Return the field for the links on the way to its directory, if the crawl has looked."""
    links = diff.session.links.get(diff.path)
    return {} if links is None else {"links": sorted(map(list, links))}
