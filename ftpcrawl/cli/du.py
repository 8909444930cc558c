"""`ftpcrawl copies` and `ftpcrawl du`."""

import argparse
import sys
from collections.abc import Iterator

from ftpcrawl.catalog import registry
from ftpcrawl.catalog.db.bulk import batched
from ftpcrawl.catalog.db.connection import Catalog, Document, open_catalog
from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.catalog.entries.lookup import find_entry, incomplete_below
from ftpcrawl.cli.index import on_index
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.listing.entries import FILE, LINK
from ftpcrawl.model.names import decode, printable
from ftpcrawl.model.paths import is_within
from ftpcrawl.model.urls import parse_url
from ftpcrawl.rows import ENTRY_FIELDS, Row, RowWriter, human_size
from ftpcrawl.search import folders
from ftpcrawl.search.query.ast import all_of
from ftpcrawl.search.ranking.results import Results, Sort


def copies(arguments: argparse.Namespace) -> None:
    if "/" not in arguments.url:
        raise UsageError("Give a file's URL, as `ftpcrawl search --format urls` prints it.")
    with open_catalog(Options.load()) as catalog:
        site = registry.find(catalog, arguments.url)
        file = _entry(catalog, site, parse_url(arguments.url).path)
        if not file or file.get("type") != FILE or file.get("size") is None:
            raise UsageError("The catalogue has no file of a known size at that URL.")
        view = on_index(catalog, lambda view: view)
    itself = (file["site"], raw_path(file))
    hits = view.results.stream(folders.copies_of(file["name"], file["size"]), Sort("site"))
    writer = RowWriter(sys.stdout, ENTRY_FIELDS, arguments.format)
    writer.write(rows := [view.row(hit) for hit in hits if (hit.site, hit.raw_path) != itself])
    if not rows and sys.stderr.isatty():
        others = view.results.count(folders.namesakes(file["name"])) - 1
        hint = f" Of this name and another size: {others:,}." if others else ""
        print(f"No other file has this name and size.{hint}", file=sys.stderr)


def du(arguments: argparse.Namespace) -> None:
    with open_catalog(Options.load()) as catalog:
        if arguments.urls:
            tops = [top for url in arguments.urls for top in _tops(catalog, url)]
        else:
            tops = [(s, top) for s in registry.all_sites(catalog) for top in registry.starts_of(s)]
        results = on_index(catalog, lambda view: view.results)
        depth = int(bool(arguments.urls)) if arguments.depth is None else arguments.depth
        is_for_people = arguments.format == "table" and sys.stdout.isatty()
        writer = RowWriter(sys.stdout, ("bytes", "files", "site", "path"), arguments.format)
        writer.write([])
        for site, top in tops:
            rows = _sizes(results, site["_id"], top, decode(top, site.get("charset")), depth)
            for batch in batched(rows, 2_000):
                writer.write(
                    [(human_size(r[0]), *r[1:]) for r in batch] if is_for_people else batch
                )
            if count := incomplete_below(catalog, site["_id"], top):
                note = f"{site['_id']}: directories that were not listed in full: {count:,}"
                print(printable(f"{note}; see `ftpcrawl sites show`."), file=sys.stderr)
            if count := results.count(folders.of_unknown_size(site["_id"], top)):
                note = f"{site['_id']}: files of unknown size, which add no bytes: {count:,}."
                print(printable(note), file=sys.stderr)


def _entry(catalog: Catalog, site: Document, path: bytes) -> Document | None:
    entry = find_entry(catalog, site, path)
    if entry and entry.get("type") == LINK:
        target = entry.get("target") or "a place that the server does not tell"
        raise UsageError(f"That URL is a link to {target}; give the URL of what it leads to.")
    return entry


def _tops(catalog: Catalog, url: str) -> list[tuple[Document, bytes]]:
    """The directory at that URL, or else the start directories below it."""
    site, path = registry.find(catalog, url), parse_url(url).path
    entry = _entry(catalog, site, path)
    if entry and "type" not in entry:
        return [(site, raw_path(entry))]
    if tops := [(site, start) for start in registry.starts_of(site) if is_within(start, path)]:
        return tops
    raise UsageError("The catalogue has no directory at that URL.")


def _sizes(results: Results, site: str, path: bytes, text: str, depth: int) -> Iterator[Row]:
    """As du gives them: each directory after those below it."""
    if depth:
        below = all_of(folders.inside(site, path), folders.DIRECTORIES)
        for hit in results.stream(below, Sort("name")):
            yield from _sizes(results, site, hit.raw_path, hit.path, depth - 1)
    totals = folders.totals(results, folders.inside(site, path, deep=True))
    yield totals.bytes, totals.files, site, text
