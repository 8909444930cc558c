"""Notice a file that is rewritten at the same size, within the minute or day of its listed time.

That can only happen to a file which is listed before that period is over. So a listing notes those
files, and the next one of that folder asks for their exact times. The first few are also asked
about at once, which needs no trust in the server's clock. The rest of a freshly made tree is not:
for them it is enough to note when they were listed.
"""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ftpcrawl.batches import batched
from ftpcrawl.model import durations
from ftpcrawl.model.entries import (
    DAY,
    FILE,
    FURTHEST_ZONE_SECONDS,
    MINUTE,
    SECOND,
    Entry,
    name_fingerprint,
)
from ftpcrawl.model.globs import Inclusion
from ftpcrawl.model.listings import COMPLETE, PARTIAL, Listing, Recent
from ftpcrawl.model.paths import join
from ftpcrawl.model.source_errors import SourceError
from ftpcrawl.sources.source import Question, Source

Recall = Callable[[list[bytes]], Awaitable[Mapping[bytes, Recent]]]  # by the paths of folders

_ASKED_AT_ONCE = 100  # files in a crawl
_CLOCK_SLACK_SECONDS = 5 * durations.MINUTE  # by which a server's clock may be slow
_LONGEST_OPEN_SECONDS = durations.DAY + FURTHEST_ZONE_SECONDS
_QUESTIONS = 5_000
_NONE = Recent(None, {}, {})


@dataclass
class _Folder:
    """A listing, with what was noted of its folder before, and what is noted now."""

    listing: Listing
    before: Recent
    times: dict[bytes, int] = field(default_factory=dict)
    periods: dict[int, int] = field(default_factory=dict)
    oldest: int | None = None
    settled: set[bytes | int] = field(default_factory=set)  # the keys of `before` that were met
    rewritten: set[bytes] = field(default_factory=set)
    has_gaps: bool = False  # some question went unanswered

    def note_period(self, period: int, latest: int) -> None:
        self.periods[period] = max(self.periods.get(period, latest), latest)
        self._reach_back_to(period)

    def note_time(self, name: bytes, period: int, exact: int) -> None:
        self.times[name_fingerprint(name)] = exact
        self._reach_back_to(period)

    def _reach_back_to(self, period: int) -> None:
        self.oldest = period if self.oldest is None else min(self.oldest, period)

    def recent(self, *, is_exhaustive: bool) -> Recent:
        """Return its notes, with the earlier ones that this listing could not settle."""
        before, settled = self.before, () if self.has_gaps else self.settled
        if before.oldest is not None and (self.has_gaps or not is_exhaustive):
            times = {key: at for key, at in before.times.items() if key not in settled}
            periods = {key: at for key, at in before.periods.items() if key not in settled}
            self.times |= times
            self.periods |= periods
            if times or periods:
                self._reach_back_to(before.oldest)
        return Recent(self.oldest, self.times, self.periods)


@dataclass(slots=True)
class _File:
    folder: _Folder
    entry: Entry
    period: int  # its listed time
    exact_before: int | None  # as it was told to an earlier crawl
    latest: int | None  # or else a time after which it cannot have been written, when it was listed
    is_by_name: bool  # its own time is to be noted, and not just its period

    @property
    def path(self) -> bytes:
        return join(self.folder.listing.directory.path, self.entry.name)

    def was_rewritten(self, exact: int) -> bool:
        if self.exact_before is not None:
            return exact != self.exact_before
        return self.latest is not None and exact > self.latest


