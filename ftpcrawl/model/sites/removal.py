"""The guard that decides whether stored entries may be deleted on the evidence at hand.

A disk that is not mounted, a share that is down and a mistyped folder all look like a deletion.
So one that would take much and leave next to nothing waits for a week, or for the operator.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from ftpcrawl.model.clock import is_believable
from ftpcrawl.model.paths import Link
from ftpcrawl.model.sites.purge import EVERYTHING, Purge
from ftpcrawl.model.sites.roots import ANY_TARGET
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import OFFLINE, REPLACED

WAIT = timedelta(days=7)
LARGE = 100  # entries
_LOST_FOR_EACH_LEFT = 20


class Removal(NamedTuple):
    lost: int  # entries that would be deleted
    left: int  # entries that would remain in the same folder, or below it
    is_of_start: bool = False  # all of a start directory is at stake, however small that is


def is_doubtful(removal: Removal) -> bool:
    if removal.is_of_start and removal.lost and not removal.left:
        return True
    return removal.lost >= max(LARGE, removal.left * _LOST_FOR_EACH_LEFT)


def held_since(removal: Removal, first_seen: datetime | None, at: datetime) -> datetime | None:
    """Return None if the removal may go ahead, and otherwise when its wait began."""
    since = first_seen if first_seen and is_believable(first_seen, at) else at
    return since if is_doubtful(removal) and at - since < WAIT else None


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
