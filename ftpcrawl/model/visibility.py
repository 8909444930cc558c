"""What a visitor to the website may see of a site, and how publishing changes that."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ftpcrawl.model.paths import ROOT, is_below_any, is_within, is_within_any, lineage
from ftpcrawl.model.site import Site
from ftpcrawl.model.state import LOGIN


class Barriers(NamedTuple):
    """The directories of a site that may hide what is below them."""

    denied: frozenset[bytes] = frozenset()
    links: frozenset[bytes] = frozenset()  # that a crawl went through

    def joined(self, other: "Barriers") -> "Barriers":
        return Barriers(self.denied | other.denied, self.links | other.links)


@dataclass(frozen=True)
class Visibility:
    folders: tuple[bytes, ...]
    hidden: Mapping[bytes, tuple[bytes, ...]]  # each with the folders below it that are not

    @property
    def is_whole(self) -> bool:
        return ROOT in self.folders

    def shows(self, path: bytes) -> bool:
        above = (self.hidden[folder] for folder in lineage(path) if folder in self.hidden)
        return is_within_any(path, self.folders) and all(is_within_any(path, f) for f in above)


def is_shown(site: Site) -> bool:
    """Return whether visitors may see anything of the site, its name included."""
    return bool(site.published) and not site.state.is_closed


def visibility(site: Site, barriers: Barriers) -> Visibility:
    """Return what is published, less what the server denies and what links lead out to."""

    def below(folder: bytes, others: Collection[bytes]) -> tuple[bytes, ...]:
        return tuple(other for other in others if other != folder and is_within(other, folder))

    folders = site.published if is_shown(site) else ()
    hidden = {}
    if ROOT not in folders:
        inside = (link for link in barriers.links if link not in folders)
        hidden = {link: below(link, folders) for link in inside if is_below_any(link, folders)}
    for denied in barriers.denied:
        # A start directory is listed by itself, so it has a denial of its own or none.
        starts = below(denied, site.starts)
        hidden[denied] = tuple(s for s in starts if is_within_any(s, hidden.get(denied, [ROOT])))
    return Visibility(folders, hidden)


def is_open(site: Site) -> bool:
    """Return whether it needs no login and is published whole, so no link can reveal a secret."""
    return not site.address.user and ROOT in site.published


def shows_all_it_can_read(site: Site) -> bool:
    """Return whether no path on the server, however it is reached, is kept from visitors."""
    return is_open(site) and ROOT in site.starts and not site.enforced_excludes


def at_first(site: Site) -> Site:
    """Publish a new site, unless it has a login or only a scan knows of it."""
    return site if site.address.user or site.discovered else replace(site, published=(ROOT,))


def published(site: Site, folders: Sequence[bytes]) -> Site:
    """Publish these folders and no others. With none, the last choice is remembered."""
    folders = (ROOT,) if ROOT in folders else tuple(dict.fromkeys(folders))
    is_whole = folders == (ROOT,)
    chosen = () if is_whole else folders or site.chosen_folders
    return replace(site, published=folders, chosen_folders=chosen, withheld=not is_whole)


def may_publish_in_bulk(site: Site) -> bool:
    """Return whether `publish --discovered` takes in this site."""
    return site.discovered and not site.withheld and site.state.name != LOGIN
