"""The substring index of one catalogue, kept up to date."""

import re
import shutil
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import TypeVar

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.categories import Categories
from ftpcrawl.model.durations import DAY
from ftpcrawl.model.sites.site import Site
from ftpcrawl.rows import Row
from ftpcrawl.search.index.follower import Follower, Progress, state_of
from ftpcrawl.search.index.schema import DESCRIPTION_TAG, LAYOUT, Hit
from ftpcrawl.search.index.storage import IndexFolder, Snapshot, may_be_damage
from ftpcrawl.search.link_lookup import MaySee, indexed_links, sees_all
from ftpcrawl.search.query.ast import Node
from ftpcrawl.search.query.filters import Context
from ftpcrawl.search.query.highlight import Highlighter
from ftpcrawl.search.query.sensitive import SensitiveNames
from ftpcrawl.search.ranking.results import Results

_T = TypeVar("_T")
_OVERLAP_SECONDS = 7 * DAY  # for which an earlier release keeps its index after an upgrade


def context_of(catalog: Catalog, sites: Collection[Site]) -> Context:
    addresses = {site.id: site.address for site in sites}
    charsets = {site.charset for site in sites if site.charset}
    home = catalog.options.home_folder
    context = Context(addresses, Categories(home).names, _this_minute(), charsets)
    return replace(context, sensitive=lambda: SensitiveNames(home).node)


def _this_minute() -> int:
    """Return a time by which a repeated query with an age in it is the same query."""
    return int(time.time()) // 60 * 60


@dataclass(frozen=True)
class IndexView:
    """The index and the sites at one moment."""

    results: Results
    sites: dict[str, Site]
    # It is made at its first use, and shared with any copy that has other results.
    _context: list[Context] = field(default_factory=list)

    @property
    def down(self) -> dict[str, str]:
        """It has the state of each site whose files cannot be had now."""
        return {name: site.state.name for name, site in self.sites.items() if site.state.is_down}

    def url_of(self, hit: Hit) -> str:
        return self.sites[hit.site].address.url_of(hit.raw_path)

    def context(self, catalog: Catalog, may_see: MaySee = sees_all) -> Context:
        """`may_see` says through which paths this reader's links may lead."""
        if not self._context:
            # A crawler on another machine may have had categories of its own.
            indexed = self.results.searcher.terms_with_prefix("category", "")
            known = context_of(catalog, self.sites.values())
            known = replace(known, categories={*known.categories, *dict(indexed)})
            described = self.results.searcher.doc_freq("tags", DESCRIPTION_TAG)
            self._context.append(replace(known, has_descriptions=bool(described)))
        links = indexed_links(catalog, self.sites, self.results, may_see)
        return replace(self._context[0], now=_this_minute(), links=links)

    def row(self, hit: Hit) -> Row:
        return hit.row(self.sites[hit.site].address)

    def found_rows(self, hits: Iterable[Hit], node: Node) -> Iterator[Row]:
        """Yield rows of FOUND_FIELDS, for matches of this query."""
        sites, snippet = self.sites, Highlighter(node).snippet
        for hit in hits:
            shown = hit.text and "".join(piece for piece, _ in snippet(hit.text, hit.name))
            yield (*hit.row(sites[hit.site].address), hit.member, shown or hit.description)


class Engine:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        options = catalog.options
        server = blake2b(catalog.address.encode(), digest_size=4).hexdigest()
        self._name = f"{options.database_name}-{server}"
        # Each layout has its own, so the last release can serve while this one builds its index.
        self.folder = IndexFolder(options.home_folder / "index" / f"{self._name}-v{LAYOUT}")
        self._snapshot: Snapshot | None = None

    def view(self, progress: Progress = lambda *_: None) -> IndexView:
        """Return a view of all that the catalogue holds now. It waits for the index to catch up."""
        sites = repository.all_sites(self._catalog)
        snapshot = self.folder.open(self._snapshot)
        if snapshot and snapshot.is_outdated:
            self.rebuild(progress, only_if_outdated=True)
            snapshot = self.folder.open()
        if not (snapshot and snapshot.is_at(state_of(self._catalog, sites))):
            progress(0, 0)
            with self.folder.locked():
                snapshot, sites = self._catch_up(self.folder, progress)
                self._discard_other_layouts()
        self._snapshot = snapshot
        results = Results(snapshot.searcher, offline_sites(sites), cache_bytes=0)
        return IndexView(results, {site.id: site for site in sites})

    def rebuild(self, progress: Progress, *, only_if_outdated: bool = False) -> None:
        """Read the whole catalogue into a new index, while the old one goes on being used."""
        successor = self.folder.beside()
        with successor.locked():
            if only_if_outdated and (now := self.folder.open()) and not now.is_outdated:
                return  # another process has just done it
            self._catch_up(successor, progress)  # from where a rebuild that was killed had come
            with self.folder.locked():
                self._catch_up(successor, progress)  # so that the swap is no step back
                self.folder.replace_with(successor)

    def run(self, job: Callable[[IndexView], _T], progress: Progress) -> _T:
        """Do `job` on a current view, and again on a new index if that one proves damaged."""
        try:
            return job(self.view(progress))
        except BaseException as error:
            if not (may_be_damage(error) and self.folder.discard_if_corrupt()):
                raise
        return job(self.view(progress))

    def _catch_up(self, folder: IndexFolder, progress: Progress) -> tuple[Snapshot, list[Site]]:
        """Call it under the folder's lock."""
        # Read again: what another process has indexed meanwhile may be newer.
        sites, old = repository.all_sites(self._catalog), folder.open()
        state = state_of(self._catalog, sites)
        if old and old.is_at(state):
            return old, sites
        if not old or old.is_outdated or old.state["catalogue"] != state["catalogue"]:
            old = None
            folder.discard()
        with folder.writing() as writer:
            Follower(self._catalog, writer, progress).follow(
                old.state if old else None, state, sites
            )
        snapshot = folder.open()
        assert snapshot, "a new commit must open"
        return snapshot, sites

    def _discard_other_layouts(self) -> None:
        if self.folder.age() < _OVERLAP_SECONDS:
            return
        for path in self.folder.path.parent.iterdir():
            other = re.fullmatch(rf"{re.escape(self._name)}(?:-v(\d+))?(?:\.\w+)*", path.name)
            if other and int(other[1] or 0) < LAYOUT and path.is_dir():
                shutil.rmtree(path, ignore_errors=True)


def offline_sites(sites: Iterable[Site]) -> list[str]:
    return [site.id for site in sites if site.state.is_down]
