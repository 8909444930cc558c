"""The stored side of the directories that a crawl enters by their own paths: starts and links.

Such a directory's document is `unlisted` while no listing of its parent shows it, and `hidden` if
it could be listed all the same. Its `links` are those that were on the way to it.
"""

import itertools
from collections.abc import Collection, Iterable

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import totals
from ftpcrawl.catalog.entries.documents import NEW_LINK, entry_id, is_held, raw_path, subtree
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.catalog.writing import removal, withholding
from ftpcrawl.model.clock import now
from ftpcrawl.model.listings import COMPLETE, DENIED, PARTIAL
from ftpcrawl.model.paths import Link, is_below_any, is_within, lineage, outermost
from ftpcrawl.model.sites import roots, visibility
from ftpcrawl.model.sites.removal import WAIT, Removal, held_since
from ftpcrawl.model.sites.roots import ANY_TARGET, Entrance, Fate, Reach
from ftpcrawl.model.sites.site import Site

_DENIED_ABOVE = {"status": DENIED, "reason": "a directory above it was denied"}
_EMPTIED = {"status": PARTIAL, "empty_since": {"$exists": True}}


def known_links(catalog: Catalog, site: Site, path: bytes) -> set[Link]:
    """Return the links that may lie on the way to a directory, going by what crawls have met."""
    stored = _along(catalog, site.id, path)
    known = {(link, target) for d in stored.values() for link, target in d.get("links", ())}
    # Nothing is known of the way to a directory that is new, or that was entered without a look.
    untraced = outermost(site.starts) if visibility.is_open(site) else ()
    for each in lineage(path):
        directory = stored.get(each, {"unlisted": each == path})
        if "links" not in directory and (directory.get("unlisted") or each in untraced):
            known |= {(step, ANY_TARGET) for step in lineage(each)}
    return known


def hide_until_listed(catalog: Catalog, site: str, new_starts: Iterable[bytes]) -> None:
    """Pass a denial on to each new start below it, since a start is shown on its own account."""
    for start in new_starts:
        if any(each["status"] == DENIED for each in _along(catalog, site, start).values()):
            itself = {"_id": entry_id(site, start), "status": {"$ne": DENIED}}
            catalog.directories.update_one(itself, {"$set": _DENIED_ABOVE})


def settle(
    catalog: Catalog, session: WriteSession, site: Site, walked: Collection[bytes], depth: int
) -> set[bytes]:
    """Act on what a crawl has shown of its entrances. Return the starts to forget."""
    paths = sorted({*walked, *session.refused}, reverse=True)
    gone = {
        p for p in session.refused if _judged(catalog, session, site, p, depth)[2] == Fate.REMOVE
    }
    tops = (path for path in gone if gone.isdisjoint(lineage(path)[:-1]))
    # Many that are small count as one.
    at_stake = sum(totals.entries_in(catalog, subtree(site.id, path)) for path in tops)
    forgotten = set()
    for path in paths:
        own, reach, fate = _judged(catalog, session, site, path, depth)
        itself = {"_id": entry_id(site.id, path)}
        if fate == Fate.KEEP_HIDDEN and reach == Reach.ABSENT and not own.get("hidden"):
            catalog.directories.update_one(itself, {"$set": {"hidden": True}})
        if fate == Fate.REMOVE:
            # Only a listing that has dropped it is a second witness that it is gone.
            is_unconfirmed = bool(own.get("hidden")) or reach != Reach.ABSENT
            lost = Removal(at_stake, 0, is_unconfirmed)
            if since := held_since(lost, own.get("empty_since"), now()):
                catalog.directories.update_one(itself, {"$set": {"empty_since": since}})
                continue
            session.starts = [start for start in session.starts if start != path]
            session.has_changed = True
            withholding.put_back_below(catalog, session, path)
            removal.reopen_parents(catalog, session, [path])
            removal.remove_subtree(catalog, session, path, recorded=True)
        if fate in (Fate.FORGET, Fate.REMOVE):
            forgotten.add(path)
    return forgotten


def _judged(
    catalog: Catalog, session: WriteSession, site: Site, path: bytes, depth: int
) -> tuple[Document, Reach, Fate]:
    """Return an entrance's document, what the listings above say of it, and what becomes of it."""
    stored = _along(catalog, site.id, path)
    own, reach = stored.get(path, {}), _reach(path, stored, session.starts, depth)
    is_shown = bool(own) and not own.get("unlisted")
    is_provisional = path in site.provisional_starts
    entrance = Entrance(reach, path in session.refused, is_provisional, "files" in own, is_shown)
    return own, reach, roots.fate(entrance)


def confirm(catalog: Catalog, site: Site, path: bytes) -> int:
    """Let the next crawl believe what was held at or below `path`, and return how much that is."""
    held = {**subtree(site.id, path), "empty_since": {"$exists": True}}
    emptied = catalog.directories.update_many(held, {"$set": {"empty_since": now() - WAIT}})
    tops = [entry_id(site.id, top) for top in outermost(site.starts) if is_within(top, path)]
    relinked = catalog.directories.update_many(
        {"_id": {"$in": tops}, "status": DENIED, "reason": {"$regex": f"^{NEW_LINK}"}},
        {"$set": {"unlisted": True}, "$unset": {"links": True}},
    )
    return emptied.matched_count + relinked.matched_count


def sites_with_held(catalog: Catalog, sites: Collection[Site]) -> set[str]:
    """What is held is a partial listing, or else a start."""
    held = catalog.directories.distinct(
        "site", {"site": {"$in": [s.id for s in sites]}, **_EMPTIED}
    )
    return {*held, *(directory["site"] for directory in _held_starts(catalog, sites))}


def held_folders(catalog: Catalog, site: Site) -> Iterable[Document]:
    emptied = catalog.directories.find({"site": site.id, **_EMPTIED}, ["path", "empty_since"])
    return itertools.chain(emptied, _held_starts(catalog, [site]))


def _held_starts(catalog: Catalog, sites: Collection[Site]) -> Iterable[Document]:
    ids = [entry_id(site.id, start) for site in sites for start in site.starts]
    return filter(is_held, catalog.directories.find({"_id": {"$in": ids}, "status": DENIED}))


def _along(catalog: Catalog, site: str, path: bytes) -> dict[bytes, Document]:
    ids = [entry_id(site, each) for each in lineage(path)]
    return {raw_path(each): each for each in catalog.directories.find({"_id": {"$in": ids}})}


def _reach(
    path: bytes, stored: dict[bytes, Document], starts: Collection[bytes], depth: int
) -> Reach:
    if not is_below_any(path, starts):
        return Reach.OUTERMOST
    nearest = max((start for start in starts if is_below_any(path, [start])), key=len)
    way = [each for each in lineage(path) if is_within(each, nearest)]
    for parent, child in itertools.pairwise(way):
        above = stored.get(parent, {})
        if "files" not in above or above["status"] == DENIED:
            return Reach.BLOCKED
        if stored.get(child, {"unlisted": True}).get("unlisted"):
            return Reach.ABSENT if above["status"] == COMPLETE else Reach.BLOCKED
    return Reach.REACHED if len(way) - 1 <= depth else Reach.BLOCKED
