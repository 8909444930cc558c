"""Count a site's entries from its directories, each of which knows its own files and bytes."""

from collections.abc import Iterable

from pymongo import UpdateOne

from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Collection, Document
from ftpcrawl.catalog.entries.documents import children, children_prefix, entry_id
from ftpcrawl.model.entries import LARGEST_SIZE
from ftpcrawl.model.sites.site import Totals


def of_site(catalog: Catalog, site: str) -> Totals:
    return of_directories(catalog, {"site": site})


def of_directories(catalog: Catalog, which: Document) -> Totals:
    return Totals(*_sums(catalog.directories, which, [1, "$files", "$bytes"]))


def entries_in(catalog: Catalog, which: Document) -> int:
    """Return the number of these directories and of the files directly in them."""
    totals = of_directories(catalog, which)
    return totals.directories + totals.files


def recount(catalog: Catalog, site: str, paths: Iterable[bytes]) -> None:
    """Count the stored files of directories whose latest listing does not tell their number."""

    def operation(path: bytes) -> UpdateOne:
        files, size = _sums(catalog.files, children(children_prefix(site, path)), [1, "$size"])
        return UpdateOne({"_id": entry_id(site, path)}, {"$set": {"files": files, "bytes": size}})

    bulk.write(catalog.directories, map(operation, paths))


def _sums(collection: Collection, which: Document, terms: list[int | str]) -> list[int]:
    group: Document = {f"sum{at}": {"$sum": term} for at, term in enumerate(terms)}
    found = next(collection.aggregate([{"$match": which}, {"$group": {"_id": None, **group}}]), {})
    # Past 64 bits the server goes over to floating point.
    return [min(int(found.get(name, 0)), LARGEST_SIZE) for name in group]
