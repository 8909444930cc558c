"""One listing on its way into the catalogue, and how it differs from what is there."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from pymongo import UpdateOne
from xxhash import xxh3_128_intdigest

from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.catalog.entries import writable
from ftpcrawl.catalog.entries.documents import (
    DESCRIPTION,
    PREFIX_BYTES,
    Describer,
    children_prefix,
    entry_id,
    entry_of,
    raw_path,
)
from ftpcrawl.catalog.entries.write_session import Withheld, WriteSession
from ftpcrawl.catalog.writing import recent_files
from ftpcrawl.catalog.writing.removal import UNLIST
from ftpcrawl.config.categories import Categories
from ftpcrawl.model.clock import now
from ftpcrawl.model.entries import (
    DAY,
    DIR,
    LINK,
    Entry,
    Summary,
    name_fingerprint,
)
from ftpcrawl.model.listings import (
    COMPLETE,
    DENIED,
    FAILED,
    LISTED,
    PARTIAL,
    PENDING,
    SKIPPED,
    UNENDED,
    Listing,
)
from ftpcrawl.model.sites.removal import POSTPONED
from ftpcrawl.model.times import agree_but_for_zone, is_same_time, step

# The fields that a directory loses when it is completed, unless they are set anew.
OF_AN_INCOMPLETE_ONE = ("reason", "empty_since", "loss", "include", "has_imported_times")
_NARROWED = "only what --include matches was taken from it"
_PASSED_OVER = "a spider's own exclude has left some of its entries out"
_OPTIONAL_FIELDS = ("target", "raw_target", "raw_path", "unlisted", "hidden", "missing")


def digest_of(
    summary: Summary, marks: Iterable[bytes], session: WriteSession, categories: Categories
) -> bytes:
    """Return a digest of everything that the documents of a listing's entries follow from.

    `marks` are the links that were followed, the globs that the listing was narrowed to, and a
    digest of the names that were withheld.
    """
    total = summary.digest + categories.digest + session.follows_links
    return ((total + sum(map(xxh3_128_intdigest, marks))) % 2**128).to_bytes(16)


class Diff:
    def __init__(
        self, session: WriteSession, listing: Listing, charset: str | None, categories: Categories
    ) -> None:
        self.session = session
        self.listing = listing
        self.path = listing.directory.path
        self.id = entry_id(session.site, self.path)
        self.charset = charset
        self._categories = categories
        self.summary = listing.summary()
        self._withheld = {name_fingerprint(entry.name): entry for entry in listing.withheld}
        self._dropped = {name_fingerprint(entry.name) for entry in listing.dropped}
        digest = sum(map(int.from_bytes, [*self._withheld, *self._dropped]))
        self._so_far = self._with_earlier_chunks(Withheld(digest, bool(listing.passed_over)))
        self._found: set[bytes] = set()
        self.has_retyped = False  # a folder has taken a file's name, or a file a folder's
        self.gone_files: list[Document] = []
        self.gone_directories: list[bytes] = []  # with those that were dropped
        self.dropped_files: list[Document] = []
        self.unmasked: set[bytes] = set()  # the names of stored links that now show as folders
        self.unmasked_links: list[Document] = []  # their documents, until they are deleted
        self._keeps_hidden = False
        self.changed: list[Document] = []  # for the history
        self.rewrites: dict[bool, list[UpdateOne]] = {True: [], False: []}  # by "is a directory"
        # If it `postpones`, what it lacks is only marked, to be judged when the crawl ends.
        self.postpones = False
        self.missing_files: list[bytes] = []  # their ids, until they are marked
        self.marked_files = 0
        self.missing_directories: list[bytes] = []
        self.loss: Document | None = None
        self.is_as_imported = False  # no crawl has listed it since
        self.has_imported_times = False  # some of its stored entries may be in any zone
        self._zone_unknown: list[tuple[Document, Entry, Entry]] = []

    def _with_earlier_chunks(self, own: Withheld) -> Withheld:
        so_far, listing = self.session.withheld_so_far, self.listing
        if listing.after and (earlier := so_far.pop(self.path, None)):
            own = Withheld(own.digest + earlier.digest, own.passes_over or earlier.passes_over)
        if listing.until:
            so_far[self.path] = own
        return own

    @cached_property
    def _listed(self) -> dict[bytes, Entry]:
        return {name_fingerprint(entry[0]): entry for entry in self.listing.entries}

    @cached_property
    def digest(self) -> bytes:
        marks = [*self.listing.followed, *(repr(glob).encode() for glob in self._globs)]
        if self._so_far.digest:
            marks.append(b"%d" % self._so_far.digest)
        return digest_of(self.summary, marks, self.session, self._categories)

    @property
    def _globs(self) -> Sequence[str]:
        return self.listing.included.globs if self.listing.included else ()

    @cached_property
    def prefix(self) -> bytes:
        return children_prefix(self.session.site, self.path)

    @cached_property
    def describer(self) -> Describer:
        return self.describer_of(self.path)

    def describer_of(self, path: bytes) -> Describer:
        return Describer(self.session.site, path, self.charset, self._categories)

    @property
    def may_delete(self) -> bool:
        return self.listing.status == COMPLETE

    @property
    def is_exhaustive(self) -> bool:
        """Return whether the stored entries will be exactly those that the listing counts."""
        return self.may_delete and not (
            self.listing.included or self._so_far.digest or self._keeps_hidden
        )

    def covers(self, child_id: bytes) -> bool:
        fingerprint, until = child_id[PREFIX_BYTES:], self.listing.until
        return fingerprint > (self.listing.after or b"") and (not until or fingerprint <= until)

    def new(self, *, directories: bool) -> Iterator[tuple[bytes, Entry]]:
        prefix, found = self.prefix, self._found
        for fingerprint, entry in self._listed.items():
            if (entry[1] == DIR) == directories and fingerprint not in found:
                yield prefix + fingerprint, entry

    def in_order(self) -> list[tuple[bytes, Entry]]:
        """Return its entries with their fingerprints, in the order of those."""
        return sorted(self._listed.items())

    def unstored_withheld(self) -> Iterator[tuple[bytes, Entry]]:
        for fingerprint, entry in self._withheld.items():
            if fingerprint not in self._found:
                yield self.prefix + fingerprint, entry

    def shows(self, path: bytes) -> bool:
        return name_fingerprint(posixpath.basename(path)) in self._listed

    def drops(self, path: bytes) -> bool:
        return name_fingerprint(posixpath.basename(path)) in self._dropped

    def decides_on(self, document: Document) -> bool:
        """Return whether it would store this entry of its directory, or shows that it is gone."""
        fingerprint = document["_id"][PREFIX_BYTES:]
        if self.session.is_import or fingerprint in self._withheld:
            return False
        old = entry_of(document)
        is_gone = self.may_delete and self.listing.covers(old) and not self._hides(old)
        return fingerprint in self._listed or is_gone

    def compare(self, document: Document) -> None:
        """Take note of one stored entry of this directory."""
        fingerprint, old = document["_id"][PREFIX_BYTES:], entry_of(document)
        if fingerprint in self._withheld:
            self._found.add(fingerprint)
            if fingerprint in self._dropped and self.may_delete and old.type == DIR:
                self.gone_directories.append(raw_path(document))
            elif fingerprint in self._dropped and self.may_delete:
                self.dropped_files.append(document)
            return
        new = self._listed.get(fingerprint)
        is_link = bool(document.get("links"))  # that was followed, and may have been left out
        if not (new or self.listing.covers(old._replace(type=LINK) if is_link else old)):
            return
        if not new and self._hides(old):
            self._keeps_hidden = True
            return
        if old.type == LINK and new and self.listing.hides_links:
            self._unmask(document, new)
            return
        if old.type == DIR and new and new.type == LINK and self._stays_linked(document, new):
            self.rewrites[True].append(UpdateOne({"_id": document["_id"]}, UNLIST))
            return
        if not new or (new.type == DIR) != (old.type == DIR):
            self.has_retyped |= bool(new)
            if self.may_delete and old.type == DIR:
                self.gone_directories.append(raw_path(document))
            elif self.postpones and not new:
                self.missing_files.append(document["_id"])
            elif self.may_delete:
                self.gone_files.append(document)
            return
        self._found.add(fingerprint)
        same_time = is_same_time(old, new)
        # Those that a crawl has already put right would pass for a zone of their own.
        may_be_imported = self.has_imported_times and (self.is_as_imported or not same_time)
        if (
            self.session.has_new_clock
            and new.type != DIR
            and DAY not in (old.precision, new.precision)
        ):
            self.session.same_times += 1 if same_time else -1
        if (may_be_imported or self.session.has_new_clock) and new.type != DIR:
            self._zone_unknown.append((document, old, new))
            return
        if same_time and step(old) < step(new):  # a loss of precision is not a change
            new = new._replace(mtime=old.mtime, precision=old.precision)
        self._update(document, old, new, same_time=same_time or self.has_imported_times)

    def compare_imported(self) -> None:
        """Compare the files from an import or before a move. Only all of them show their zone."""
        waiting, self._zone_unknown = self._zone_unknown, []
        agreed = agree_but_for_zone([(old, new) for _, old, new in waiting]) if waiting else []
        if not self.has_imported_times and self.session.same_times > 0:  # the zone is as it was
            agreed = [is_same_time(old, new) for _, old, new in waiting]
        for (document, old, new), same_time in zip(waiting, agreed, strict=True):
            self._update(document, old, new, same_time=same_time)

    def _hides(self, entry: Entry) -> bool:
        return self.listing.hides_dot_files and entry.name.startswith(b".")

    def _unmask(self, link: Document, new: Entry) -> None:
        """Store a link as what it leads to, which is how it now shows. That is no news."""
        if new.type == DIR:
            self.unmasked.add(new.name)
            self.unmasked_links.append(link)
        else:
            self._found.add(link["_id"][PREFIX_BYTES:])
            self._update(link, new, new, same_time=True)

    def _update(self, document: Document, old: Entry, new: Entry, *, same_time: bool) -> None:
        if new.type == old.type and not new.target:  # a method may tell no targets
            new = new._replace(target=old.target)
        fields = self.describer.fields(new)
        update: Document = {"$set": {k: v for k, v in fields.items() if document.get(k) != v}}
        if stale := [name for name in _OPTIONAL_FIELDS if name in document and name not in fields]:
            update["$unset"] = dict.fromkeys(stale, True)
        if new.type == DIR and not same_time:
            update["$set"]["modified_in"] = self.session.generation
        is_rewritten = new.name in self.listing.rewritten
        if new.type != DIR and (not same_time or is_rewritten or _is_other(old, new)):
            before = {name: document[name] for name in DESCRIPTION if name in document}
            self.changed.append({"_id": document["_id"], **fields, "before": before})
            update.setdefault("$unset", {})["inside"] = True
            update["$set"]["replaced"] = now()
        if update["$set"] or stale:
            self.rewrites[new.type == DIR].append(UpdateOne({"_id": document["_id"]}, update))

    def _stays_linked(self, directory: Document, link: Entry) -> bool:
        """Return whether what was found behind a link stays. A plain crawl says nothing of it."""
        path = raw_path(directory)
        if self.session.follows_links:
            return path in self.listing.followed
        targets = [target for each, target in directory.get("links", ()) if each == path]
        return any(not (link.target and old) or link.target == old for old in targets)

    def is_as_stored(self, stored: Document) -> bool:
        state = (stored.get("status"), stored.get("depth"), stored.get("imported", False))
        wanted = (COMPLETE, self.session.depth(self.path), self.session.is_import)
        is_no_longer_linked = stored.get("links") and self.listing.directory.origin == LISTED
        if self.listing.recent and recent_files.field_of(self.listing.recent) != stored.get(
            "recent"
        ):
            return False
        if writable.field_of(self.listing) != stored.get("writable"):
            return False
        return self.listing.status == COMPLETE and state == wanted and not is_no_longer_linked

    def commit(self, stored: Document, *, has_changed: bool) -> UpdateOne:
        listing, session = self.listing, self.session
        selector: Document = {"_id": self.id}
        fields: Document = {"status": listing.status, "depth": session.depth(self.path)}
        update: Document = {"$set": fields}
        if self.has_imported_times and (self.loss or not self.is_exhaustive):
            fields["has_imported_times"] = True
        if listing.status == COMPLETE:
            fields["generation"] = session.generation
            completed = self._completed(stored, has_changed=has_changed)
            fields |= _postponed(stored, self.loss, completed) if self.loss else completed
            if not session.is_fresh:
                stale = [] if self.loss else list(OF_AN_INCOMPLETE_ONE)
                if self.loss and not _is_still_held(stored, self.loss):
                    stale.append("empty_since")
                if listing.directory.origin == LISTED:
                    stale.append("links")
                update["$unset"] = {name: True for name in stale if name not in fields}
        else:
            fields["reason"] = listing.reason
            if listing.status == SKIPPED:  # what an earlier, deeper crawl found still stands
                selector["status"] = {"$in": [PENDING, SKIPPED]}
            elif listing.status == FAILED:  # only a listing may bring back what a denial hides
                selector["status"] = {"$ne": DENIED}
        if listing.recent and (recent := recent_files.field_of(listing.recent)):
            fields["recent"] = recent
        elif listing.recent and "recent" in stored:
            update.setdefault("$unset", {})["recent"] = True
        if open_folders := writable.field_of(listing):
            fields["writable"] = open_folders
        elif listing.status == COMPLETE and "writable" in stored:
            update.setdefault("$unset", {})["writable"] = True
        if has_changed:
            fields["revision"] = session.revision + 1
        if session.is_import:
            fields |= {"imported": True, "is_of_snapshot": session.is_of_snapshot}
        if listing.status in (COMPLETE, PARTIAL):
            fields["tracked"] = True
        if listing.status in (COMPLETE, PARTIAL, DENIED) and not (
            session.is_import or session.is_fresh
        ):
            update.setdefault("$unset", {}).update(imported=True, is_of_snapshot=True)
        return UpdateOne(selector, update)

    def _completed(self, stored: Document, *, has_changed: bool) -> Document:
        """Return the fields that vouch for its entries."""
        fields: Document = {"status": COMPLETE, "digest": self.digest, **self._narrowing(stored)}
        if has_changed and self.is_exhaustive:
            fields |= {"files": self.summary.files, "bytes": self.summary.bytes}
        if self.has_imported_times and not self.is_exhaustive:
            fields["has_imported_times"] = True
        return fields

    def _narrowing(self, stored: Document) -> Document:
        """Return the fields of a directory of which no crawl has taken more than it wanted."""
        if stored.get("status") == COMPLETE:
            return {}
        if not self._globs:
            return {"status": SKIPPED, "reason": _PASSED_OVER} if self._so_far.passes_over else {}
        if not (self.listing.left_out or self.listing.whole or stored.get("files")):
            return {}
        fields: Document = {"status": SKIPPED, "reason": _NARROWED}
        if "include" in stored or not stored.get("tracked"):
            fields["include"] = sorted({*stored.get("include", ()), *self._globs})
        return fields


def _is_other(old: Entry, new: Entry) -> bool:
    """True if more than its time shows a change. Unknown against known shows none."""
    is_resized = None not in (old.size, new.size) and old.size != new.size
    is_retargeted = bool(old.target) and old.target != new.target
    return old.type != new.type or is_resized or is_retargeted


def _is_still_held(stored: Document, loss: Document) -> bool:
    """True if a wait has begun for this very loss. One for another must not end this one's."""
    earlier = stored.get("loss", loss)
    is_cut_elsewhere = loss["doubt"] == UNENDED and earlier["digest"] != loss["digest"]
    return "empty_since" in stored and earlier["doubt"] == loss["doubt"] and not is_cut_elsewhere


def _postponed(stored: Document, loss: Document, completed: Document) -> Document:
    """Return the fields of a directory that is to be `completed` once its loss is carried out."""
    fields = {"status": PENDING, "reason": POSTPONED, "loss": loss | {"then": completed}}
    if stored.get("status") == PARTIAL and _is_still_held(stored, loss):
        fields |= {"status": PARTIAL, "reason": stored["reason"]}
    return fields
