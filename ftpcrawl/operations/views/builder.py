"""Read the sites and the index, and make of them a view for visitors and one for operators."""

import logging
import math
import time
from typing import NamedTuple

from ftpcrawl.catalog import feed
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import repository
from ftpcrawl.model.durations import DAY
from ftpcrawl.model.sites import visibility
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.visibility import Barriers, Visibility
from ftpcrawl.operations.views.view import View
from ftpcrawl.processes import Process, last_line, log_path, spawn
from ftpcrawl.search.engine import Engine, IndexView, offline_sites
from ftpcrawl.search.index.follower import positions_in, state_of
from ftpcrawl.search.index.storage import Snapshot
from ftpcrawl.search.query.ast import Among, Node
from ftpcrawl.search.ranking.results import Results
from ftpcrawl.search.visibility import hidden_from_visitors

logger = logging.getLogger("ftpcrawl")

_REST_SECONDS = 5  # between updates of the index that nobody waits for
_REST_AFTER_FAILURE_SECONDS = 30
_VERIFY_SECONDS, _VERIFY_SOONEST_SECONDS = DAY, 600


class Views(NamedTuple):
    visitors: View
    operators: View


class ViewBuilder:
    """It blocks, and is for one thread at a time."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._folder = Engine(catalog).folder
        self._snapshot: Snapshot | None = None
        self._views: Views | None = None
        self._barriers: dict[str, tuple[object, Barriers]] = {}  # with when they were read
        self._unvouched: set[str] | None = None
        self._indexer: Process | None = None
        self._indexer_ended = 0.0
        self._has_failed = False
        self._verified = -math.inf
        self._verify_at = time.monotonic() + _VERIFY_SECONDS

    def suspect_damage(self) -> None:
        self._verify_at = self._verified + _VERIFY_SOONEST_SECONDS

    def build(self) -> Views | None:
        """Return None until there is an index. If that is behind, a process is set to update it."""
        catalog = self.catalog
        self._reap()  # first, so that its commit is in the snapshot
        self._snapshot = snapshot = self._folder.open(self._snapshot)
        sites = {site.id: site for site in repository.all_sites(catalog)}
        wanted = state_of(catalog, sites.values())
        if not snapshot or snapshot.state["catalogue"] != wanted["catalogue"]:
            self._views, self._unvouched = None, None
            self._update_index(is_awaited=True)
            return None
        reached, positions = positions_in(snapshot.state), positions_in(wanted)
        behind = {name for name, at in positions.items() if reached.get(name) != at}
        lacking = {n for n in behind if feed.has_changed(catalog, sites[n], reached.get(n))}
        # The index may be from before a denial that has since been lifted, and was never seen here.
        self._unvouched = lacking if self._unvouched is None else self._unvouched & lacking
        # A site that was removed and added again has none of its old entries.
        gone = {n for n, at in reached.items() if n not in sites or at.added != positions[n].added}
        unpurged = {n for n in behind if n in reached and reached[n].purges != sites[n].purges}
        withheld = gone | unpurged | self._unvouched
        # What a crawl is still writing is not waited for.
        running = {n for n in lacking if sites[n].lease and n not in withheld}
        is_behind = any(
            n not in running or positions[n].crawl != (reached[n].crawl if n in reached else None)
            for n in lacking
        )
        if not self._indexer and (now := time.monotonic()) >= self._verify_at:
            self._verified, self._verify_at = now, now + _VERIFY_SECONDS
            self._indexer = spawn(catalog.options, "index", "index", "--verify")
        elif not snapshot.is_at(wanted):
            self._update_index(is_awaited=is_behind)

        public = {n: s for n, s in sites.items() if visibility.is_shown(s) and n not in withheld}
        shown = {n: self._visibility(site, reached.get(n)) for n, site in public.items()}
        hidden = hidden_from_visitors(shown, reached)
        removed = Among("site", tuple(sorted(gone))) if gone else None
        old = self._views or (None, None)
        self._views = Views(
            View(
                catalog, self._index_view(old[0], public, hidden, snapshot), shown, False, is_behind
            ),
            View(
                catalog, self._index_view(old[1], sites, removed, snapshot), shown, True, is_behind
            ),
        )
        return self._views

    def close(self) -> None:
        if self._indexer:
            self._indexer.kill()  # its last commit stands
            self._indexer.wait()
        self.catalog.close()

    def _index_view(
        self, old: View | None, sites: dict[str, Site], hidden: Node | None, index: Snapshot
    ) -> IndexView:
        """Each kind of reader has a cache of its own, which ends with what it was made from."""
        offline, results = offline_sites(sites.values()), old and old.index.results
        basis = (index.searcher, offline, hidden)
        if not results or (results.searcher, results.offline, results.hidden) != basis:
            cache_bytes = self.catalog.options.cache_megabytes * 2**20
            return IndexView(Results(index.searcher, offline, cache_bytes, hidden), sites)
        return old.index if old and old.sites == sites else IndexView(results, sites)

    def _visibility(self, site: Site, reached: feed.FeedPosition | None) -> Visibility:
        """While the index is behind, it may hold entries from behind any barrier seen since."""
        read_at, barriers = self._barriers.get(site.id, (None, Barriers()))
        position = feed.position(site)
        moment = position, reached
        if read_at != moment:
            earlier = barriers if reached != position else Barriers()
            barriers = StoredTree(self.catalog, site).barriers().joined(earlier)
            self._barriers[site.id] = moment, barriers
        return visibility.visibility(site, barriers)

    def _update_index(self, *, is_awaited: bool) -> None:
        """In a process of its own, which shares neither the interpreter's lock nor its memory."""
        rest = 0 if is_awaited else _REST_SECONDS
        if self._has_failed:
            rest = _REST_AFTER_FAILURE_SECONDS
        if not self._indexer and time.monotonic() - self._indexer_ended >= rest:
            self._indexer = spawn(self.catalog.options, "index", "index")

    def _reap(self) -> None:
        if self._indexer and (status := self._indexer.poll()) is not None:
            self._indexer = None
            self._indexer_ended = time.monotonic()
            self._has_failed = bool(status)
            if status:
                log = log_path(self.catalog.options, "index")
                logger.error("The index could not be updated; see %s. %s", log, last_line(log))
            else:
                self._unvouched = set()