class Rewrites:
    def __init__(
        self, source: Source, included: Inclusion | None, oldest: int | None, recall: Recall
    ) -> None:
        """`oldest` is the earliest time that any of the site's folders has a note on."""
        self._source, self._included = source, included
        self._oldest, self._recall = oldest, recall
        self._questions_left = _ASKED_AT_ONCE

    async def examine(self, listings: Sequence[Listing], asked_at: float) -> None:
        """Set `recent` and `rewritten` on listings that were asked for at this time."""
        at = int(asked_at)
        since = at - _LONGEST_OPEN_SECONDS
        if self._oldest is not None:
            since = min(since, self._oldest)
        listed = [each for each in listings if each.status in (COMPLETE, PARTIAL)]
        of_interest = []
        for listing in listed:
            listing.recent = _NONE
            if not self._is_exhaustive(listing) or any(_files_since(listing, since)):
                of_interest.append(listing)
        known: Mapping[bytes, Recent] = {}
        if of_interest and self._oldest is not None:
            known = await self._recall([each.directory.path for each in of_interest])
        folders = [_Folder(each, known.get(each.directory.path, _NONE)) for each in of_interest]
        to_ask = (file for folder in folders for file in self._to_ask(folder, since, at))
        for files in batched(to_ask, _QUESTIONS):
            for file, exact in zip(files, await self._exact_times(files), strict=True):
                _settle(file, exact, at)
        for folder in folders:
            folder.listing.recent = folder.recent(is_exhaustive=self._is_exhaustive(folder.listing))
            folder.listing.rewritten = frozenset(folder.rewritten)

    def _is_exhaustive(self, listing: Listing) -> bool:
        return listing.status == COMPLETE and not (listing.doubt or self._included)

    def _to_ask(self, folder: _Folder, since: int, at: int) -> Iterator[_File]:
        """Yield the files whose exact times are needed, and note the other recent ones."""
        before, path = folder.before, folder.listing.directory.path
        for entry in _files_since(folder.listing, since):
            if self._included and not self._included.matches(join(path, entry.name)):
                continue
            period = (entry.mtime or 0) // durations.MINUTE * durations.MINUTE
            exact, latest, is_by_name = None, before.periods.get(period), False
            if before.times and (key := name_fingerprint(entry.name)) in before.times:
                exact, latest, is_by_name = before.times[key], None, True
                folder.settled.add(key)
            elif latest is not None:
                folder.settled.add(period)
            if _is_open(entry, at, _CLOCK_SLACK_SECONDS) and self._questions_left > 0:
                self._questions_left -= 1
                is_by_name = True
            # When a file was listed says nothing if the server's clock is ahead.
            is_ahead = entry.precision == MINUTE and period > at and _is_open(entry, at)
            if is_by_name or is_ahead or latest is not None:
                yield _File(folder, entry, period, exact, latest, is_by_name)
            elif _is_open(entry, at):
                folder.note_period(period, at)

    async def _exact_times(self, files: Sequence[_File]) -> list[int | None]:
        rough = [file for file in files if file.entry.precision != SECOND]
        questions = [Question(file.path, file.entry.size, needs_size=False) for file in rough]
        try:
            stats = await self._source.stat(questions) if questions else []
        except SourceError:
            for file in files:
                file.folder.has_gaps = True
            return [None] * len(files)
        told = (stat.version.mtime for stat in stats)
        return [f.entry.mtime if f.entry.precision == SECOND else next(told) for f in files]


def _settle(file: _File, exact: int | None, at: int) -> None:
    folder, entry = file.folder, file.entry
    if exact is not None and file.was_rewritten(exact):
        folder.rewritten.add(entry.name)
    if exact is not None and file.is_by_name and _is_open(entry, at, _CLOCK_SLACK_SECONDS):
        folder.note_time(entry.name, file.period, exact)
    elif _is_open(entry, at):
        folder.note_period(file.period, max(at, exact or at))


def _is_open(entry: Entry, at: int, slack: int = 0) -> bool:
    """True if a file that is written at this moment could be listed with this entry's time."""
    age = at - (entry.mtime or 0)
    if entry.precision == MINUTE:
        return -FURTHEST_ZONE_SECONDS <= age < durations.MINUTE + slack
    return entry.precision == DAY and -FURTHEST_ZONE_SECONDS <= age < _LONGEST_OPEN_SECONDS


def _files_since(listing: Listing, since: int) -> Iterator[Entry]:
    entries = listing.spool.since(since) if listing.spool else listing.entries
    return (entry for entry in entries if (entry[3] or 0) >= since and entry[1] == FILE)
