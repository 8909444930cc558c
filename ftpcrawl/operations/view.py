"""The catalogue at one moment, as one kind of reader may see it. Pages read nothing else."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ftpcrawl.catalog import registry
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import lookup
from ftpcrawl.listing.entries import FILE
from ftpcrawl.model.paths import is_within
from ftpcrawl.search import folders
from ftpcrawl.search.engine import View
from ftpcrawl.search.folders import Totals
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import Among, Node
from ftpcrawl.search.query.filters import Context
from ftpcrawl.search.ranking.results import Page, Sort
from ftpcrawl.search.visibility import Publicity


@dataclass(frozen=True)
class Shelf:
    catalog: Catalog
    view: View  # its sites and results are only those that the reader may see
    publicity: Publicity
    is_operator: bool
    is_behind: bool  # the index lacks a finished crawl

    @property
    def sites(self) -> dict[str, Document]:
        return self.view.sites

    def context(self) -> Context:
        return self.view.context(self.catalog)

    def page(
        self, node: Node, sort: Sort, offset: int, limit: int, counted: tuple[str, ...] = ()
    ) -> Page:
        page = self.view.results.page(node, sort, offset, limit, counted)
        return replace(page, hits=list(map(self._shown, page.hits)))

    def stream(self, node: Node, sort: Sort) -> Iterator[Hit]:
        return map(self._shown, self.view.results.stream(node, sort))

    def entry(self, site: str, path: bytes) -> Document | None:
        if site not in self.sites or not (self.is_operator or self.publicity.shows(site, path)):
            return None
        entry = lookup.entry(self.catalog, site, path)
        return entry and entry | ({} if self._sees_all_of(site) else {"target": None})

    def roots(self, site: str) -> list[bytes]:
        """The outermost folders that can be browsed."""
        starts = registry.starts_of(self.sites[site])
        if not self.is_operator:
            pairs = ((s, folder) for s in starts for folder in self.publicity.published[site])
            nested = (max(p, key=len) for p in pairs if is_within(*p) or is_within(*p[::-1]))
            starts = [path for path in nested if self.publicity.shows(site, path)]
        return sorted({p for p in starts if not any(p != o and is_within(p, o) for o in starts)})

    def totals(self, site: str) -> Totals:
        stored = self.sites[site].get("totals")
        hides_nothing = self.is_operator or not self.publicity.denied.get(site)
        if stored and self._sees_all_of(site) and hides_nothing:
            return Totals(stored["files"], stored["bytes"])
        return folders.totals(self.view.results, Among("site", (site,)))

    def other_copies(self, hit: Hit) -> int:
        if hit.type != FILE or hit.size is None:
            return 0
        return self.view.results.count(folders.copies_of(hit.name, hit.size)) - 1

    def _sees_all_of(self, site: str) -> bool:
        return self.is_operator or self.publicity.is_whole(site)

    def _shown(self, hit: Hit) -> Hit:
        """A link's target may name what is private."""
        return hit._replace(target=None) if hit.target and not self._sees_all_of(hit.site) else hit
