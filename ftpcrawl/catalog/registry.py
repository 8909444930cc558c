"""The `sites` collection: which sites there are, and what is known of each."""

from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote_to_bytes

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.config.logins import Login, read_netrc, with_login
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.clock import now
from ftpcrawl.model.paths import quote_path
from ftpcrawl.model.urls import PLAIN, Address, parse_url

ONLINE, OFFLINE, NEW, WANTS_LOGIN = "online", "offline", "new", "login"
_BY_NUMBER: Document = {"locale": "en", "numericOrdering": True}  # 10.1.0.9 before 10.1.0.10


def register(
    catalog: Catalog, site: Address, starts: list[bytes], fields: Document, **if_new: object
) -> None:
    """Add a site, or add to it. `starts` and `settings.exclude` join those that it has."""
    fields = dict(fields)
    added = {"starts": list(map(quote_path, starts))}
    if globs := fields.pop("settings.exclude", None):
        added["settings.exclude"] = globs
    if site.scheme != PLAIN:  # naming the site by a plain URL later does not undo it
        fields["scheme"] = site.scheme
    new = {"host": site.host, "port": site.port, "user": site.user, "scheme": PLAIN}
    new |= {"description": "", "state": NEW, "added": now(), "revision": 0, "generation": 0}
    # What needs a login, or was found by a scan, is private until the operator publishes it.
    new["published"] = [] if site.user or fields.get("discovered") else ["/"]
    new |= if_new
    update = {
        "$setOnInsert": {name: value for name, value in new.items() if name not in fields},
        "$set": fields,
        "$addToSet": {name: {"$each": values} for name, values in added.items()},
    }
    catalog.sites.update_one({"_id": site.id}, update, upsert=True)
    if site.user:  # a scan's note that this server wants a login has been answered
        note = {"discovered": True, "state": WANTS_LOGIN, "generation": 0}
        catalog.sites.delete_one({"_id": Address(site.host, site.port).id, **note})


def doubt_starts(catalog: Catalog, site: str, starts: list[bytes]) -> None:
    """They may be mistyped or gone, and so are forgotten if they are refused and not stored."""
    if starts:
        doubted = {"doubted": {"$each": list(map(quote_path, starts))}}
        catalog.sites.update_one({"_id": site}, {"$addToSet": doubted})


def add_exclusions(catalog: Catalog, site: str, globs: list[str]) -> None:
    catalog.sites.update_one({"_id": site}, {"$addToSet": {"settings.exclude": {"$each": globs}}})


def find(catalog: Catalog, name: str) -> Document:
    """By id, or by any URL of the site."""
    site = parse_url(name).site
    for candidate in (name, site.id):
        if record := catalog.sites.find_one({"_id": candidate}):
            return record
    # Not taken in its place: the command may be one that removes it.
    if on_host := catalog.sites.distinct("_id", {"host": site.host}):
        raise UsageError(f"{site.id} is not registered, but that host has {', '.join(on_host)}.")
    raise UsageError(f"{site.id} is not registered; `ftpcrawl sites list` shows those that are.")


def get(catalog: Catalog, site: str) -> Document | None:
    return catalog.sites.find_one({"_id": site})


def is_registered(catalog: Catalog, site: str) -> bool:
    return bool(catalog.sites.find_one({"_id": site}, {"_id": True}))


def with_password(catalog: Catalog, site: Address, record: Document) -> Address:
    """Complete a login from .netrc, or else from the stored password."""
    if site.user:
        site = with_login(site, read_netrc())
    if site.user and site.password is None and "password" in record:
        from ftpcrawl.catalog.sites.passwords import decrypt

        return replace(site, password=decrypt(catalog.options, record["password"]))
    return site


def login_of(catalog: Catalog, record: Document) -> Login:
    site = with_password(catalog, site_of(record), record)
    return Login(site, options_of(catalog, record), record.get("offered_tls", False))


def options_of(catalog: Catalog, record: Document) -> Options:
    return catalog.options.overridden(record.get("settings", {}))


def password_field(catalog: Catalog, site: Address) -> Document:
    """One that .netrc holds stays there alone."""
    from_netrc = with_login(replace(site, password=None), read_netrc()).password
    if not site.user or site.password in (None, from_netrc):
        return {}
    from ftpcrawl.catalog.sites.passwords import encrypt

    return {"password": encrypt(catalog.options, site.password or "")}


def state_fields(*, is_online: bool) -> Document:
    if is_online:
        return {"state": ONLINE, "last_seen": now(), "closed": False}
    return {"state": OFFLINE}


def mark_closed(catalog: Catalog, site: str) -> None:
    """Its owner now wants a login, so visitors see none of it until one works again."""
    catalog.sites.update_one({"_id": site}, {"$set": {"closed": True}})


def record_check(catalog: Catalog, site: Document, *, is_online: bool, is_refused: bool) -> None:
    fields = state_fields(is_online=is_online) | {"checked": now(), "refused_login": is_refused}
    if is_online and site["state"] != ONLINE:  # it is back, which ends the back-off
        fields["failures"] = min(site.get("failures", 0), 1)
    catalog.sites.update_one({"_id": site["_id"]}, {"$set": fields})


def forget_wanted_login(catalog: Catalog, site: str) -> None:
    """Or nothing would try the site again."""
    catalog.sites.update_one({"_id": site, "state": WANTS_LOGIN}, {"$set": {"state": NEW}})


def note_tls(catalog: Catalog, site: str) -> None:
    """From now on, its password is not sent in the clear."""
    catalog.sites.update_one({"_id": site}, {"$set": {"offered_tls": True}})


def claim_check(catalog: Catalog, site: Document) -> bool:
    """False if another manager has begun to check it."""
    as_read = {"_id": site["_id"], "checked": site.get("checked")}
    return bool(catalog.sites.update_one(as_read, {"$set": {"checked": now()}}).matched_count)


def mark_offline(catalog: Catalog, sites: list[str]) -> None:
    catalog.sites.update_many({"_id": {"$in": sites}}, {"$set": state_fields(is_online=False)})


def site_of(record: Document) -> Address:
    return Address(record["host"], record["port"], record["user"], record["scheme"])


def starts_of(record: Document) -> list[bytes]:
    return list(map(unquote_to_bytes, record["starts"]))


def published_of(record: Document) -> list[bytes]:
    return list(map(unquote_to_bytes, record["published"]))


def all_sites(catalog: Catalog) -> Iterator[Document]:
    return catalog.sites.find({}, {"charset_sample": False}, collation=_BY_NUMBER).sort("_id")


def url_of(catalog: Catalog, site: str) -> str:
    record = get(catalog, site)
    return site_of(record).url if record else f"ftp://{site}"
