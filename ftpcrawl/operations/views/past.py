"""A folder as it was at an earlier time, as far as one kind of reader may see it now."""

import functools
import itertools
from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal, NamedTuple

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.past import moments
from ftpcrawl.catalog.past.past_tree import PastTree
from ftpcrawl.catalog.writing import withholding
from ftpcrawl.model.entries import DIR, FILE, LINK
from ftpcrawl.model.listings import COMPLETE
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import is_within_any, lineage
from ftpcrawl.model.sites.visibility import visibility
from ftpcrawl.model.times import as_seconds, is_same_time
from ftpcrawl.model.tree import TreeEntry
from ftpcrawl.operations.views.view import Gaps, View
from ftpcrawl.search import folders
from ftpcrawl.search.index.collation import sort_key
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.ranking.results import Sort

MOST_ENTRIES = 100_000  # of one folder, all of which are sorted for each page
_MOST_TIMES, _MOST_COPIES = 400, 3
_ORDERS: dict[str, Callable[[TreeEntry], Any]] = {
    "name": lambda entry: sort_key(fold(entry.name)),
    "size": lambda entry: -(entry.size or 0),
    "date": lambda entry: -(as_seconds(entry.mtime) or 0),
}
Fate = Literal["same", "changed", "gone", "unknown"]


class PastEntry(NamedTuple):
    entry: TreeEntry
    target: str | None
    fate: Fate  # what has become of it
    copies: list[Hit]  # of a file that is gone or has changed


def times_of(view: View, site_id: str) -> list[datetime]:
    """Return the times of the crawls that have changed the site, the latest first."""
    site = view.sites[site_id]
    return _times(view.catalog, site_id, site.added, site.revision)


@functools.lru_cache(256)
def _times(catalog: Catalog, site: str, *_state: object) -> list[datetime]:
    return moments.times_of_changes(catalog, site, _MOST_TIMES)


class PastFolder:
    """A visitor sees what is published now, less what any denial or link has hidden since then."""

    def __init__(self, view: View, site_id: str, path: bytes, time: datetime) -> None:
        """Raise UsageError if the site's tree at that time is not known."""
        self._view, self._site, self._path = view, view.sites[site_id], path
        moment = moments.as_of(view.catalog, site_id, time)
        self.at = moment.at
        self._tree = PastTree(view.catalog, self._site, moment)
        self._shown = None if view.is_operator else visibility(self._site, self._tree.barriers())
        self._withheld = withholding.in_and_above(view.catalog, site_id, path)
        self._itself = self._folder(path)
        self._entries = self._children() if self._itself else self._roots()

    @property
    def exists(self) -> bool:
        return bool(self._itself or self._entries)

    @property
    def total(self) -> int:
        return len(self._entries)

    @property
    def is_too_large(self) -> bool:
        return self.total > MOST_ENTRIES

    def is_gone(self) -> bool:
        return self._itself is not None and self._fates([self._itself]) == ["gone"]

    def gaps(self) -> Gaps:
        """Return what was missing or out of date in the folder itself."""
        itself, above = self._itself, self._tree.gap_above(self._path)
        is_short = itself and itself.status != COMPLETE
        return Gaps(bool(above and above.leaves_stale), [itself] if itself and is_short else [])

    def page(self, sort: Sort, offset: int, limit: int) -> list[PastEntry]:
        """Return some of its folders, and then of its files."""
        ordered = sorted(self._entries, key=_ORDERS[sort.by], reverse=sort.is_reversed)
        entries = sorted(ordered, key=lambda each: each.type != DIR)[offset : offset + limit]
        return list(map(self._described, entries, self._fates(entries)))

    def _may_see(self, path: bytes) -> bool:
        if not self._shown:
            return True
        is_public = self._view.is_public(self._site.id, path) and self._shown.shows(path)
        is_kept = self._site.keeps(path) and self._withheld.isdisjoint(lineage(path))
        return is_public and is_kept and is_within_any(path, self._site.starts)

    def _folder(self, path: bytes) -> TreeEntry | None:
        folder = self._tree.folder(path) if self._may_see(path) else None
        return folder and folder._replace(reason=None)

    def _children(self) -> list[TreeEntry]:
        shown = (each for each in self._tree.children(self._path) if self._may_see(each.path))
        entries = list(itertools.islice(shown, MOST_ENTRIES + 1))
        entered = {each.path for each in entries if each.type == DIR}
        return [each for each in entries if each.type != LINK or each.path not in entered]

    def _roots(self) -> list[TreeEntry]:
        roots = self._view.roots_below(self._site.id, self._path)
        return list(filter(None, map(self._folder, roots)))

    def _fates(self, entries: list[TreeEntry]) -> list[Fate]:
        found = StoredTree(self._view.catalog, self._site).at([each.path for each in entries])
        present = {(each.path, each.type): each for each in found}

        def fate(old: TreeEntry) -> Fate:
            if not (new := present.get((old.path, old.type))):
                return "gone" if is_within_any(old.path, self._site.starts) else "unknown"
            is_same = (old.size, old.target) == (new.size, new.target)
            is_same = is_same and is_same_time(old.as_listed(), new.as_listed())
            return "same" if is_same or old.type == DIR else "changed"

        return list(map(fate, entries))

    def _described(self, entry: TreeEntry, fate: Fate) -> PastEntry:
        view, site, copies = self._view, self._site, []
        if fate != "same" and entry.type == FILE and entry.size is not None:
            same = folders.copies_of(entry.name, entry.size)
            hits = view.page(same, Sort(), 0, _MOST_COPIES + 1).hits
            copies = [hit for hit in hits if (hit.site, hit.raw_path) != (site.id, entry.path)]
        sees_targets = view.sees_targets(site.id) and (not self._shown or self._shown.shows_targets)
        target = decode(entry.target, site.charset) if entry.target and sees_targets else None
        shown = entry._replace(target=None, reason=None)
        return PastEntry(shown, target, fate, copies[:_MOST_COPIES])
