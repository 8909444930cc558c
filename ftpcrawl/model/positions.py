"""How far a reader has come in the history. Clocks cannot say, since crawls overlap the reading.

Each change has the revision of its site that published it, and those only rise.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from ftpcrawl.model.sites.site import Site


class Position(NamedTuple):
    added: datetime  # the site's, since one that is removed and added again begins anew
    revision: int


Positions = Mapping[str, Position]  # by site


def advance(old: Positions, sites: Iterable[Site]) -> tuple[dict[str, tuple[int, int]], Positions]:
    """Return the revisions that each site has published since, and the position after them."""
    spans, new = {}, dict(old)
    for site in sites:
        known = old.get(site.id)
        start = known.revision if known and known.added == site.added else 0
        if site.revision > start:
            spans[site.id] = start, site.revision
            new[site.id] = Position(site.added, site.revision)
    return spans, new
