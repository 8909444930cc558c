"""The catalogue at one moment, as one kind of reader may see it. Pages read nothing else."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import lookup
from ftpcrawl.listing.entries import FILE
from ftpcrawl.model.paths import is_below_any, outermost, overlap
from ftpcrawl.model.site import Site
from ftpcrawl.model.visibility import Visibility
from ftpcrawl.search import folders
from ftpcrawl.search.engine import IndexView
from ftpcrawl.search.folders import Totals
from ftpcrawl.search.index.budget import Budget
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import Among, Node
from ftpcrawl.search.query.filters import Context
from ftpcrawl.search.ranking.results import Page, Sort

_OPERATORS_SHARE = 20  # times a visitor's budget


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
        return self.index.context(self.catalog)

    def limited(self) -> Self:
        """Return a view for one request, whose searches raise TooCostlyError past its budget."""
        budget = Budget.of_a_visitor(self.index.results.searcher.num_docs)
        budget.left *= _OPERATORS_SHARE if self.is_operator else 1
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

    def entry(self, site: str, path: bytes) -> Document | None:
        if site not in self.sites or not (self.is_operator or self.is_public(site, path)):
            return None
        entry = lookup.entry(self.catalog, self.sites[site], path)
        return entry and entry | ({} if self._sees_all_of(site) else {"target": None})

    def roots_below(self, site_id: str, folder: bytes) -> tuple[bytes, ...]:
        """Return the outermost folders below this one that can be browsed."""
        site = self.sites[site_id]
        tops = site.starts
        if not self.is_operator:
            published = overlap(site.starts, site.published)
            tops = tuple(path for path in published if self.is_public(site_id, path))
        return outermost([top for top in tops if is_below_any(top, [folder]) and site.keeps(top)])

    def totals(self, site_id: str) -> Totals:
        site = self.sites[site_id]
        hides_nothing = self.is_operator or not self.public[site_id].hidden
        if site.totals and not site.purge and self._sees_all_of(site_id) and hides_nothing:
            return Totals(site.totals.files, site.totals.bytes)
        return folders.totals(self.index.results, Among("site", (site_id,)))

    def other_copies(self, hit: Hit) -> int:
        if hit.type != FILE or hit.size is None:
            return 0
        return self.index.results.count(folders.copies_of(hit.name, hit.size)) - 1

    def _sees_all_of(self, site: str) -> bool:
        return self.is_operator or self.public[site].is_whole

    def _shown(self, hit: Hit) -> Hit:
        """Take out a link's target, where it may name what is private."""
        return hit._replace(target=None) if hit.target and not self._sees_all_of(hit.site) else hit
