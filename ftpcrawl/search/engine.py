"""The substring index of one catalogue, kept up to date."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from typing import TypeVar

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.categories import Categories
from ftpcrawl.catalog.sites import repository
from ftpcrawl.model.site import Site
from ftpcrawl.model.state import UNAVAILABLE
from ftpcrawl.rows import Row
from ftpcrawl.search.index.follower import Follower, Progress, state_of
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.index.storage import IndexFolder, Snapshot, is_damage
from ftpcrawl.search.query.filters import Context
from ftpcrawl.search.ranking.results import Results

_T = TypeVar("_T")


def context_of(catalog: Catalog, sites: Iterable[Site]) -> Context:
    addresses = {site.id: site.address for site in sites}
    return Context(addresses, Categories(catalog.options.home_folder).names, _this_minute())


def _this_minute() -> int:
    """Return a time by which a repeated query with an age in it is the same query."""
    return int(time.time()) // 60 * 60


@dataclass(frozen=True)
class IndexView:
    """The index and the sites at one moment."""

    results: Results
    sites: dict[str, Site]
    _context: list[Context] = field(default_factory=list)  # made at its first use

    @cached_property
    def site_urls(self) -> dict[str, str]:
        return {name: site.address.url for name, site in self.sites.items()}

    def context(self, catalog: Catalog) -> Context:
        if not self._context:
            # A crawler on another machine may have had categories of its own.
            indexed = self.results.searcher.terms_with_prefix("category", "")
            known = context_of(catalog, self.sites.values())
            self._context.append(replace(known, categories={*known.categories, *dict(indexed)}))
        return replace(self._context[0], now=_this_minute())

    def row(self, hit: Hit) -> Row:
        return hit.row(self.site_urls[hit.site])


class Engine:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        options = catalog.options
        server = blake2b(catalog.address.encode(), digest_size=4).hexdigest()
        self.folder = IndexFolder(
            options.home_folder / "index" / f"{options.database_name}-{server}"
        )
        self._snapshot: Snapshot | None = None

    def view(self, progress: Progress = lambda *_: None, *, rebuild: bool = False) -> IndexView:
        """Return a view of all that the catalogue holds now. It waits for the index to catch up."""
        sites = repository.all_sites(self._catalog)
        snapshot = self.folder.open(self._snapshot)
        if rebuild or not (snapshot and is_at(snapshot, state_of(self._catalog, sites))):
            progress(0, 0)
            with self.folder.locked():
                # Read again: what another process has indexed meanwhile may be newer.
                sites = repository.all_sites(self._catalog)
                snapshot = self._catch_up(None if rebuild else self.folder.open(), sites, progress)
        self._snapshot = snapshot
        results = Results(snapshot.searcher, offline_sites(sites), cache_bytes=0)
        return IndexView(results, {site.id: site for site in sites})

    def run(self, job: Callable[[IndexView], _T], progress: Progress) -> _T:
        """Do `job` on a current view, and again on a new index if that one proves damaged."""
        view = self.view(progress)
        try:
            return job(view)
        except BaseException as error:
            if not is_damage(error):
                raise
        return job(self.view(progress, rebuild=True))

    def _catch_up(self, old: Snapshot | None, sites: list[Site], progress: Progress) -> Snapshot:
        state = state_of(self._catalog, sites)
        if old and is_at(old, state):
            return old
        if not old or old.state["catalogue"] != state["catalogue"]:
            old = None
            self.folder.discard()
        with self.folder.writing() as writer:
            Follower(self._catalog, writer, progress).follow(
                old.state if old else None, state, sites
            )
        snapshot = self.folder.open()
        assert snapshot, "a new commit must open"
        return snapshot


def offline_sites(sites: Iterable[Site]) -> list[str]:
    return [site.id for site in sites if site.state.name in UNAVAILABLE]


def is_at(snapshot: Snapshot, state: Document) -> bool:
    return state.items() <= snapshot.state.items()
