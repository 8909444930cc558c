"""Tell how large folders are, and where else a file is."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import lookup
from ftpcrawl.catalog.entries.documents import is_directory, raw_path
from ftpcrawl.catalog.sites import repository
from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import FILE, LINK
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import is_within, outermost
from ftpcrawl.model.sites.site import Site
from ftpcrawl.operations.sites.naming import site_and_path
from ftpcrawl.rows import Row
from ftpcrawl.search import folders
from ftpcrawl.search.engine import IndexView
from ftpcrawl.search.query.ast import Node, Within, all_of
from ftpcrawl.search.ranking.results import Results, Sort

DU_FIELDS: tuple[str, ...] = ("bytes", "files", "site", "path")


class Folder(NamedTuple):
    site: Site
    path: bytes


def file_at(catalog: Catalog, url: str) -> Document:
    if "/" not in url:
        raise UsageError("Give a file's URL, as `ftpcrawl search --format urls` prints it.")
    _, file = entry_at(catalog, url)
    if not file or file.get("type") != FILE or file.get("size") is None:
        raise UsageError("The catalogue has no file of a known size at that URL.")
    return file


def copies(index: IndexView, file: Document) -> list[Row]:
    """Return the other files of this name and size."""
    hits = index.results.stream(folders.copies_of(file["name"], file["size"]), Sort("site"))
    return [index.row(h) for h in hits if (h.site, h.raw_path) != (file["site"], raw_path(file))]


def folders_at(catalog: Catalog, urls: Sequence[str]) -> list[Folder]:
    """Return the folder at each URL, or else the starts below it. With no URL, every start."""
    if not urls:
        return [
            Folder(s, top) for s in repository.all_sites(catalog) for top in outermost(s.starts)
        ]
    found = []
    for url in urls:
        (site, path), entry = entry_at(catalog, url)
        tops = (
            [path]
            if entry and is_directory(entry)
            else [s for s in site.starts if is_within(s, path)]
        )
        if not tops:
            raise UsageError("The catalogue has no directory at that URL.")
        found += [Folder(site, top) for top in outermost(tops)]
    return found


def _matching(folder: Folder, where: Node | None) -> Node:
    inside = folders.inside(folder.site.id, folder.path, deep=True)
    return all_of(inside, where) if where else inside


def du_by(results: Results, tops: Sequence[Folder], by: str, where: Node | None) -> list[Row]:
    """Return bytes, files and a value for each site, type, ending or year, the largest first."""
    inside = Within(tuple((top.site.id, top.path) for top in tops), True)
    node = all_of(inside, where) if where else inside
    found = folders.totals_of_each(results, node, "category" if by == "type" else by)
    rows = [(totals.bytes, totals.files, value) for value, totals in found.items()]
    return in_order(rows, "size")


def in_order(rows: Iterable[Row], by: str) -> list[Row]:
    """Sort rows that begin with bytes and files: by `size`, `files`, or the `name` after them."""
    by_name = sorted(rows, key=lambda row: [str(each or "") for each in row[2:]])
    return by_name if by == "name" else sorted(by_name, key=lambda row: -row[by == "files"])


def du(
    results: Results, folder: Folder, depth: int, where: Node | None = None, *, is_top: bool = True
) -> Iterator[Row]:
    """Yield rows of DU_FIELDS as du does, each directory after those below it.

    With `where`, only the files that match it count, and a subfolder with none has no row.
    """
    site, path = folder
    totals = folders.totals(results, _matching(folder, where))
    if where and not (totals.files or is_top):
        return
    if depth:
        below = all_of(folders.inside(site.id, path), folders.DIRECTORIES)
        for hit in results.stream(below, Sort("name")):
            yield from du(results, Folder(site, hit.raw_path), depth - 1, where, is_top=False)
    yield totals.bytes, totals.files, site.id, decode(path, site.charset)


def left_out(catalog: Catalog, results: Results, folder: Folder) -> tuple[int, int]:
    """Return how many directories in it are not complete, and how many files have no size."""
    site, path = folder
    unsized = results.count(folders.of_unknown_size(site.id, path))
    is_unlisted = not lookup.has_folder(catalog, site, path)  # a start that no crawl has reached
    return lookup.incomplete_below(catalog, site.id, path) + is_unlisted, unsized


def entry_at(catalog: Catalog, url: str) -> tuple[Folder, Document | None]:
    site, path = site_and_path(catalog, url)
    entry = lookup.entry(catalog, site, path)
    if entry and entry.get("type") == LINK:
        target = entry.get("target") or "a place that the server does not tell"
        raise UsageError(f"That URL is a link to {target}; give the URL of what it leads to.")
    return Folder(site, path), entry
