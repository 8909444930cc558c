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
from ftpcrawl.model.sites import bookkeeping, editing, visibility
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import DOWN, LOGIN, Contact
from ftpcrawl.model.urls import Address, parse_site_name

Rule = Callable[[Site], Site]
_BY_NUMBER: Document = {"locale": "en", "numericOrdering": True}  # 10.1.0.9 before 10.1.0.10
_PRESENT: Document = {"removed": {"$ne": True}}


def get(catalog: Catalog, site_id: str) -> Site | None:
    return _one(catalog, {"_id": site_id, **_PRESENT})


def at_address(catalog: Catalog, address: Address) -> Site | None:
    return _one(catalog, {"address": address.name})


def find(catalog: Catalog, text: str) -> Site:
    """Return the site that a person has named, by its id or by a URL, or raise UsageError."""
    if site := get(catalog, text):
        return site
    site_id, address, _, is_url = parse_site_name(text)
    site = get(catalog, site_id)
    if (is_url or not site) and site_id == address.name:  # `host~2` can only be an id
        site = _at_url(catalog, address) or site
    if site:
        return site
    # Not taken in its place: the command may be one that removes it.
    if on_host := catalog.sites.distinct("_id", {"host": address.host, **_PRESENT}):
        raise UsageError(f"{site_id} is not registered, but that host has {', '.join(on_host)}.")
    raise UsageError(f"{site_id} is not registered; `ftpcrawl sites list` shows those that are.")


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


def _at_url(catalog: Catalog, address: Address) -> Site | None:
    """A URL with no user may have been crawled anonymously, or with a login from .netrc."""
    plain = at_address(catalog, address)
    own = at_address(catalog, with_login(address, read_netrc()))
    if plain and own and plain.id != own.id:
        raise UsageError(
            f"With .netrc, that URL may mean {plain.id} or {own.id}; put anonymous@ or "
            f"{own.address.user}@ before its host."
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
