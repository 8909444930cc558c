"""A watch, and the rules for when it has something to deliver.

A watch moves on as soon as it has fetched its files and noted its news. What each receiver has yet
to be told is that receiver's backlog, so one that is down neither delays nor repeats another's.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from ftpcrawl.model.clock import has_passed
from ftpcrawl.model.positions import Positions, advance
from ftpcrawl.model.sites.site import FailedTest, Site
from ftpcrawl.model.sites.state import LOGIN, NEW, ONLINE

MOST_KEPT = 1_000  # lines, or files, of one backlog
_FIRST_WAIT, _LONGEST_WAIT = timedelta(seconds=15), timedelta(hours=1)
File = tuple[str, bytes, str]  # a site, a path and a type


class News(NamedTuple):
    """What there is to tell besides the changes, which the history keeps."""

    lines: Sequence[str] = ()  # the oldest first
    files: Sequence[Mapping[str, Any]] = ()  # rows of `get`, the most urgent first
    counts: Mapping[str, int] = {}  # of all the files, by their results

    def joined(self, later: "News") -> "News":
        return News(
            [*self.lines, *later.lines][-MOST_KEPT:],
            sorted([*self.files, *later.files], key=urgency)[:MOST_KEPT],
            dict(Counter(self.counts) + Counter(later.counts)),
        )


def urgency(file: Mapping[str, Any]) -> tuple[bool, bool]:
    """Order the rows of `get`: first the failures, and then the others that have a reason."""
    return file["result"] != "failed", not file["reason"]


class Backlog(NamedTuple):
    """What one receiver has yet to be told."""

    receiver: int  # its place among the watch's URLs
    positions: Positions  # up to which it has been told
    news: News = News()
    failures: int = 0  # in a row


class Errand(NamedTuple):
    """The files that one delivery of a watch is to see to."""

    query: str
    new: Sequence[File]
    again: Sequence[File]  # that failed before, or are links
    removed: Collection[tuple[str, bytes]]  # sites and paths


class Fetched(NamedTuple):
    """What came of an errand."""

    failure: str | None = None
    failed: Sequence[File] = ()
    news: News = News()
    is_cut_short: bool = False  # so `failed` may not be all that is left to do


class Wait(NamedTuple):
    """Something that waits for the operator."""

    site: str | None
    key: str  # the same for as long as it is the same thing that waits
    line: str


@dataclass(frozen=True)
class Watch:
    name: str
    query: str = ""
    site: str | None = None
    only: Sequence[str] = ()
    states: bool = False  # it is about the states of sites, and not about entries
    encrypted_url: bytes | None = field(default=None, repr=False)  # all those that it notifies
    scheme: str | None = None  # of each of them, with commas; it is all that is ever shown
    folder: str | None = None  # to fetch into
    get_options: Mapping[str, Any] = field(default_factory=dict)  # by the names in a `Request`
    paused: bool = False  # by a restore; it keeps its place, and delivers nothing

    positions: Positions = field(default_factory=dict)  # up to which it has dealt with the history
    backlogs: Sequence[Backlog] = ()
    sites_known_down: Sequence[str] = ()
    known_waits: Sequence[tuple[str | None, str]] = ()  # the site and the key of each
    known_open: Sequence[str] | None = None  # servers that scans found; None before it first looks
    unaudited: Sequence[str] = ()  # those of them whose first crawl it has yet to tell of
    pending: Sequence[str] = ()  # lines about states, not yet in the backlogs
    owed: Sequence[File] = ()  # that failed
    links: Sequence[File] = ()  # that it has fetched
    delivered: datetime | None = None
    failures: int = 0  # to move on, in a row
    error: str | None = None
    tried: datetime | None = None
    failed_test: FailedTest | None = None

    @property
    def all_failures(self) -> int:
        """The deliveries that have failed in a row, plus the files that are still owed."""
        in_a_row = max([self.failures, *(backlog.failures for backlog in self.backlogs)])
        return in_a_row + len(self.owed)

    @property
    def receivers(self) -> list[str]:
        """The URLs that it notifies, as they are shown."""
        return [f"{scheme}://***" for scheme in self.scheme.split(",")] if self.scheme else []

    def sites_among(self, sites: Sequence[Site]) -> list[Site]:
        return [site for site in sites if self.site in (None, site.id)]


def with_states(watch: Watch, sites: Sequence[Site]) -> Watch:
    """Return the watch with a pending line for each site that has gone down or come back."""
    lines, down = [], []
    for site in watch.sites_among(sites):
        state, was_down = site.state, site.id in watch.sites_known_down
        is_down = was_down if state.name == NEW else state.is_down
        if is_down:
            down.append(site.id)
        if is_down != was_down:
            news = (
                f"is down ({state.name}): {state.reason or 'no reason'}" if is_down else "is back"
            )
            lines.append(_dated(state.since, f"{site.id} {news}."))
    return replace(_with_lines(watch, lines), sites_known_down=down)


def new_waits(watch: Watch, waits: Sequence[Wait]) -> list[Wait]:
    known = set(map(tuple, watch.known_waits))
    return [each for each in waits if watch.site in (None, each.site) and each[:2] not in known]


def with_waits(watch: Watch, waits: Sequence[Wait], unread: Collection[str], at: datetime) -> Watch:
    """Add a pending line for each new wait. `waits` lacks those of the `unread` sites."""
    lines = [_dated(at, wait.line) for wait in new_waits(watch, waits)]
    known = [(site, key) for site, key in watch.known_waits if site in unread]
    known += [(wait.site, wait.key) for wait in waits]
    return replace(_with_lines(watch, lines), known_waits=list(dict.fromkeys(known)))


def _with_lines(watch: Watch, lines: Sequence[str]) -> Watch:
    return replace(watch, pending=[*watch.pending, *lines][-MOST_KEPT:])


def with_open_servers(watch: Watch, sites: Sequence[Site], at: datetime) -> Watch:
    """Add a pending line for each server that a scan has newly found to let anybody in."""
    own = watch.sites_among(sites)
    found = [site.id for site in own if site.discovered and site.state.name == ONLINE]
    known = (
        set(watch.positions).intersection(found) if watch.known_open is None else watch.known_open
    )
    still_open = {site.id for site in own if site.state.name != LOGIN}
    new = sorted(set(found).difference(known))
    lines = [_dated(at, f"A scan has found {site}, which is open to anybody.") for site in new]
    return replace(
        watch,
        known_open=sorted(still_open.intersection([*known, *new])),
        unaudited=sorted(still_open.intersection([*watch.unaudited, *new])),
        pending=[*watch.pending, *lines],
    )


def with_audit(watch: Watch, site: str, line: str | None, at: datetime) -> Watch:
    """Note that a new server's first crawl has been looked at, and what there is to tell of it."""
    unaudited = [each for each in watch.unaudited if each != site]
    pending = [*watch.pending, _dated(at, line)] if line else watch.pending
    return replace(watch, unaudited=unaudited, pending=pending)


