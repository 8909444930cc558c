"""Read the sites and the index, and make of them a shelf for visitors and one for operators."""

import logging
import math
import time
from typing import NamedTuple

from ftpcrawl.catalog import registry
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import feed, lookup
from ftpcrawl.operations.processes import Process, last_line, log_path, spawn
from ftpcrawl.operations.view import Shelf
from ftpcrawl.search.engine import Engine, View, is_at, offline_sites
from ftpcrawl.search.index.follower import state_of
from ftpcrawl.search.index.storage import Snapshot
from ftpcrawl.search.query.ast import Among, Node
from ftpcrawl.search.ranking.results import Results
from ftpcrawl.search.visibility import Publicity

logger = logging.getLogger("ftpcrawl")

_REST_SECONDS = 5  # between updates of the index that nobody waits for
_REST_AFTER_FAILURE_SECONDS = 30
_VERIFY_SECONDS, _VERIFY_SOONEST_SECONDS = 86_400, 600


class Shelves(NamedTuple):
    visitors: Shelf
    operators: Shelf


class Stock:
    """It blocks, and is for one thread at a time."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._folder = Engine(catalog).folder
        self._snapshot: Snapshot | None = None
        self._shelves: Shelves | None = None
        self._denied: dict[str, frozenset[bytes]] = {}
        self._denied_at: dict[str, tuple[feed.Position, bool]] = {}
        self._unvouched: set[str] | None = None
        self._indexer: Process | None = None
        self._indexer_ended = 0.0
        self._has_failed = False
        self._verified = -math.inf
        self._verify_at = time.monotonic() + _VERIFY_SECONDS

    def suspect_damage(self) -> None:
        self._verify_at = self._verified + _VERIFY_SOONEST_SECONDS

    def take(self) -> Shelves | None:
        """None until there is an index. If that is behind, a process is set to update it."""
        catalog = self.catalog
        self._reap()  # first, so that its commit is in the snapshot
        self._snapshot = snapshot = self._folder.open(self._snapshot)
        sites = {site["_id"]: site for site in registry.all_sites(catalog)}
        wanted = state_of(catalog, sites.values())
        if not snapshot or snapshot.state["catalogue"] != wanted["catalogue"]:
            self._shelves, self._unvouched = None, None
            self._update_index(is_awaited=True)
            return None
        reached = snapshot.state["sites"]
        behind = {name for name, at in wanted["sites"].items() if reached.get(name) != at}
        lacking = {n for n in behind if feed.has_changed(catalog, sites[n], reached.get(n))}
        # The index may be from before a denial that has since been lifted, and was never seen here.
        self._unvouched = lacking if self._unvouched is None else self._unvouched & lacking
        is_behind = any("lease" not in sites[name] or name in self._unvouched for name in lacking)
        if not self._indexer and (now := time.monotonic()) >= self._verify_at:
            self._verified, self._verify_at = now, now + _VERIFY_SECONDS
            self._indexer = spawn(catalog.options, "index", "index", "--verify")
        elif not is_at(snapshot, wanted):
            self._update_index(is_awaited=is_behind)
        # A site that was removed and added again has none of its old entries.
        gone = {n for n, at in reached.items() if at[0] != wanted["sites"].get(n, [None])[0]}
        closed = {n for n, site in sites.items() if site.get("closed")}
        withheld = gone | closed | self._unvouched
        public = {n: site for n, site in sites.items() if site["published"] and n not in withheld}
        publicity = Publicity(
            {name: registry.published_of(site) for name, site in public.items()},
            self._read_denied(public, behind),
        )
        old = self._shelves or (None, None)
        hidden = publicity.hidden(reached), Among("site", tuple(sorted(gone))) if gone else None
        views = map(self._view, old, (public, sites), hidden, [snapshot] * 2)
        self._shelves = Shelves(
            *(Shelf(catalog, v, publicity, bool(n), is_behind) for n, v in enumerate(views))
        )
        return self._shelves

    def close(self) -> None:
        if self._indexer:
            self._indexer.kill()  # its last commit stands
            self._indexer.wait()
        self.catalog.close()

    def _view(
        self, old: Shelf | None, sites: dict[str, Document], hidden: Node | None, index: Snapshot
    ) -> View:
        """Each kind of reader has a cache of its own, which ends with what it was made from."""
        offline, results = offline_sites(sites.values()), old and old.view.results
        basis = (index.searcher, offline, hidden)
        if not results or (results.searcher, results.offline, results.hidden) != basis:
            cache_bytes = self.catalog.options.cache_megabytes * 2**20
            return View(Results(index.searcher, offline, cache_bytes, hidden), sites)
        return old.view if old and old.sites == sites else View(results, sites)

    def _read_denied(
        self, public: dict[str, Document], behind: set[str]
    ) -> dict[str, frozenset[bytes]]:
        """While the index is behind, it may hold entries of any directory denied since."""
        for name, site in public.items():
            if self._denied_at.get(name) != (moment := (feed.position(site), name in behind)):
                earlier = self._denied.get(name, frozenset()) if name in behind else frozenset()
                self._denied[name] = lookup.denied(self.catalog, name) | earlier
                self._denied_at[name] = moment
        return {name: self._denied[name] for name in public}

    def _update_index(self, *, is_awaited: bool) -> None:
        """In a process of its own, which shares neither the interpreter's lock nor its memory."""
        rest = _REST_AFTER_FAILURE_SECONDS if self._has_failed else _REST_SECONDS * (not is_awaited)
        if not self._indexer and time.monotonic() - self._indexer_ended >= rest:
            self._indexer = spawn(self.catalog.options, "index", "index")

    def _reap(self) -> None:
        if self._indexer and (status := self._indexer.poll()) is not None:
            self._indexer, self._indexer_ended, self._has_failed = (
                None,
                time.monotonic(),
                bool(status),
            )
            if status:
                log = log_path(self.catalog.options, "index")
                logger.error("The index could not be updated; see %s. %s", log, last_line(log))
            else:
                self._unvouched = set()
