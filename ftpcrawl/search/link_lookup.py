"""Find links by name, in the index or in the catalogue, and the folders that they lead to."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.model.entries import DIR, LINK
from ftpcrawl.model.sites.site import Site
from ftpcrawl.search.query.ast import Among, all_of
from ftpcrawl.search.query.folding import fold
from ftpcrawl.search.query.language import literal
from ftpcrawl.search.query.links import Links, SitePath
from ftpcrawl.search.ranking.results import Results, Sort

MaySee = Callable[[str, bytes], bool]  # is given a site and a path
_FOLLOWING_ONE = 3_000_000  # in the budget's nanoseconds; it takes a few queries of MongoDB


def sees_all(_site: str, _path: bytes) -> bool:
    return True


def indexed_links(
    catalog: Catalog, sites: Mapping[str, Site], results: Results, may_see: MaySee
) -> Links:
    """Return the links among these results. Following one is charged to their budget."""

    def named(name: str) -> Sequence[SitePath]:
        node = all_of(literal("whole", name), Among("type", (LINK,)))
        hits = results.stream(node, Sort("size")) if results.has_any(node) else ()
        return [SitePath(hit.site, hit.raw_path, hit.path) for hit in hits]

    behind = cache(partial(_folder_behind, catalog, sites, may_see))

    def charged(link: SitePath) -> SitePath | None:
        results.budget.spend(_FOLLOWING_ONE)
        return behind(link)

    return Links(cache(named), charged)


def stored_links(catalog: Catalog, sites: Mapping[str, Site], may_see: MaySee) -> Links:
    """Return the catalogue's links, for a reader of the history, which may have no index."""

    def named(name: str) -> Sequence[SitePath]:
        # MongoDB cannot fold, so it gives every name that is not plain ASCII too.
        pattern = {"$regex": f"^{re.escape(name)}$|[^ -~]", "$options": "i"}
        links = catalog.files.find({"type": LINK, "name": pattern})
        return [
            SitePath(link["site"], raw_path(link), link["path"])
            for link in links
            if fold(link["name"]) == name
        ]

    return Links(cache(named), cache(partial(_folder_behind, catalog, sites, may_see)))


def _folder_behind(
    catalog: Catalog, sites: Mapping[str, Site], may_see: MaySee, link: SitePath
) -> SitePath | None:
    if link.site not in sites or not may_see(link.site, link.path):
        return None
    tree = StoredTree(catalog, sites[link.site])
    entry = tree.entry(link.path)
    end = entry and tree.resolve(entry, partial(may_see, link.site))
    return SitePath(link.site, end.path, end.text) if end and end.type == DIR else None
