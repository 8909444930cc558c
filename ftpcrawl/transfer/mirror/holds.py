"""Which of a mirror's withdrawn files must wait before they are pruned, by the catalogue's rule."""

from collections import Counter
from datetime import UTC, datetime
from functools import cached_property

from ftpcrawl.model.clock import now
from ftpcrawl.model.paths import lineage
from ftpcrawl.model.sites import removal
from ftpcrawl.model.sites.removal import Removal
from ftpcrawl.transfer.context import GetContext, GetSite
from ftpcrawl.transfer.ledger import Record
from ftpcrawl.transfer.wanted import NEW, Wanted


class Holds:
    """A loser is a folder whose listing lacks something. Ask only once all the losses are in."""

    def __init__(self, site: GetSite, context: GetContext) -> None:
        self._site, self._context = site, context
        self._own_lost = Counter[bytes]()  # by loser
        self._blank: set[bytes] = set()
        self._doubted: set[bytes] = set()
        self._has_told = False

    def note_loser(self, folder: bytes, *, is_blank: bool, is_doubted: bool) -> None:
        self._own_lost[folder] += 0
        if is_blank:
            self._blank.add(folder)
        if is_doubted:
            self._doubted.add(folder)

    def add(self, path: bytes) -> None:
        self._own_lost[self._loser_of(path)] += 1

    def is_waiting(self, file: Wanted, record: Record) -> bool:
        """Return whether its removal is held, and record when its wait began."""
        context = self._context
        # What a query has lost, a crawl has judged already.
        if not self._site.tops or context.request.confirm:
            return False
        first_seen = record.missing_since and datetime.fromtimestamp(record.missing_since, UTC)
        # A part of a large loss waits as long as the rest.
        if not (first_seen or self._loser_of(file.path) in self._held):
            return False
        since = removal.waiting_since(first_seen or None, now())
        if since and since != first_seen:
            context.ledger.note_missing(file.local, int(since.timestamp()))
        if since and context.request.prune and not self._has_told:
            self._has_told = True
            context.remarks.troubles.append(
                f"{self._site.id} suddenly lacks so much that a disk may be missing there, so "
                f"those files stay for {removal.WAIT.days} days, or until you add --confirm."
            )
        return bool(since)

    def _loser_of(self, path: bytes) -> bytes:
        return next(each for each in lineage(path)[-2::-1] if each in self._own_lost)

    @cached_property
    def _held(self) -> set[bytes]:
        own_lost, site, wanted = +self._own_lost, self._site, self._context.wanted
        lost, losers = Counter[bytes](), Counter[bytes]()
        for loser, count in own_lost.items():
            for folder in filter(site.top_of, lineage(loser)):
                lost[folder] += count
                losers[folder] += 1
        left = {f: 0 if f in self._blank else wanted.count_below(site.id, f) for f in lost}
        shrinkage = own_lost.total() - wanted.count(NEW, site=site.id)[0]
        emptied = {f for f in own_lost if removal.is_emptied(Removal(lost[f], left[f]))}
        held = set(self._doubted)
        if removal.adds_up(sum(own_lost[each] for each in emptied), shrinkage):
            held |= emptied
        large_in_all = {
            folder
            for folder in lost
            if losers[folder] > 1
            and removal.is_doubtful(Removal(lost[folder], left[folder], folder in site.tops))
            and not removal.is_made_up_for(lost[folder], shrinkage)
        }
        for loser, count in own_lost.items():
            is_of_start = loser in site.tops and loser in self._blank
            is_large = removal.is_doubtful(Removal(count, left[loser], is_of_start))
            if is_large or not large_in_all.isdisjoint(lineage(loser)):
                held.add(loser)
        return held
