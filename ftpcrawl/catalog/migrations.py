"""Bring a database of an older format up to date. Each step can be repeated after a crash."""

import contextlib
from collections.abc import Callable
from urllib.parse import unquote_to_bytes

from pymongo import ReplaceOne, UpdateOne
from pymongo.errors import OperationFailure

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import history
from ftpcrawl.catalog.entries.documents import entry_id, entry_of, raw_path
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.catalog.past import recording
from ftpcrawl.catalog.sites import logins, repository
from ftpcrawl.catalog.sites.documents import document_of, site_of
from ftpcrawl.catalog.writing import purging, recoding
from ftpcrawl.config.categories import Categories
from ftpcrawl.config.options import AUTO
from ftpcrawl.model.clock import now
from ftpcrawl.model.entries import DIR, LINK
from ftpcrawl.model.globs import anchored
from ftpcrawl.model.paths import Link, is_below_any
from ftpcrawl.model.sites import roots, visibility
from ftpcrawl.model.sites.purge import Purge
from ftpcrawl.model.sites.roots import ANY_TARGET
from ftpcrawl.model.sites.schedule import OFF
from ftpcrawl.model.sites.site import DONE, INCOMPLETE, Site
from ftpcrawl.model.sites.state import LOGIN, OFFLINE, REFUSED


def _from_1(catalog: Catalog) -> None:
    """Entries gain `added`, as far back as the history goes, and sites gain `published`."""
    for collection, kind in ((catalog.directories, DIR), (catalog.files, {"$ne": DIR})):
        additions = catalog.changes.find({"change": history.ADDED, "type": kind})
        operations = (
            UpdateOne(
                {"_id": entry_id(change["site"], unquote_to_bytes(change["key"]))},
                {"$max": {"added": change["at"]}},
            )
            for change in additions
        )
        bulk.write(collection, operations)
    unset = {"published": {"$exists": False}}
    is_open = {"user": "", "discovered": {"$ne": True}}
    catalog.sites.update_many({**unset, **is_open}, {"$set": {"published": ["/"]}})
    catalog.sites.update_many(unset, {"$set": {"published": []}})


def _from_2(catalog: Catalog) -> None:
    """Sites gain an address apart from their id, and their crawls a collection of their own."""
    for old in catalog.sites.find({"address": {"$exists": False}}):
        site = _without_replaced_starts(catalog, _site_of_2(old))
        site = visibility.with_meant_links(site, site.published, _mark_entrances(catalog, site))
        # Only if it is still old: another process may be migrating too, or be done and crawling.
        unchanged = {"_id": old["_id"], "address": {"$exists": False}}
        catalog.sites.replace_one(unchanged, document_of(site))
    added = {site.id: site.added for site in repository.all_sites(catalog)}
    for run in catalog.crawls.find():
        shared: Document = {
            name: run[name] for name in ("started", "host", "expires") if name in run
        }
        shared |= {"crawl": run["_id"], "ended": run.get("finished", run.get("heartbeat"))}
        # An earlier crawl was of a site that was removed before this one was added.
        ended = shared["ended"] or run["started"]
        own = (
            each for each in run["sites"] if each["site"] in added and added[each["site"]] <= ended
        )
        operations = (
            ReplaceOne({"site": each["site"], "crawl": run["_id"]}, each | shared, upsert=True)
            for each in own
        )
        bulk.write(catalog.site_crawls, operations)
    for site_id in added:
        got_through = {"site": site_id, "result": {"$in": [DONE, INCOMPLETE]}}
        if last := catalog.site_crawls.find_one(got_through, sort=[("crawl", -1)]):
            never_set = {"_id": site_id, "last_success": None}
            catalog.sites.update_one(never_set, {"$set": {"last_success": last["ended"]}})
    with contextlib.suppress(OperationFailure):  # it has been dropped, or was never made
        catalog.crawls.drop_index("sites.site_1__id_1")


