"""The record of what was added, changed and removed."""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from hashlib import blake2b
from operator import itemgetter
from typing import Final, NamedTuple

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.documents import DESCRIPTION, entry_id, raw_path
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.model.clock import now
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.names import spellings
from ftpcrawl.model.paths import quote_path

ADDED: Final = "added"
CHANGED: Final = "changed"
REMOVED: Final = "removed"

Change = tuple[WriteSession, str, Document]
Span = tuple[int, int]
KINDS: Final = (ADDED, CHANGED, REMOVED)
_MOST_SPELLINGS = 256  # of one path, each of whose names may be in another charset
_KEPT = ("site", "path", "raw_path", "name", *DESCRIPTION, "before")


def record(catalog: Catalog, changes: list[Change]) -> None:
    at = now()

    def document(session: WriteSession, change: str, entry: Document) -> Document:
        kind = entry.get("type", DIR)
        # The same for work that is done again after a crash, so nothing is recorded twice.
        version = (entry.get("size"), entry.get("mtime")) if change == CHANGED else ""
        identity = entry["_id"] + f"{change} {kind} {session.generation}{version}".encode()
        fields = {name: entry[name] for name in _KEPT if name in entry}
        fields |= {"change": change, "type": kind, "key": quote_path(raw_path(entry))}
        fields["_id"] = blake2b(identity, digest_size=16).digest()
        # A cursor that has passed this revision must not meet the change again under a later one.
        return fields | {"at": at, "revision": session.revision + 1}

    bulk.insert_new(catalog.changes, (document(*each) for each in changes if each[0].keeps_history))


class Filter(NamedTuple):
    site: str | None = None
    path: bytes = b"/"  # and all below it; it may have been typed as text
    since: datetime | None = None
    until: datetime | None = None  # not included
    only: Sequence[str] = ()


def find(catalog: Catalog, wanted: Filter) -> Iterator[Document]:
    """Return the changes, oldest first."""
    return _by_path(catalog.changes.find(_query(catalog, wanted)).sort("at"))


def page(
    catalog: Catalog, wanted: Filter, sites: list[str], after: tuple[datetime, bytes] | None
) -> Iterator[Document]:
    """Return the changes of these sites in an order without ties, from after a time and an id."""
    terms: list[Document] = [_query(catalog, wanted), {"site": {"$in": sites}}]
    if after:
        at, key = after
        terms += [{"at": {"$gte": at}}, {"$or": [{"at": {"$gt": at}}, {"_id": {"$gt": key}}]}]
    return catalog.changes.find({"$and": terms}).sort(["at", "_id"]).batch_size(bulk.STEP // 2)


def between(catalog: Catalog, wanted: Filter, spans: Mapping[str, Span]) -> Iterator[Document]:
    """Yield the changes that each site published after one revision and up to another."""
    ranges = (
        # Changes from before 0.5.0 have no revision.
        {"site": site, "revision": {"$gt": old, "$lte": new} if old else {"$not": {"$gt": new}}}
        for site, (old, new) in spans.items()
    )
    query = _query(catalog, wanted)
    cursors = [
        catalog.changes.find({"$and": [query, {"$or": some}]}, allow_disk_use=True).sort("at")
        for some in batched(ranges, bulk.RANGES_PER_QUERY)
    ]
    return _by_path(heapq.merge(*cursors, key=itemgetter("at")))


def _by_path(changes: Iterable[Document]) -> Iterator[Document]:
    """Order the changes that were recorded together, so that a folder comes before its files."""
    for _, together in itertools.groupby(changes, itemgetter("at")):
        yield from sorted(together, key=lambda c: (c["site"], c["key"], c["change"] != REMOVED))


def _query(catalog: Catalog, wanted: Filter) -> Document:
    site, path, since, until, only = wanted
    query: Document = {"site": site} if site else {}
    if only:
        query["change"] = {"$in": list(only)}
    if times := {name: at for name, at in (("$gte", since), ("$lt", until)) if at}:
        query["at"] = times
    if path != b"/":
        charsets = list(
            filter(None, catalog.sites.distinct("charset", {"_id": site} if site else {}))
        )
        choices = itertools.product(*(spellings(name, charsets) for name in path.split(b"/")))
        keys = [quote_path(b"/".join(each)) for each in itertools.islice(choices, _MOST_SPELLINGS)]
        ranges = ({"key": {"$gt": key + "/", "$lt": key + "0"}} for key in keys)
        query["$or"] = [{"key": {"$in": keys}}, *ranges]
    return query


def still_present(
    catalog: Catalog, changes: Iterable[Document], *, is_once: bool = True
) -> Iterator[Document]:
    """Yield the additions and changes of the files and links that are there now."""
    seen: set[bytes] = set()
    for batch in batched((each for each in changes if each["change"] != REMOVED), bulk.STEP):
        ids = [entry_id(change["site"], raw_path(change)) for change in batch]
        present = {f["_id"]: f["type"] for f in catalog.files.find({"_id": {"$in": ids}}, ["type"])}
        for key, change in zip(ids, batch, strict=True):
            if key in present and not (is_once and key in seen):
                seen.add(key)
                yield change | {"type": present[key]}


def with_ids(catalog: Catalog, ids: list[bytes]) -> Iterator[Document]:
    return catalog.changes.find({"_id": {"$in": ids}}).sort("at")
