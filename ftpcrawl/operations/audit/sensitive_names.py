"""Count and list the names that look sensitive."""

from collections.abc import Iterator, Sequence

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.model.sites import visibility
from ftpcrawl.model.sites.site import Site
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import BY_PATH, Among, Node, Not, all_of
from ftpcrawl.search.query.sensitive import SensitiveNames
from ftpcrawl.search.ranking.results import Results, Sort
from ftpcrawl.search.visibility import hidden_from_visitors


class Finder:
    def __init__(self, catalog: Catalog, results: Results) -> None:
        self._catalog, self._results = catalog, results
        self._names = SensitiveNames(catalog.options.home_folder)

    def counts(self, sites: Sequence[Site]) -> dict[str, int]:
        """Return how many each site has, if it has any."""
        return self._by_site(_among(sites))

    def counts_shown(self, sites: Sequence[Site]) -> dict[str, int]:
        """Return how many each site shows to visitors, if it shows any."""
        if not (public := list(filter(visibility.is_shown, sites))):
            return {}
        shown = {
            site.id: visibility.visibility(site, StoredTree(self._catalog, site).barriers())
            for site in public
        }
        hidden = hidden_from_visitors(shown, shown)
        return self._by_site(all_of(_among(public), Not(hidden)) if hidden else _among(public))

    def counts_if_published(
        self, sites: Sequence[Site], folders: Sequence[bytes] | None
    ) -> dict[str, int]:
        """Return the same, were these folders published, or with None those chosen before."""

        def published(site: Site) -> Site:
            links = StoredTree(self._catalog, site).barriers().links
            return visibility.published(site, folders or site.chosen_folders, links)

        return self.counts_shown(list(map(published, sites)))

    def found(self, sites: Sequence[Site], limit: int | None = None) -> Iterator[tuple[str, Hit]]:
        """Yield them with their kinds, by kind and then by path, and at most `limit` of a kind."""
        for kind, node in self._names.by_kind().items():
            for hit in self._results.stream(all_of(_among(sites), node), Sort(BY_PATH), limit):
                yield kind, hit

    def _by_site(self, scope: Node) -> dict[str, int]:
        return dict(self._results.counts(all_of(scope, self._names.node), ("site",))["site"])


def _among(sites: Sequence[Site]) -> Node:
    return Among("site", tuple(site.id for site in sites))