def _site_of_2(old: Document) -> Site:
    last = old.get("last_crawl", {})
    new = old | {
        "provisional_starts": [start for start in old.get("doubted", []) if start in old["starts"]],
        "last_whole_crawl": last.get("whole_ended", last.get("ended")),
        "last_success": last["ended"] if last.get("result") in (DONE, INCOMPLETE) else None,
        "last_crawl": {k: v for k, v in last.items() if k not in ("site", "whole_ended")} or None,
        "checked": max(filter(None, [old.get("checked"), old.get("last_seen")]), default=None),
        "enforced_excludes": old.get("purged"),
    }
    if "interval" in old and not old["interval"]:
        new["interval"] = OFF
    if unfinished := old.get("unfinished"):
        new["unfinished"] = unfinished | {"began": unfinished["active"]}
    if old["published"] not in ([], ["/"]):
        new |= {"chosen_folders": old["published"], "withheld": True}
    if old["state"] == OFFLINE:
        new["state"] = (
            LOGIN if old.get("closed") else REFUSED if old.get("refused_login") else OFFLINE
        )
        new["checked"] = new["checked"] or last.get("ended")
    site = site_of(new)
    # A glob that was typed in a way which format 2 did not understand has left nothing out.
    globs = tuple(anchored(site.settings.get("exclude", ()), site.starts))
    return site.with_purge(Purge(globs, site.settings.get("charset", AUTO))) if globs else site


def _without_replaced_starts(catalog: Catalog, site: Site) -> Site:
    """An inner start stayed on the list after a link had taken its place and its entries gone."""
    inner = (start for start in site.starts if is_below_any(start, site.starts))
    tree = StoredTree(catalog, site)
    linked = (s for s in inner if (entry := tree.entry(s)) and entry.type == LINK)
    return roots.without(site, [s for s in linked if not tree.has_folder(s)])


def _mark_entrances(catalog: Catalog, site: Site) -> list[Link]:
    """Mark the directories that no listing showed, and return the links that were followed.

    Format 2 told such a directory only by its lack of a time.
    """
    starts, followed = {entry_id(site.id, start) for start in site.starts}, []
    # Where a link could lead to what is private, one that is there now waits for the operator.
    is_guarded = bool(site.published) and not visibility.is_open(site)
    wanted = {"site": site.id, "$or": [{"mtime": None}, {"_id": {"$in": list(starts)}}]}
    for directories in batched(catalog.directories.find(wanted), bulk.STEP):
        same_path = {"_id": {"$in": [each["_id"] for each in directories]}, "type": LINK}
        targets = {link["_id"]: entry_of(link).target for link in catalog.files.find(same_path)}
        operations = []
        for directory in directories:
            own, is_timeless = directory["_id"], directory.get("mtime") is None
            fields: Document = {"unlisted": True} | ({"links": []} if is_guarded else {})
            if own in targets:  # one that has a time was a plain directory, and the link is new
                link = raw_path(directory), targets[own] or ANY_TARGET
                fields["links"] = [link] if is_timeless else []
                followed += fields["links"]
            if own in targets or (own in starts and is_timeless):
                fields["hidden"] = is_timeless
                operations.append(UpdateOne({"_id": own}, {"$set": fields}))
        bulk.write(catalog.directories, operations)
    return followed


def _from_3(catalog: Catalog) -> None:
    """Sites may gain a `base`. None has one yet, but a release that would ignore it is shut out."""
    with contextlib.suppress(OperationFailure):  # it has been dropped, or was never made
        catalog.changes.drop_index("expires_1")  # it would not wait for watches and cursors
    _reread_names(catalog)
    _erase_excluded_tombstones(catalog)


def _erase_excluded_tombstones(catalog: Catalog) -> None:
    for site in repository.all_sites(catalog):
        if site.enforced_excludes:
            *globs, charset = site.enforced_excludes
            session = WriteSession(site.id, site.starts, site.generation, site.revision)
            purging.erase_tombstones(catalog, session, Purge(tuple(globs), charset))


def _reread_names(catalog: Catalog) -> None:
    """Format 3 read some names that are UTF-8 in their site's legacy charset."""
    categories = Categories(catalog.options.home_folder)
    for site in repository.all_sites(catalog):
        if not site.charset:
            continue
        revision = site.revision + 1
        recoding.reread(catalog, site.id, revision, site.charset, categories)
        if catalog.directories.find_one({"site": site.id, "revision": revision}):
            catalog.sites.update_one({"_id": site.id}, {"$max": {"revision": revision}})


def _from_4(catalog: Catalog) -> None:
    """Each site's past begins with what it holds, which has been so since its last crawl."""
    for site in repository.all_sites(catalog):
        if site.generation and logins.options_of(catalog, site).history_days:
            last = None if site.unfinished else site.last_crawl
            recording.catch_up(catalog, site.id, last.ended if last else now())


STEPS: dict[int, Callable[[Catalog], None]] = {1: _from_1, 2: _from_2, 3: _from_3, 4: _from_4}
