"""The catalogue at one moment, as one kind of reader may see it. Pages read nothing else."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import logins
from ftpcrawl.model.entries import DIR, FILE, LINK
from ftpcrawl.model.listings import DENIED
from ftpcrawl.model.paths import is_below_any, is_within, outermost, overlap
from ftpcrawl.model.sites.access import Access, Who, access
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.visibility import Visibility
from ftpcrawl.model.tree import INCOMPLETE, Tree, TreeEntry
from ftpcrawl.rows import Row
from ftpcrawl.search import folders
from ftpcrawl.search.engine import IndexView
from ftpcrawl.search.folders import FolderTotals
from ftpcrawl.search.index.budget import Budget
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import Among, Node, all_of
from ftpcrawl.search.query.filters import Context
from ftpcrawl.search.ranking.results import Page, Sort

_OPERATORS_SHARE = 20  # times a visitor's budget


class LinkEnd(NamedTuple):
    path: bytes
    is_folder: bool


class Gaps(NamedTuple):
    is_stale: bool  # a folder above could not be listed, so all of it is from an earlier crawl
    folders: list[TreeEntry]  # those that were not listed in full; it may itself be one


@dataclass(frozen=True)
class View:
    catalog: Catalog
    index: IndexView  # its sites and results are only those that the reader may see
    public: Mapping[str, Visibility]  # of the sites that visitors see something of
    is_operator: bool
    is_behind: bool  # the index lacks a finished crawl, or a purge

    @property
    def sites(self) -> dict[str, Site]:
        return self.index.sites

    def context(self) -> Context:
        context = self.index.context(self.catalog, self._may_see)
        sensitive = context.sensitive if self.is_operator else None
        return replace(context, without_text=self._sites_without_text, sensitive=sensitive)

    def limited(self) -> Self:
        """Return a view for one request, whose searches raise TooCostlyError past its budget."""
        budget = Budget.of_a_visitor(self.index.results.searcher.num_docs)
        if self.is_operator:
            budget.left *= _OPERATORS_SHARE
        return replace(self, index=replace(self.index, results=self.index.results.within(budget)))

    def page(
        self, node: Node, sort: Sort, offset: int, limit: int, counted: tuple[str, ...] = ()
    ) -> Page:
        page = self.index.results.page(node, sort, offset, limit, counted)
        return replace(page, hits=list(map(self._shown, page.hits)))

    def stream(self, node: Node, sort: Sort) -> Iterator[Hit]:
        return map(self._shown, self.index.results.stream(node, sort))

    def is_public(self, site: str, path: bytes) -> bool:
        return site in self.public and self.public[site].shows(path)

    def sees_targets(self, site: str) -> bool:
        return self.is_operator or self.public[site].shows_targets

    def entry(self, site: str, path: bytes) -> TreeEntry | None:
        """Return what a crawl has found at this path, if the reader may see it."""
        entry = self._stored(site, path)
        return entry and self._redacted(site, entry)

    def gaps(self, site: str, folder: bytes, limit: int | None = None) -> Gaps:
        """Return what may be missing or out of date at and below a folder that the reader sees.

        A visitor is not told of a folder that they may not see, as they may not a denied one.
        """
        tree = self._tree(site)
        statuses = [status for status in INCOMPLETE if self.is_operator or status != DENIED]
        tops = (folder,) if self.is_folder(site, folder) else self.roots_below(site, folder)
        incomplete = (
            self._redacted(site, gap)
            for top in tops
            for gap in tree.gaps(top, statuses)
            if gap.path == top or (is_within(gap.path, top) and self._may_know_of(site, gap))
        )
        is_stale = any(self.is_stale(site, top) for top in tops)
        return Gaps(is_stale, list(itertools.islice(incomplete, limit)))

    def hides_some_of(self, site: str, folder: bytes) -> bool:
        """True if a folder that the reader sees has some below it that they may not."""
        hidden = () if self.is_operator else self.public[site].hidden
        return any(is_below_any(path, [folder]) for path in hidden)

    def has_gap(self, site: str, folder: bytes) -> bool:
        """True if the reader may know that this folder, or one below it, was not listed in full."""
        return any(self._may_know_of(site, gap) for gap in self._tree(site).incomplete(folder))

    def is_stale(self, site: str, path: bytes) -> bool:
        """True if the reader may see this entry, and it was kept from an earlier crawl."""
        gap = self._tree(site).gap_above(path) if self._may_see(site, path) else None
        return bool(gap and gap.leaves_stale)

    def destination(self, site: str, link: bytes) -> LinkEnd | None:
        """Return where a link leads, if that is catalogued and the reader may see the whole way."""
        if not (entry := self._stored(site, link)) or entry.type != LINK:
            return None
        if end := self._tree(site).resolve(entry, partial(self._may_see, site)):
            return LinkEnd(end.path, end.type == DIR)
        # A crawl that followed it has stored what is behind it under its own path.
        has_contents = self.index.results.count(folders.inside(site, link))
        return LinkEnd(link, True) if has_contents else None

    def is_folder(self, site: str, path: bytes) -> bool:
        """True if the reader may browse it, as they may a link that a crawl went through."""
        entry = self._stored(site, path)
        return bool(entry and entry.type == DIR) or self.destination(site, path) == (path, True)

    def access(self, site_id: str) -> Access:
        site = self.sites[site_id]
        return access(site, Who.READER, logins.options_of(self.catalog, site).downloads)

    def most_downloads(self, site_id: str) -> int:
        """Return how many files the website may pass on from the site at once."""
        return self.access(site_id).most_at_once

    def text_of(self, site_id: str, text: str | None) -> str | None:
        """Return the text of a site's file, unless that site's files are not to be passed on."""
        return text if text and self.most_downloads(site_id) else None

    def found_rows(self, hits: Iterable[Hit], node: Node) -> Iterator[Row]:
        shown = (h._replace(text=self.text_of(h.site, h.text)) if h.text else h for h in hits)
        return self.index.found_rows(shown, node)

    def can_download_from(self, site: str) -> bool:
        """Return whether the website can pass on the site's files now."""
        return self.access(site).is_at_hand

    def roots_below(self, site_id: str, folder: bytes) -> tuple[bytes, ...]:
        """Return the outermost folders below this one that can be browsed."""
        site = self.sites[site_id]
        tops = site.starts
        if not self.is_operator:
            published = overlap(site.starts, site.published)
            tops = tuple(path for path in published if self.is_public(site_id, path))
        return outermost([top for top in tops if is_below_any(top, [folder]) and site.keeps(top)])

    def totals(self, site_id: str) -> FolderTotals:
        site = self.sites[site_id]
        public = None if self.is_operator else self.public[site_id]
        if (
            site.totals
            and not site.purge
            and (not public or (public.is_whole and not public.hidden))
        ):
            return FolderTotals(site.totals.files, site.totals.bytes)
        return folders.totals(self.index.results, Among("site", (site_id,)))

    def other_copies(self, hit: Hit) -> int:
        if hit.type != FILE or hit.size is None:
            return 0
        return self.index.results.count(folders.copies_of(hit.name, hit.size)) - 1

    def working_copies(self, site: str, file: TreeEntry, limit: int) -> list[Hit]:
        """Return other files of its name and size that can be downloaded now."""
        if file.type != FILE or file.size is None:
            return []
        usable = Among("site", tuple(filter(self.can_download_from, self.sites)))
        node = all_of(folders.copies_of(file.name, file.size), usable)
        hits = self.page(node, Sort(), 0, limit + 1).hits
        return [hit for hit in hits if (hit.site, hit.raw_path) != (site, file.path)][:limit]

    def _sites_without_text(self) -> tuple[str, ...]:
        return tuple(site for site in self.sites if not self.most_downloads(site))

    def _may_see(self, site: str, path: bytes) -> bool:
        return site in self.sites and (self.is_operator or self.is_public(site, path))

    def _may_know_of(self, site: str, gap: TreeEntry) -> bool:
        """A start that no listing shows may lie in a denied folder, whose name it would tell."""
        return self.is_operator or (self.is_public(site, gap.path) and not gap.is_implied)

    def _tree(self, site: str) -> Tree:
        return StoredTree(self.catalog, self.sites[site])

    def _stored(self, site: str, path: bytes) -> TreeEntry | None:
        entry = self._tree(site).entry(path) if self._may_see(site, path) else None
        return entry if entry and not entry.is_implied else None

    def _redacted(self, site: str, entry: TreeEntry) -> TreeEntry:
        """Take out a link's target and a folder's reason, where they may name what is private."""
        if self.is_operator:
            return entry
        return entry._replace(target=entry.target if self.sees_targets(site) else None, reason=None)

    def _shown(self, hit: Hit) -> Hit:
        """Take out a link's target if it may name what is private, and a withheld description."""
        if hit.description:
            hit = hit._replace(description=self.text_of(hit.site, hit.description))
        return hit._replace(target=None) if hit.target and not self.sees_targets(hit.site) else hit
