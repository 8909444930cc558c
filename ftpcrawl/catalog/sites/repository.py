"""Read sites, and change one by a rule: a function from the site as it is to the site to be.

A change is written only if nobody has changed the site since it was read, and is otherwise worked
out again. So a rule must have no side effects, and never acts on a stale record.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

from pymongo.errors import DuplicateKeyError

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.sites.documents import document_of, site_of
from ftpcrawl.config.logins import read_netrc, with_login
from ftpcrawl.errors import UsageError
from ftpcrawl.model.clock import now
from ftpcrawl.model.paths import ROOT
from ftpcrawl.model.sites import bookkeeping, editing, naming, visibility
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import DOWN, LOGIN, Contact
from ftpcrawl.model.urls import Address, Location, is_url, parse_url, without_password

Rule = Callable[[Site], Site]
Place = tuple[Site, bytes]  # a site, and one of its own paths
_BY_NUMBER: Document = {"locale": "en", "numericOrdering": True}  # 10.1.0.9 before 10.1.0.10
_PRESENT: Document = {"removed": {"$ne": True}}


def get(catalog: Catalog, site_id: str) -> Site | None:
    return _one(catalog, {"_id": site_id, **_PRESENT})


def at_address(catalog: Catalog, address: Address) -> Site | None:
    return _one(catalog, {"address": address.name})


def at_location(catalog: Catalog, location: Location) -> Place | None:
    """Return the site that has this path of a server, and the site's own path for it."""
    found = catalog.sites.find({"address": {"$in": naming.possible_names(location)}})
    sites = {site.id: site for site in map(site_of, found)}
    held = naming.holder({site.id: site.address for site in sites.values()}, location)
    return (sites[held[0]], held[1]) if held else None


def on_its_site(catalog: Catalog, location: Location) -> Location:
    """Return a server's path as that of its site, with the site's base, if there is such a site."""
    if not (place := at_location(catalog, location)):
        return location
    site, path = place
    return Location(replace(location.address, base=site.address.base), path)


def servers_with_bases(catalog: Catalog) -> set[str]:
    return {site.address.server for site in _many(catalog, {"base": {"$exists": True}, **_PRESENT})}


def by_id(catalog: Catalog, text: str) -> Place | None:
    """Return the site with whose id the text begins, and the path that follows."""
    if site := get(catalog, text):
        return site, ROOT
    for site_id, path in naming.possible_ids(text).items():
        if site := get(catalog, site_id):
            return site, path
    return None


def find(catalog: Catalog, text: str) -> Site:
    return locate(catalog, text)[0]


def locate(catalog: Catalog, text: str) -> Place:
    """Return the site and its path that a person has named, or raise UsageError.

    A bare name is first of all an id, and a URL first of all what is at that address now.
    """
    named = by_id(catalog, text)
    if named and not is_url(text.strip()):
        return named
    try:
        location = parse_url(text)
    except UsageError:
        if named:
            return named
        if "/" in text:
            raise
        raise _not_registered(without_password(text)) from None
    if place := _at_url(catalog, location) or named:
        return place
    # Not taken in its place: the command may be one that removes it.
    server, host = location.address.server, location.address.host
    if on_host := catalog.sites.distinct("_id", {"host": host, **_PRESENT}):
        raise UsageError(f"{server} is not registered, but that host has {', '.join(on_host)}.")
    raise _not_registered(server)


def all_sites(catalog: Catalog) -> list[Site]:
    """Return them in the order of their ids, and without their samples of names."""
    return _many(catalog, _PRESENT)


def down_sites(catalog: Catalog) -> list[Site]:
    return _many(catalog, {"state": {"$in": DOWN}, **_PRESENT})


def being_purged(catalog: Catalog, among: Collection[str] | None = None) -> list[Site]:
    """Return those that have a purge to do, the removed ones included."""
    which = {} if among is None else {"_id": {"$in": list(among)}}
    return _many(catalog, {"purge": {"$exists": True}, **which})


def change(catalog: Catalog, site_id: str, rule: Rule) -> Site | None:
    """Return the site after the rule, or None if there is none. The rule sees removed ones too."""
    while stored := catalog.sites.find_one({"_id": site_id}):
        old = site_of(stored)
        before, after = document_of(old), document_of(new := rule(old))
        if before == after:
            return new
        update = {
            "$set": {name: value for name, value in after.items() if before.get(name) != value},
            "$unset": dict.fromkeys(before.keys() - after.keys(), True),
            "$inc": {"version": 1},
        }
        try:
            as_read = {"_id": site_id, "version": stored.get("version")}
            if catalog.sites.update_one(as_read, update).matched_count:
                return new
        except DuplicateKeyError:
            raise UsageError(f"Another site is at {new.address.name}.") from None
    return None


def register(catalog: Catalog, address: Address, rule: Rule, *, discovered: bool = False) -> Site:
    """Apply the rule to the site at that address, which is made if there is none."""

    def named(site: Site) -> Site:
        if site.removed:
            return site
        site = editing.named_as(site, address)
        return rule(site if discovered else editing.claimed(site))

    if address.user:  # a scan's note that this server wants a login has been answered
        note = {"discovered": True, "state": LOGIN, "generation": 0}
        catalog.sites.delete_one({"address": Address(address.host, address.port).name, **note})
    new = Site("", replace(address, password=None), now(), discovered=discovered)
    while True:
        if known := at_address(catalog, address):
            site = change(catalog, known.id, named)
        else:
            site = _create(catalog, rule(visibility.at_first(new)))
        if site and not site.removed:
            return site


def record_contact(
    catalog: Catalog, site: Site, contact: Contact, *, saw_tls: bool = False
) -> None:
    """Record what came of contacting `site`, unless it has been moved since it was read."""

    def rule(stored: Site) -> Site:
        return bookkeeping.contacted(stored, site, contact, now(), saw_tls=saw_tls)

    change(catalog, site.id, rule)


def delete_if_removed(catalog: Catalog, site_id: str) -> None:
    catalog.sites.delete_one({"_id": site_id, "removed": True})


def _not_registered(name: str) -> UsageError:
    return UsageError(f"{name} is not registered; `ftpcrawl sites list` shows those that are.")


def _at_url(catalog: Catalog, location: Location) -> Place | None:
    """A URL with no user may have been crawled anonymously, or with a login from .netrc."""
    address = with_login(location.address, read_netrc())
    plain, own = (
        at_location(catalog, location),
        at_location(catalog, Location(address, location.path)),
    )
    if plain and own and plain[0].id != own[0].id:
        raise UsageError(
            f"With .netrc, that URL may mean {plain[0].id} or {own[0].id}; put anonymous@ or "
            f"{address.user}@ before its host."
        )
    return plain or own


def _create(catalog: Catalog, new: Site) -> Site | None:
    """Return None if another process was first."""
    new = bookkeeping.with_free_id(new, lambda site_id: bool(get(catalog, site_id)))
    try:
        catalog.sites.insert_one(document_of(new))
    except DuplicateKeyError:
        site = change(catalog, new.id, lambda old: bookkeeping.succeeded(old, new))
        return site if site and site.added == new.added else None
    return new


def _one(catalog: Catalog, query: Document) -> Site | None:
    document = catalog.sites.find_one(query)
    return site_of(document) if document else None


def _many(catalog: Catalog, query: Document) -> list[Site]:
    found = catalog.sites.find(query, {"charset_sample": False}, collation=_BY_NUMBER)
    return list(map(site_of, found.sort("_id")))
