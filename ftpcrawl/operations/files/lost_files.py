"""Find the files that `get` once fetched for a query, and that the catalogue no longer has."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.documents import entry_id
from ftpcrawl.config.categories import Categories
from ftpcrawl.model.entries import FILE, SECOND
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.tree import TreeEntry
from ftpcrawl.operations.files import getting
from ftpcrawl.search.filtering import first_matched
from ftpcrawl.search.query.ast import Node
from ftpcrawl.transfer.request import Request

SiteEntry = tuple[Site, TreeEntry]


def lost_files(
    catalog: Catalog,
    sites: Mapping[str, Site],
    request: Request,
    queries: Sequence[Node],
    is_in_question: Callable[[str, bytes], bool],
) -> Iterator[tuple[str, bytes, int]]:
    """Yield the site and path of each, with the number of the first query that would match it."""
    fetched = (
        (sites[site], TreeEntry(path, "", FILE, size, _time(mtime), SECOND))
        for site, path, size, mtime in getting.fetched_into(catalog.options, request)
        if site in sites and is_in_question(site, path)
    )
    categories = Categories(catalog.options.home_folder)
    for site, entry, number in first_matched(queries, _uncatalogued(catalog, fetched), categories):
        yield site.id, entry.path, number


def _uncatalogued(catalog: Catalog, files: Iterator[SiteEntry]) -> Iterator[SiteEntry]:
    for batch in batched(files, bulk.STEP):
        by_id = {entry_id(site.id, entry.path): (site, entry) for site, entry in batch}
        for present in catalog.files.find({"_id": {"$in": list(by_id)}}, ["_id"]):
            del by_id[present["_id"]]
        yield from by_id.values()


def _time(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
