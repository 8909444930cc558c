"""A watch, and the rules for when it has something to deliver."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from ftpcrawl.model.clock import has_passed
from ftpcrawl.model.positions import Positions, advance
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import NEW

_FIRST_WAIT, _LONGEST_WAIT = timedelta(seconds=15), timedelta(hours=1)
_MOST_PENDING = 1_000  # lines; past that the oldest go


@dataclass(frozen=True)
class Watch:
    name: str
    query: str = ""
    site: str | None = None
    only: Sequence[str] = ()
    states: bool = False  # it is about sites going down and coming back, and not about entries
    encrypted_url: bytes | None = field(default=None, repr=False)  # that it notifies
    scheme: str | None = None  # of that URL, which is all that is ever shown of it
    folder: str | None = None  # to fetch into, in place of notifying
    paused: bool = False  # by a restore; it keeps its place, and delivers nothing

    positions: Positions = field(default_factory=dict)  # up to which it has delivered
    sites_known_down: Sequence[str] = ()
    pending: Sequence[str] = ()  # lines about states, not yet delivered
    owed: Sequence[tuple[str, bytes, str]] = ()  # files that failed: site, path and type
    links: Sequence[tuple[str, bytes, str]] = ()  # that it has fetched, in the same form
    delivered: datetime | None = None
    failures: int = 0
    error: str | None = None
    tried: datetime | None = None

    @property
    def all_failures(self) -> int:
        """The deliveries that have failed in a row, plus the files that are still owed."""
        return self.failures + len(self.owed)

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
            lines.append(f"{state.since:%Y-%m-%d %H:%M} UTC: {site.id} {news}.")
    pending = [*watch.pending, *lines][-_MOST_PENDING:]
    return replace(watch, sites_known_down=down, pending=pending)


def is_due(watch: Watch, sites: Sequence[Site], at_rest: Sequence[Site], at: datetime) -> bool:
    """`at_rest` are the sites that no crawl is writing: a digest waits for the whole of a crawl."""
    if watch.paused:
        return False
    if watch.states:
        down_now = with_states(watch, sites).sites_known_down
        if set(down_now) != set(watch.sites_known_down):
            return True  # it must be noted before it changes back, even if it cannot be sent
    wait = min(_FIRST_WAIT * 2 ** min(watch.failures - 1, 20), _LONGEST_WAIT)
    if watch.failures and watch.tried and watch.tried <= at < watch.tried + wait:
        return False
    if watch.states:
        return bool(watch.pending)
    if watch.owed and has_passed(_LONGEST_WAIT, watch.tried, at):
        return True
    return bool(advance(watch.positions, watch.sites_among(at_rest))[0])
