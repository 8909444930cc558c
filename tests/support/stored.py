"""Fill a catalogue through its real writer, with no FTP server."""

import posixpath
from collections import Counter
from pathlib import Path

from ftpcrawl.catalog.db.bulk import batched
from ftpcrawl.catalog.entries.categories import Categories
from ftpcrawl.catalog.registry import register
from ftpcrawl.catalog.writer import Writer
from ftpcrawl.crawl import report
from ftpcrawl.listing.directory import LISTED, START, Directory, Listing
from ftpcrawl.listing.entries import Entry, name_fingerprint
from ftpcrawl.model.urls import parse_url


def store(catalog, site, listings, *, may_resume=False, step=500):
    """`listings` maps each directory, parents first, to its entries."""
    start = next(iter(listings))
    register(catalog, parse_url(site).site, [start], {"discovered": False})
    writer = Writer(catalog, Categories(Path("/nonexistent")), None)
    catalog.sites.update_one({"_id": site}, {"$unset": {"lease": True}})
    claim = writer.begin(writer.leases.take(site), "scope", may_resume=may_resume)
    for batch in batched(listings.items(), step):
        writer.write([(claim, _listing(*each, start), None) for each in batch])
    result = {"site": site, "result": "done", **report.counts(Counter())}
    writer.end(claim, {"state": "online"}, result, is_finished=True)


def _listing(path, entries, start):
    listing = Listing(Directory(path, origin=START if path == start else LISTED), entries=entries)
    listing.count = len(entries)
    listing.by_fingerprint = {name_fingerprint(entry.name): entry for entry in entries}
    return listing


def store_files(catalog, site, files):
    """`files` maps each path, as text, to a size or to a size and a time."""
    children = {b"/": {}}
    for path, about in files.items():
        size, mtime = about if isinstance(about, tuple) else (about, None)
        folder, name = posixpath.split(path.encode())
        entry = Entry(name, "file", size, mtime, mtime and "second")
        while True:
            children.setdefault(folder, {})[entry.name] = entry
            if folder == b"/":
                break
            folder, name = posixpath.split(folder)
            entry = Entry(name, "dir", None, None, None)
    store(catalog, site, {path: list(children[path].values()) for path in sorted(children)})
