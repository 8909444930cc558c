"""Start directories: which ones a site has, where they may lead, and when one is forgotten.

The operator chooses some. The URL of a crawl adds a provisional one, which lasts only while no
walk from another start reaches it: crawling one folder of a site is an event, not a setting.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from ftpcrawl.errors import UsageError
from ftpcrawl.model.bases import Base
from ftpcrawl.model.paths import Link, is_below_any, is_within_any, outermost
from ftpcrawl.model.sites.purge import Purge
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.urls import path_text

ANY_TARGET = b""


def check_inside(base: Base, starts: Iterable[bytes]) -> None:
    """Raise UsageError for a start that the server does not have, since it is outside the base."""
    for start in starts:
        if not base.to_server(start):
            raise UsageError(
                f"The start {path_text(start)} would be outside {path_text(base.on_site)}, which "
                "is all that the server has of this site. Give the site only starts inside that."
            )


def with_provisional(site: Site, paths: Sequence[bytes]) -> Site:
    new = [path for path in dict.fromkeys(paths) if path not in site.starts]
    provisional = (*site.provisional_starts, *new)
    return replace(site, starts=(*site.starts, *new), provisional_starts=provisional)


def with_chosen(site: Site, paths: Sequence[bytes]) -> Site:
    is_wider = bool(site.starts) and not all(is_within_any(path, site.starts) for path in paths)
    return replace(
        site.needing_crawl() if is_wider else site,
        starts=tuple(dict.fromkeys((*site.starts, *paths))),
        provisional_starts=tuple(p for p in site.provisional_starts if p not in paths),
    )


def with_only(site: Site, paths: Sequence[bytes]) -> Site:
    """Replace the chosen starts, and order the deletion of whatever lies outside the new ones.

    An old start inside a new one stays, provisionally, since no listing may lead to it yet.
    """
    inner = [start for start in site.starts if is_below_any(start, paths)]
    is_narrower = not all(is_within_any(start, paths) for start in site.starts)
    site = replace(with_chosen(site, paths), starts=tuple(paths), provisional_starts=())
    site = replace(with_provisional(site, inner), failed_test=None)
    if site.last_crawl:  # its error may have been about a start that is gone
        site = replace(site, last_crawl=site.last_crawl._replace(error=None))
    return site.with_purge(Purge(kept=outermost(paths))) if is_narrower else site


def without(site: Site, paths: Collection[bytes]) -> Site:
    return replace(
        site,
        starts=tuple(path for path in site.starts if path not in paths),
        provisional_starts=tuple(path for path in site.provisional_starts if path not in paths),
    )


def respelled(site: Site, spellings: Mapping[bytes, bytes]) -> Site:
    """Put the server's own bytes in the place of each folder that was typed as text."""

    def each(paths: tuple[bytes, ...]) -> tuple[bytes, ...]:
        return tuple(dict.fromkeys(spellings.get(path, path) for path in paths))

    chosen = each(tuple(path for path in site.starts if path not in site.provisional_starts))
    return replace(
        site,
        starts=each(site.starts),
        provisional_starts=tuple(p for p in each(site.provisional_starts) if p not in chosen),
        published=each(site.published),
        chosen_folders=each(site.chosen_folders),
    )


def unknown_link(found: Collection[Link], known: Collection[Link]) -> Link | None:
    """Return the first link on the way to a path that was not there when the path was listed."""
    new = (link for link in found if link not in known and (link[0], ANY_TARGET) not in known)
    return min(new, default=None)


class Reach(Enum):
    """What the stored listings above a directory say of it."""

    OUTERMOST = auto()  # it lies inside no start directory
    REACHED = auto()  # they lead to it
    ABSENT = auto()  # a complete one lacks the way to it, or has a link there
    BLOCKED = auto()  # one was denied, or has not been made


class Fate(Enum):
    KEEP = auto()
    KEEP_HIDDEN = auto()  # it can be listed although its parent does not show it
    FORGET = auto()  # it is no longer a start; its entries, if any, stay
    REMOVE = auto()  # it seems to be gone, which the removal guard has yet to believe


class Entrance(NamedTuple):
    """A directory that a crawl entered by its own path: a start, or a link that was followed."""

    reach: Reach
    is_refused: bool
    is_provisional: bool
    was_ever_listed: bool
    was_shown: bool  # by the last listing of its parent


def fate(entrance: Entrance) -> Fate:
    reach, is_refused, is_provisional, was_ever_listed, was_shown = entrance
    if reach == Reach.REACHED or (is_refused and not was_ever_listed):
        return Fate.FORGET if is_provisional else Fate.KEEP
    if not is_refused:
        return Fate.KEEP_HIDDEN if reach != Reach.OUTERMOST and not was_shown else Fate.KEEP
    # No listing shows it, so none would ever remove it.
    return Fate.REMOVE if reach != Reach.OUTERMOST and not was_shown else Fate.KEEP
