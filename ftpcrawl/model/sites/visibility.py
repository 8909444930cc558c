"""What a visitor to the website may see of a site, and how publishing changes that."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ftpcrawl.model.paths import (
    ROOT,
    Link,
    is_below_any,
    is_within,
    is_within_any,
    lineage,
    overlap,
)
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import LOGIN
from ftpcrawl.model.urls import Address


class Barriers(NamedTuple):
    """The directories of a site that may hide what is below them."""

    denied: frozenset[bytes] = frozenset()
    links: frozenset[Link] = frozenset()  # that a crawl went through

    def joined(self, other: "Barriers") -> "Barriers":
        return Barriers(self.denied | other.denied, self.links | other.links)


@dataclass(frozen=True)
class Visibility:
    folders: tuple[bytes, ...]
    hidden: Mapping[bytes, tuple[bytes, ...]]  # each with the folders below it that are not
    has_excludes: bool = False

    @property
    def is_whole(self) -> bool:
        return ROOT in self.folders

    @property
    def shows_targets(self) -> bool:
        """True if nothing is private that a link's target could name."""
        return self.is_whole and not (self.hidden or self.has_excludes)

    def shows(self, path: bytes) -> bool:
        above = (self.hidden[folder] for folder in lineage(path) if folder in self.hidden)
        return is_within_any(path, self.folders) and all(is_within_any(path, f) for f in above)


def is_shown(site: Site) -> bool:
    """Return whether visitors may see anything of the site, its name included."""
    return bool(site.published) and not site.state.is_closed and not awaits_consent(site)


def awaits_consent(site: Site) -> bool:
    """Return whether a link that its server hides could lead from what is published to the rest."""
    if not (site.published and site.hides_links) or site.accepts_hidden_links:
        return False
    has_excluded_place = any(glob.startswith("/") for glob in site.enforced_excludes)
    has_private_rest = site.address.has_login and ROOT not in site.starts
    return ROOT not in site.published or has_excluded_place or has_private_rest


def accepting_hidden_links(site: Site) -> Site:
    return replace(site, accepts_hidden_links=True)


def keeping_audience(site: Site, links: Iterable[tuple[bytes, bytes | None]]) -> Site:
    """Keep a site shown at a new server that may hide its links, if it has none to fear.

    `links` are those that its old server showed, with their targets. It must have no login, so that
    a link made later can show only what anybody may read at the server.
    """
    if site.hides_links or site.address.has_login:
        return site
    if not awaits_consent(replace(site, hides_links=True)):
        return site
    for path, target in links:
        stays_inside = target and is_within_any(target, site.published)
        if is_within_any(path, site.published) and (site.enforced_excludes or not stays_inside):
            return site
    return accepting_hidden_links(site)


def visibility(site: Site, barriers: Barriers) -> Visibility:
    """Return what is published, less what the server denies and what links lead out to."""

    def below(folder: bytes, others: Collection[bytes]) -> tuple[bytes, ...]:
        return tuple(other for other in others if other != folder and is_within(other, folder))

    folders = site.published if is_shown(site) else ()
    hidden: dict[bytes, tuple[bytes, ...]] = {}
    for path, target in () if ROOT in folders else barriers.links:
        # A crawl itself refuses a new link on the way to an outermost start.
        is_meant = (path, target) in site.published_links or not is_below_any(path, site.starts)
        if not is_meant and overlap([path], folders):
            hidden[path] = ()
        elif path not in folders and is_below_any(path, folders):
            hidden.setdefault(path, below(path, folders))
    for denied in barriers.denied:
        # A start directory is listed by itself, so it has a denial of its own or none.
        starts = below(denied, site.starts)
        hidden[denied] = tuple(s for s in starts if is_within_any(s, hidden.get(denied, [ROOT])))
    return Visibility(folders, hidden, bool(site.enforced_excludes))


def is_open(site: Site) -> bool:
    """Return whether it has no login, no private folder and no exclude for a link to get round."""
    return not site.address.has_login and ROOT in site.published and not site.enforced_excludes


def shows_all_it_can_read(site: Site) -> bool:
    """Return whether no path on the server, however it is reached, is kept from visitors."""
    return is_open(site) and ROOT in site.starts


def at_first(site: Site) -> Site:
    """Publish a new site, unless it has a login or only a scan knows of it."""
    return site if site.address.has_login or site.discovered else replace(site, published=(ROOT,))


def borrowing_login(site: Site) -> Site:
    """Make a site private when it first turns out to be behind a login that is not its own."""
    if site.borrows_login or site.address.has_login:
        return site
    return replace(published(site, []), borrows_login=True)


def lends_logins(site: Site) -> bool:
    """True if visitors may fetch with the operator's logins, since it was published knowingly."""
    return bool(site.borrows_login or site.address.has_login)


def after_move(site: Site, old: Address) -> Site:
    """Make a site private if its new login may see more: it is another, or has a whole machine."""
    new = site.address
    if new.family == old.family or not (new.has_login and site.published):
        return site
    is_same_account = old.has_login and new.user == old.user
    has_machine = new.usual_path != ROOT and ROOT in map(new.base.to_server, site.starts)
    return site if is_same_account and not has_machine else published(site, [])


def with_meant_links(site: Site, folders: Collection[bytes], links: Collection[Link]) -> Site:
    """Let visitors pass those of the stored `links` that lead to these folders."""
    meant = [link for link in sorted(links) if any(is_within(f, link[0]) for f in folders)]
    return replace(site, published_links=tuple(dict.fromkeys([*site.published_links, *meant])))


def published(site: Site, folders: Sequence[bytes], links: Collection[Link] = ()) -> Site:
    """Publish these folders and no others. With none, the last choice is remembered."""
    site = with_meant_links(site, set(folders) - set(site.published), links)
    folders = (ROOT,) if ROOT in folders else tuple(dict.fromkeys(folders))
    is_whole = folders == (ROOT,)
    chosen = () if is_whole else folders or site.chosen_folders
    return replace(site, published=folders, chosen_folders=chosen, withheld=not is_whole)


def publishable_in_bulk(sites: Sequence[Site]) -> list[Site]:
    """Return those that `publish --discovered` takes in. A moved site's twin is not among them."""
    twins = {site.found_at.rpartition("@")[2] for site in sites if site.found_at}
    found = (site for site in sites if site.discovered and site.address.name not in twins)
    return [site for site in found if not site.withheld and site.state.name != LOGIN]