def _dated(at: datetime | None, line: str) -> str:
    return f"{at:%Y-%m-%d %H:%M} UTC: {line}"


def moved_on(watch: Watch, positions: Positions, news: News, receivers: int) -> Watch:
    """Return the watch at these positions, with the way there and the news in each backlog."""
    news = News(watch.pending).joined(news)
    old = {backlog.receiver: backlog for backlog in watch.backlogs}
    backlogs = [old.get(number, Backlog(number, watch.positions)) for number in range(receivers)]
    backlogs = [backlog._replace(news=backlog.news.joined(news)) for backlog in backlogs]
    return replace(watch, positions=positions, pending=(), backlogs=backlogs)


def is_due(watch: Watch, sites: Sequence[Site], at_rest: Sequence[Site], at: datetime) -> bool:
    """`at_rest` are the sites that no crawl is writing: a digest waits for the whole of a crawl."""
    if watch.paused:
        return False
    if watch.states:
        down_now = with_states(watch, sites).sites_known_down
        if set(down_now) != set(watch.sites_known_down):
            return True  # it must be noted before it changes back, even if it cannot be sent
    if any(not _is_resting(watch, backlog.failures, at) for backlog in watch.backlogs):
        return True
    if _is_resting(watch, watch.failures, at):
        return False
    if watch.pending or (watch.owed and has_passed(_LONGEST_WAIT, watch.tried, at)):
        return True
    if watch.backlogs and len(watch.backlogs) >= len(watch.receivers) and not watch.folder:
        return False  # nobody could be told
    return bool(advance(watch.positions, watch.sites_among(at_rest))[0])


def _is_resting(watch: Watch, failures: int, at: datetime) -> bool:
    wait = min(_FIRST_WAIT * 2 ** min(failures - 1, 20), _LONGEST_WAIT)
    return bool(failures and watch.tried and watch.tried <= at < watch.tried + wait)
