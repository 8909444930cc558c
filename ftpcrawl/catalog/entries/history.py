"""The record of what was added, changed and removed."""

import itertools
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from hashlib import blake2b
from typing import Final

from pymongo import ReplaceOne

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.documents import entry_id, raw_path
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.listing.entries import DIR
from ftpcrawl.model.clock import now
from ftpcrawl.model.names import spellings
from ftpcrawl.model.paths import quote_path

ADDED: Final = "added"
CHANGED: Final = "changed"
REMOVED: Final = "removed"

Change = tuple[WriteSession, str, Document]
_MOST_SPELLINGS = 256  # of one path, each of whose names may be in another charset
_KEPT = ("site", "path", "raw_path", "name", "size", "mtime", "mtime_precision", "target", "before")


def record(catalog: Catalog, changes: list[Change]) -> None:
    if not catalog.options.history_days:
        return
    at = now()
    expires = at + timedelta(catalog.options.history_days)

    def operation(session: WriteSession, change: str, entry: Document) -> ReplaceOne[Document]:
        kind = entry.get("type", DIR)
        # The same for work that is done again after a crash, so nothing is recorded twice.
        identity = entry["_id"] + f"{change} {kind} {session.generation}".encode()
        fields = {name: entry[name] for name in _KEPT if name in entry}
        fields |= {"change": change, "type": kind, "key": quote_path(raw_path(entry))}
        selector = {"_id": blake2b(identity, digest_size=16).digest()}
        return ReplaceOne(selector, {**fields, "at": at, "expires": expires}, upsert=True)

    bulk.write(catalog.changes, (operation(*change) for change in changes))


def find(
    catalog: Catalog, site: str | None, path: bytes, since: datetime | None, only: list[str] | None
) -> Iterator[Document]:
    """Return the changes at or below a path, which may be typed as text, oldest first."""
    query: Document = {"site": site} if site else {}
    if only:
        query["change"] = {"$in": only}
    if since:
        query["at"] = {"$gte": since}
    if path != b"/":
        charsets = list(
            filter(None, catalog.sites.distinct("charset", {"_id": site} if site else {}))
        )
        choices = itertools.product(*(spellings(name, charsets) for name in path.split(b"/")))
        keys = [quote_path(b"/".join(each)) for each in itertools.islice(choices, _MOST_SPELLINGS)]
        ranges = ({"key": {"$gt": key + "/", "$lt": key + "0"}} for key in keys)
        query["$or"] = [{"key": {"$in": keys}}, *ranges]
    return catalog.changes.find(query).sort("at")


def still_present(catalog: Catalog, changes: Iterable[Document]) -> Iterator[Document]:
    """Yield the first of these changes to each file or link that is there now, with its type."""
    seen: set[bytes] = set()
    for batch in batched((each for each in changes if each["change"] != REMOVED), bulk.STEP):
        ids = [entry_id(change["site"], raw_path(change)) for change in batch]
        present = {f["_id"]: f["type"] for f in catalog.files.find({"_id": {"$in": ids}}, ["type"])}
        for key, change in zip(ids, batch, strict=True):
            if key in present and key not in seen:
                seen.add(key)
                yield change | {"type": present[key]}
