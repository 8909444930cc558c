"""A folder as one kind of reader sees it: its entries in order, and where its space goes."""

from collections.abc import Iterable
from typing import NamedTuple

from ftpcrawl.model.entries import DIR
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import ROOT
from ftpcrawl.operations.views.view import View
from ftpcrawl.rows import FOLDERS
from ftpcrawl.search import folders
from ftpcrawl.search.folders import FolderTotals
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import all_of
from ftpcrawl.search.query.language import literal
from ftpcrawl.search.ranking.results import Page, Sort

MOST_MEASURED = 2_000  # subfolders, each of which takes a pass over its entries


class FolderPage(NamedTuple):
    view: View
    site: str
    path: bytes
    roots: list[Hit] | None  # what it leads to, if it is above all that was crawled or published

    def totals(self, path: bytes | None = None) -> FolderTotals:
        """Return those of a subfolder, or else its own."""
        inside = folders.inside(self.site, path or self.path, deep=True)
        return folders.totals(self.view.index.results, inside)

    def short_ones(self, subfolders: Iterable[bytes]) -> set[bytes]:
        """Return those that may hold more than their totals say."""
        if not self.view.has_gap(self.site, self.path):
            return set()
        return {path for path in subfolders if self.view.has_gap(self.site, path)}

    def can_measure(self) -> bool:
        return self._subfolders(Sort("name"), 0, 1).total <= MOST_MEASURED

    def page(self, sort: Sort, offset: int, limit: int) -> Page:
        """Return its folders, and then its files."""
        if sort.by == "size" and self.can_measure():
            by_size = [hit for hit, _ in self._measured()][:: -1 if sort.is_reversed else 1]
            first = Page(len(by_size), by_size[offset : offset + limit])
        else:
            first = self._subfolders(Sort("name") if sort.by == "size" else sort, offset, limit)
        then = self._files(sort, max(offset - first.total, 0), limit)
        return Page(first.total + then.total, (first.hits + then.hits)[:limit])

    def largest(self, limit: int) -> list[tuple[Hit, int]]:
        """Return its entries that take the most bytes, each with those."""
        files = [(hit, hit.size or 0) for hit in self._files(Sort("size"), 0, limit).hits]
        entries = sorted([*self._measured(), *files], key=lambda pair: -pair[1])
        return [pair for pair in entries[:limit] if pair[1]]

    def description(self) -> Hit | None:
        """Return its README, or else another of its files whose text has been read."""
        if self.roots is not None:
            return None
        texts = all_of(folders.inside(self.site, self.path), folders.WITH_TEXT)
        for node in (all_of(texts, literal("name", "readme")), texts):
            if hits := self.view.page(node, Sort("name"), 0, 1).hits:
                return hits[0]
        return None

    def _measured(self) -> list[tuple[Hit, int]]:
        hits = self._subfolders(Sort("name"), 0, MOST_MEASURED).hits
        return sorted(((h, self.totals(h.raw_path).bytes) for h in hits), key=lambda pair: -pair[1])

    def _subfolders(self, sort: Sort, offset: int, limit: int) -> Page:
        if self.roots is not None:
            roots = self.roots[::-1] if sort == Sort("name", True) else self.roots
            return Page(len(roots), roots[offset : offset + limit])
        node = all_of(folders.inside(self.site, self.path), folders.DIRECTORIES)
        return self.view.page(node, sort, offset, limit)

    def _files(self, sort: Sort, offset: int, limit: int) -> Page:
        if self.roots is not None:
            return Page(0, [])
        node = all_of(folders.inside(self.site, self.path), folders.FILES_AND_LINKS)
        return self.view.page(node, sort, offset, limit)


def folder_at(view: View, site: str, path: bytes) -> FolderPage | None:
    """Return None if the reader may see nothing there."""
    if view.is_folder(site, path):
        return FolderPage(view, site, path, None)
    if site not in view.sites or not ((tops := view.roots_below(site, path)) or path == ROOT):
        return None
    charset = view.sites[site].charset
    roots = [
        Hit(site, decode(top, charset), top, DIR, None, None, None, None, FOLDERS, "", None)
        for top in tops
    ]
    return FolderPage(view, site, path, roots)
