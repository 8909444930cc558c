"""Start directories, which are stored although no parent's listing may have shown them."""

import posixpath
from collections.abc import Collection, Iterator

from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries import lookup, removal
from ftpcrawl.catalog.entries.categories import Categories
from ftpcrawl.catalog.entries.commit import EMPTY_FOR
from ftpcrawl.catalog.entries.documents import Describer, entry_id
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.listing.directory import DENIED, PENDING
from ftpcrawl.listing.entries import DIR, Entry
from ftpcrawl.model.clock import now
from ftpcrawl.model.paths import is_below_any, quote_path

_DENIED_ABOVE = {"status": DENIED, "reason": "a directory above it was denied"}


def settle_refused(catalog: Catalog, claim: WriteSession, refused: list[bytes]) -> None:
    """Forget those that were mistyped, and those that have gone from inside another."""
    for start in refused:
        itself, text = {"_id": entry_id(claim.site, start)}, quote_path(start)
        stored, site = catalog.directories.find_one(itself) or {}, {"_id": claim.site}
        is_gone = start in claim.cut_off
        if "files" in stored and stored["mtime"] is None and is_below_any(start, claim.starts):
            since = stored.get("empty_since", now())  # no listing shows it, so none can remove it
            catalog.directories.update_one(itself, {"$set": {"empty_since": since}})
            is_gone |= now() - since >= EMPTY_FOR
        if is_gone:
            removal.reopen_parents(catalog, claim, [(start, 0, 0)])
            removal.remove_gone(catalog, claim, start, recorded=True, refused=refused)
            claim.has_changed = True
        if is_gone or "files" not in stored:  # or else it has been listed
            which = site if is_gone else site | {"doubted": text}
            catalog.sites.update_one(which, {"$pull": {"starts": text, "doubted": text}})


def replace_starts(
    catalog: Catalog,
    claim: WriteSession,
    starts: list[bytes],
    charset: str | None,
    categories: Categories,
) -> None:
    """Leave nothing that a crawl from these cannot update."""
    site, denied = claim.site, lookup.denied(catalog, claim.site)
    # The denial that hides one from visitors may be about to go.
    hidden = [entry_id(site, start) for start in starts if is_below_any(start, denied)]
    catalog.directories.update_many({"_id": {"$in": hidden}}, {"$set": _DENIED_ABOVE})
    removal.remove_subtree(catalog, claim, b"/", recorded=False, sparing=starts)
    dropped = [old for old in claim.starts if old not in starts and is_below_any(old, starts)]
    claim.starts = starts
    for old in dropped:
        if not catalog.directories.find_one({"_id": entry_id(site, old)}):
            continue
        # If it is gone from the server, a listing of one of these will remove it.
        above = list(_ancestors(old, starts))
        for path in above:
            parent, name = posixpath.split(path)
            entry = Entry(name, DIR, None, None, None)
            fields = Describer(site, parent, charset, categories).fields(entry)
            fields |= {"_id": entry_id(site, path), "depth": claim.depth(path), "status": PENDING}
            bulk.insert(catalog.directories, [fields | {"tracked": False, "first_seen": now()}])
        removal.reopen_parents(catalog, claim, [(path, 0, 0) for path in [old, *above]])
    catalog.sites.update_one(
        {"_id": site}, {"$set": {"starts": list(map(quote_path, starts)), "doubted": []}}
    )


def _ancestors(path: bytes, starts: Collection[bytes]) -> Iterator[bytes]:
    while is_below_any(path, starts):
        yield (path := posixpath.dirname(path))
