"""Notice that a folder which a crawl removed is one that it added, under another name or parent.

The history keeps every entry's removal and addition. Those that only went with their folder are
marked `moved`, and the new folder's own change has `renamed`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.documents import entry_of, raw_path
from ftpcrawl.catalog.entries.history import ADDED, REMOVED
from ftpcrawl.model.clock import now
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import lineage
from ftpcrawl.model.times import is_same_time

_MOST_CHANGES = 500_000  # of one crawl, which are held in memory
_MOST_NEWS = 100  # in a renamed folder, that a feed can tell from what moved
_FIELDS = ["change", "type", "size", "path", "raw_path", "mtime", "mtime_precision"]
Contents = dict[tuple[bytes, str, int | None], Document]  # by relative path, type and size


def mark(catalog: Catalog, site: str, since: datetime, charset: str | None) -> None:
    """Mark the renames among the changes of a crawl that began at `since`."""
    ours: Document = {"site": site, "at": {"$gte": since}, "change": {"$in": [ADDED, REMOVED]}}
    if len(catalog.changes.distinct("change", {**ours, "type": DIR})) < 2:
        return
    changes = list(catalog.changes.find(ours, _FIELDS).limit(_MOST_CHANGES))
    removed, added = (
        _by_top([c for c in changes if c["change"] == kind]) for kind in (REMOVED, ADDED)
    )
    holders: dict[object, list[bytes]] = defaultdict(list)
    for old, contents in removed.items():
        for key in contents:
            if key[1] != DIR and len(holders[key]) < _MOST_NEWS:
                holders[key].append(old)
    for new, contents in added.items():
        votes = Counter(old for key in contents for old in holders.get(key, ()) if old in removed)
        for old, _ in votes.most_common(1):
            sides = _same(removed[old], contents), removed[old], contents
            same, *others = (sum(key[1] != DIR for key in each) for each in sides)
            if 2 * same > max(others):
                _mark_one(catalog, old, removed.pop(old), new, contents, charset)


def latest(catalog: Catalog, limit: int) -> Iterator[Document]:
    return (
        catalog.changes.find({"renamed.at": {"$exists": True}}).sort("renamed.at", -1).limit(limit)
    )


def _same(before: Contents, after: Contents) -> set[tuple[bytes, str, int | None]]:
    """A file that is moved keeps its time. Each day's folder of forecasts has the same sizes."""
    return {
        key
        for key in before.keys() & after.keys()
        if key[1] == DIR or is_same_time(entry_of(before[key]), entry_of(after[key]))
    }


def _by_top(changes: list[Document]) -> dict[bytes, Contents]:
    """Group changes under the outermost of the folders among them."""
    folders = {raw_path(change) for change in changes if change["type"] == DIR}
    groups: dict[bytes, Contents] = defaultdict(dict)
    for change in changes:
        path = raw_path(change)
        if top := next((each for each in lineage(path) if each in folders), None):
            groups[top][path[len(top) :], change["type"], change.get("size")] = change
    return dict(groups)


def _mark_one(
    catalog: Catalog, old: bytes, before: Contents, new: bytes, after: Contents, charset: str | None
) -> None:
    same, top = _same(before, after), after[b"", DIR, None]["_id"]
    news = [new + path for path, _, _ in after.keys() - same]
    files = sum(kind != DIR for _, kind, _ in same)
    renamed = {"from": old, "files": files, "at": now(), "news": sorted(news)[:_MOST_NEWS]}
    renamed["from_text"] = decode(old, charset)
    catalog.changes.update_one({"_id": top}, {"$set": {"renamed": renamed}})
    for ids in batched((side[key]["_id"] for key in same for side in (before, after)), bulk.STEP):
        catalog.changes.update_many({"_id": {"$in": ids}}, {"$set": {"moved": top}})
