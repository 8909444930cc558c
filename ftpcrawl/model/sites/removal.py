"""The guard that decides whether stored entries may be deleted on the evidence at hand.

A disk that is not mounted, a share that is down and a mistyped folder all look like a deletion.
So one that would take much and leave next to nothing waits for a week, or for the operator.
So do small ones that add up to that, and any that rests on a listing which is in doubt.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from ftpcrawl.model.clock import is_believable
from ftpcrawl.model.listings import EMPTY, MAYBE_UNREADABLE, UNENDED, Doubt
from ftpcrawl.model.paths import Link
from ftpcrawl.model.sites.purge import EVERYTHING, Purge
from ftpcrawl.model.sites.roots import ANY_TARGET
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import OFFLINE, REPLACED

WAIT = timedelta(days=7)
LARGE = 100  # entries
_LOST_FOR_EACH_LEFT = 20

_WAYS_OUT = "its entries stay for 7 days, or until `ftpcrawl sites confirm`"
POSTPONED = "what it no longer shows is judged when the crawl ends"
HELD = f"it suddenly looks empty; {_WAYS_OUT}"
DOUBTED: dict[Doubt, str] = {
    EMPTY: f"it looks empty, but may be unreadable; unless its time changes, {_WAYS_OUT}",
    MAYBE_UNREADABLE: f"it looks empty, as unreadable folders do on this server; {_WAYS_OUT}",
    UNENDED: f"its listing may have been cut; unless the next crawl agrees, {_WAYS_OUT}",
}


class Removal(NamedTuple):
    lost: int  # entries that would be deleted
    left: int  # entries that would remain in the same folder, or below it
    is_of_start: bool = False  # all of a start directory is at stake, however small that is


def is_slight(removal: Removal) -> bool:
    """True if so much is left that the removal is believed whatever else the crawl finds."""
    return removal.lost <= removal.left


def is_emptied(removal: Removal) -> bool:
    """True if next to nothing is left. The losses of such folders are added up over a crawl."""
    return removal.lost >= max(1, removal.left * _LOST_FOR_EACH_LEFT)


def is_doubtful(removal: Removal) -> bool:
    if removal.is_of_start and removal.lost and not removal.left:
        return True
    return removal.lost >= LARGE and is_emptied(removal)


def is_made_up_for(lost: int, shrinkage: int | None) -> bool:
    """True if the site has gained most of it elsewhere, as when files are moved or roll over.

    `shrinkage` is how many entries fewer the whole site would have than before the crawl.
    """
    return shrinkage is not None and 2 * shrinkage < lost


def adds_up(emptied: int, shrinkage: int | None) -> bool:
    """True if the losses of the emptied folders, each too small to be in doubt, are so together."""
    return emptied >= LARGE and not is_made_up_for(emptied, shrinkage)


def has_second_sign(doubt: Doubt, *, was_modified: bool, is_repeated: bool) -> bool:
    """True if something else bears out a listing that is in doubt.

    Deleting from a folder changes its time, and shutting it does not. An unreadable folder looks
    the same at each crawl, but a broken transfer seldom breaks in the same place.
    """
    if doubt == UNENDED:
        return is_repeated
    return doubt == EMPTY and was_modified


def waiting_since(first_seen: datetime | None, at: datetime) -> datetime | None:
    """Return when the wait for a removal began, or None if it is over."""
    since = first_seen if first_seen and is_believable(first_seen, at) else at
    return since if at - since < WAIT else None


def held_since(removal: Removal, first_seen: datetime | None, at: datetime) -> datetime | None:
    """Return None if the removal may go ahead, and otherwise when its wait began."""
    return waiting_since(first_seen, at) if is_doubtful(removal) else None


def is_placeholder(name: bytes) -> bool:
    """Return whether an empty mount point may have an entry of this name."""
    return name.startswith(b".") or name == b"lost+found"


def with_purge_of(
    site: Site, globs: Sequence[str], charset: str, links: Collection[Link] = ()
) -> Site:
    """Order the deletion of what these globs match, unless an earlier order has covered it."""
    enforced = (*globs, charset) if globs else ()
    done = site.enforced_excludes[:-1] if site.enforced_excludes[-1:] == (charset,) else ()
    new = tuple(glob for glob in globs if glob not in done)
    site = replace(site, enforced_excludes=enforced)
    known = tuple(sorted(link for link in links if link[1] != ANY_TARGET))
    return site.with_purge(Purge(new, charset, links=known)) if new else site


def removed(site: Site) -> Site:
    return replace(site.with_purge(EVERYTHING), removed=True, published=(), password=None)


def has_expired(site: Site, kept_for: timedelta, at: datetime) -> bool:
    """Return whether only a scan knew of the site, and it has long been gone."""
    is_gone = site.discovered and site.state.name in (OFFLINE, REPLACED)
    return is_gone and at - (site.state.last_seen or site.added) > kept_for
