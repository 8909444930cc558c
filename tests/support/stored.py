"""Fill a catalogue through its real writer, with no FTP server."""

import posixpath
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from ftpcrawl.batches import batched
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.writing.writer import Writer
from ftpcrawl.config.categories import Categories
from ftpcrawl.model.clock import now
from ftpcrawl.model.entries import Entry
from ftpcrawl.model.listings import LISTED, START, Directory, Listing
from ftpcrawl.model.paths import lineage
from ftpcrawl.model.sites import roots
from ftpcrawl.model.sites.site import CrawlResult
from ftpcrawl.model.sites.state import Contact, Event
from ftpcrawl.model.urls import parse_url
from ftpcrawl.walk import report


def store(catalog, site, listings, *, may_resume=False, step=500):
    """`listings` maps each directory, parents first, to its entries."""
    start, address = next(iter(listings)), parse_url(site).address
    repository.register(catalog, address, lambda each: roots.with_chosen(each, [start]))
    writer = Writer(catalog, Categories(Path("/nonexistent")), None)
    catalog.sites.update_one({"_id": site}, {"$unset": {"lease": True}})
    session = writer.begin(writer.leases.take(site), "scope", may_resume=may_resume)
    for batch in batched(listings.items(), step):
        writer.write([(session, _listing(*each, start), None) for each in batch])
    writer.settle_losses(session)
    result = CrawlResult("done", None, report.counts(Counter()), now(), writer.record.id)

    def findings(each):
        return replace(each.after(Contact(Event.RECOGNIZED), now()), last_crawl=result)

    writer.end(session, findings, is_finished=True)
    writer.record.add_site(site, result)


def _listing(path, entries, start):
    listing = Listing(Directory(path, origin=START if path == start else LISTED), entries=entries)
    listing.count = len(entries)
    return listing


def store_files(catalog, site, files, **how):
    """`files` maps each path, as text, to a size, to a size and a time, or to None for a folder."""
    children = {b"/": {}}
    for path, about in files.items():
        size, mtime = about if isinstance(about, tuple) else (about, None)
        folder, name = posixpath.split(path.encode())
        entry = Entry(name, "file", size, mtime, mtime and "second")
        if about is None:
            entry = entry._replace(type="dir")
            children.setdefault(path.encode(), {})
        while True:
            children.setdefault(folder, {})[entry.name] = entry
            if folder == b"/":
                break
            folder, name = posixpath.split(folder)
            entry = Entry(name, "dir", None, None, None)
    store(catalog, site, {path: list(children[path].values()) for path in sorted(children)}, **how)


def store_paths(catalog, site, paths):
    """Each path is a file's, or a link's followed by ` -> ` and its target."""
    children = defaultdict(dict)
    for text in paths:
        path, _, target = text.encode().partition(b" -> ")
        for each in lineage(path)[1:]:
            folder, name = posixpath.split(each)
            kind = "dir" if each != path else "link" if target else "file"
            size = 1 if kind == "file" else None
            children[folder][name] = Entry(
                name, kind, size, None, None, target if kind == "link" else None
            )
    store(catalog, site, {folder: list(children[folder].values()) for folder in sorted(children)})
