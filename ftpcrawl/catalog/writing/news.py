"""Tell whether a difference is news: that is, whether an earlier listing would have shown it."""

import functools
import itertools
import posixpath
from collections.abc import Callable, Mapping

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.documents import entry_id
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.model.entries import DIR, LINK, Entry
from ftpcrawl.model.globs import Inclusion
from ftpcrawl.model.listings import Directory, Listing
from ftpcrawl.model.paths import lineage

_inclusion = functools.lru_cache(16)(Inclusion)


def is_tracked(directory: Document) -> bool:
    """True if what it held is known: it was listed or imported before, or is itself new."""
    return bool(directory.get("tracked") or (directory.get("imported") and "files" in directory))


def news_in(path: bytes, directory: Document) -> Callable[[Entry], bool]:
    """Return a test for the entries that an earlier crawl would have stored if it met them."""
    tracked, globs = is_tracked(directory), directory.get("include")
    if not (tracked and globs):
        return lambda _: tracked
    return Listing(Directory(path), included=_inclusion(tuple(globs))).covers


def is_new_entrance(
    catalog: Catalog, session: WriteSession, path: bytes, unwritten: Mapping[bytes, Document]
) -> bool:
    """True if a directory that is entered by its own path is known not to have been there before.

    `unwritten` has, by id, the directories that are about to be stored with it.
    """
    if session.is_fresh:
        return False
    ids = {each: entry_id(session.site, each) for each in lineage(path)}
    stored = {d["_id"]: d for d in catalog.directories.find({"_id": {"$in": list(ids.values())}})}
    for parent, child in reversed(list(itertools.pairwise(ids))):
        if not (above := stored.get(ids[parent]) or unwritten.get(ids[parent])):
            continue
        if link := catalog.files.find_one({"_id": ids[child], "type": LINK}):
            return "added" in link
        # A first crawl can meet a folder that no listing shows, just after listing its parent.
        was_known = "added" in above or above["first_seen"] < session.began
        is_news = news_in(parent, above)(Entry(posixpath.basename(child), DIR, None, None, None))
        return was_known and is_news and not catalog.withheld.find_one({"_id": ids[child]}, ["_id"])
    return False
