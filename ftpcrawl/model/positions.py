"""How far a reader has come in the history. Clocks cannot say, since crawls overlap the reading.

Each change has the revision of its site that published it, and those only rise.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from ftpcrawl.model.sites.site import Site

# How much longer than the history is kept a change waits for a reader that stays away.
LONGEST_EXTRA_WAIT = timedelta(days=365)


class Position(NamedTuple):
    added: datetime  # the site's, since one that is removed and added again begins anew
    revision: int


Positions = Mapping[str, Position]  # by site


def reached(positions: Positions, site: Site) -> int:
    """Return the revision up to which a reader has had the site's changes."""
    known = positions.get(site.id)
    return known.revision if known and known.added == site.added else 0


def missed_note(sites: Iterable[str]) -> str:
    return f"It has missed changes of {', '.join(sites)}, which expired before it came for them."


def advance(old: Positions, sites: Iterable[Site]) -> tuple[dict[str, tuple[int, int]], Positions]:
    """Return the revisions that each site has published since, and the position after them."""
    ahead = (site for site in sites if site.revision > reached(old, site))
    new = {**old, **{site.id: Position(site.added, site.revision) for site in ahead}}
    return spans_between(old, new), new


def spans_between(old: Positions, new: Positions) -> dict[str, tuple[int, int]]:
    """Return the revisions of each site that lie between two positions of one reader."""
    spans = {}
    for site, (added, revision) in new.items():
        start = old[site].revision if site in old and old[site].added == added else 0
        if revision > start:
            spans[site] = start, revision
    return spans
