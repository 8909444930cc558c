"""Tell how large folders are, and where else a file is."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import repository
from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import DIR, FILE
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import is_within, outermost
from ftpcrawl.model.sites.site import Site
from ftpcrawl.operations.sites.naming import entry_at
from ftpcrawl.row_types import SizeRow
from ftpcrawl.rows import Row
from ftpcrawl.search import folders
from ftpcrawl.search.engine import IndexView
from ftpcrawl.search.query.ast import Node, Within, all_of
from ftpcrawl.search.ranking.results import Results, Sort

DU_FIELDS: tuple[str, ...] = SizeRow._fields


class Folder(NamedTuple):
    site: Site
    path: bytes


class File(NamedTuple):
    site: str
    path: bytes
    name: str
    size: int


def file_at(catalog: Catalog, url: str) -> File:
    if "/" not in url:
        raise UsageError("Give a file's URL, as `ftpcrawl search --format urls` prints it.")
    site, path, entry = entry_at(catalog, url)
    if not entry or entry.type != FILE or entry.size is None:
        raise UsageError("The catalogue has no file of a known size at that URL.")
    return File(site.id, path, entry.name, entry.size)


def copies(index: IndexView, file: File) -> list[Row]:
    """Return the other files of this name and size."""
    hits = index.results.stream(folders.copies_of(file.name, file.size), Sort("site"))
    return [index.row(hit) for hit in hits if (hit.site, hit.raw_path) != (file.site, file.path)]


def folders_at(catalog: Catalog, urls: Sequence[str]) -> list[Folder]:
    """Return the folder at each URL, or else the starts below it. With no URL, every start."""
    if not urls:
        return [
            Folder(s, top) for s in repository.all_sites(catalog) for top in outermost(s.starts)
        ]
    found = []
    for url in urls:
        site, path, entry = entry_at(catalog, url)
        if entry and entry.type == DIR and not entry.is_implied:
            tops = [path]
        else:
            tops = [start for start in site.starts if is_within(start, path)]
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
    if by == "name":
        return by_name
    column = 1 if by == "files" else 0
    return sorted(by_name, key=lambda row: -row[column])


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


def remarks(catalog: Catalog, results: Results, folder: Folder) -> Iterator[str]:
    """Yield a sentence for each way in which the folder's size may be short or out of date."""
    site, path = folder
    advice, incomplete = "see `ftpcrawl sites show`.", 0
    for gap in StoredTree(catalog, site).gaps(path):
        if is_within(gap.path, path):
            incomplete += 1
        else:
            stale = f"{decode(path, site.charset)} may be out of date"
            yield f"{site.id}: {stale}, since {gap.text} was not listed ({gap.status}); {advice}"
    if incomplete:
        yield f"{site.id}: directories that were not listed in full: {incomplete:,}; {advice}"
    if unsized := results.count(folders.of_unknown_size(site.id, path)):
        yield f"{site.id}: files of unknown size, which add no bytes: {unsized:,}."
