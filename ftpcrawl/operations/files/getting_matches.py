"""Fetch the files that a query, a list of names or a watch finds in the catalogue."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.options import parse_site_options
from ftpcrawl.crawl.plan import refuse_inside
from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import FILE, LINK
from ftpcrawl.model.globs import Inclusion, anchored, exclusion
from ftpcrawl.model.local_names import local_name
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import ROOT, resolved
from ftpcrawl.model.sites.access import Who
from ftpcrawl.model.sites.site import Site
from ftpcrawl.operations.files import access, getting
from ftpcrawl.operations.files.lost_files import lost_files
from ftpcrawl.operations.search import searching
from ftpcrawl.operations.sites import checks
from ftpcrawl.search import folders
from ftpcrawl.search.engine import IndexView
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import Node, all_of
from ftpcrawl.search.ranking.results import Results, Sort
from ftpcrawl.transfer.context import Progress
from ftpcrawl.transfer.report import Report
from ftpcrawl.transfer.request import Request
from ftpcrawl.transfer.wanted import FAILED, MISSING, Wanted, WantedFiles

_MOST_COPIES = 3


class _Order:
    """The catalogued files that one `get` is about, and their sites."""

    def __init__(self, catalog: Catalog, sites: Mapping[str, Site], request: Request) -> None:
        self._catalog, self._sites, self._request = catalog, sites, request
        self.wanted = WantedFiles()
        self.site_ids: dict[str, None] = {}

    def add(self, site: str, path: bytes, kind: str, **fields: Any) -> None:
        folder, _, name = path.rpartition(b"/")
        local = name if self._request.flat else local_name(site.encode(), None) + path
        file = Wanted(site, path, local, kind, is_listed=False, **fields)
        file.target = file.target and resolved(folder or ROOT, file.target)
        self.wanted.add([file])
        self.site_ids[site] = None

    def add_lost(
        self, queries: Sequence[tuple[Node, str]], is_in_question: Callable[[str, bytes], bool]
    ) -> None:
        """Add what may have been withdrawn. Each query comes with the name that it is for."""

        def is_unwanted(site: str, path: bytes) -> bool:
            return is_in_question(site, path) and not self.wanted.at(site, path)

        nodes = [node for node, _ in queries]
        lost = lost_files(self._catalog, self._sites, self._request, nodes, is_unwanted)
        for site, path, number in lost:
            self.add(site, path, FILE, state=MISSING, answers=queries[number][1])

    def get(self, given: Mapping[str, Any], progress: Progress) -> Report:
        sites = (self._sites[site] for site in self.site_ids)
        plans = [access.of_site(self._catalog, site, Who.OPERATOR, given) for site in sites]
        return getting.get(self._catalog.options, plans, self.wanted, self._request, progress)


def get_matches(
    catalog: Catalog,
    index: IndexView,
    query: str,
    names: Sequence[str],
    request: Request,
    progress: Progress,
) -> Report:
    """Fetch each match to SITE/PATH under the request's folder. Folders are passed over."""
    if not (query.strip() or names):
        raise UsageError("The query is empty.")
    refuse_inside(given := parse_site_options(request.options))
    context = index.context(catalog)
    sought = searching.seek(catalog, index.results, context, query, names, folders.FILES_AND_LINKS)
    excluded = exclusion(anchored(given.get("exclude", ()), ()))
    included = Inclusion(anchored(given["include"], ())) if given.get("include") else None

    def passes_globs(_site: str, path: bytes) -> bool:
        is_excluded = excluded and excluded(path)
        return not is_excluded and (not included or bool(included.matches(path)))

    order, left_out = _Order(catalog, index.sites, request), 0
    for hit, name in _answers(index.results, sought):
        if not passes_globs(hit.site, hit.raw_path):
            left_out += 1
            continue
        about = {"size": hit.size, "target": hit.target and hit.target.encode()}
        order.add(hit.site, hit.raw_path, hit.type, answers=name, is_named=bool(name), **about)
    is_empty = not order.site_ids
    if not request.output:
        by_name = [(all_of(n.reading.node, *sought.conditions), n.typed) for n in sought.names]
        order.add_lost(by_name or [(sought.node, "")], passes_globs)

    report = order.get(given, progress)
    notes = report.remarks.notes
    report.remarks.troubles += sought.shortfalls()
    if given.keys() & {"depth", "follow_links"}:
        notes.append("A query lists no folders, so --depth and --follow-links did nothing.")
    if left_out:
        notes.append(f"Matches that the globs left out: {left_out:,}.")
    elif is_empty and not sought.unmatched:
        report.remarks.doubts.append("No file matches.")
    for site, contact in report.contacts.items():
        checks.record_contact(catalog, index.sites[site], contact)
    wanted = order.wanted
    wanted.save(_with_copies(index, file) for file in wanted.each(FAILED) if not file.is_told)
    return report


def _answers(results: Results, sought: searching.Sought) -> Iterator[tuple[Hit, str]]:
    """Yield each match, with the listed name that it answers."""
    if not sought.names:
        yield from ((hit, "") for hit in results.stream(sought.node, Sort("site")))
    for name in sought.names:
        if name.typed not in sought.unmatched:
            yield from ((hit, name.typed) for hit in name.hits(results, sought.conditions))


def get_files(
    catalog: Catalog,
    files: Sequence[tuple[str, bytes, str]],
    removed: Collection[tuple[str, bytes]],
    query: Node | None,
    request: Request,
) -> Report:
    """Fetch catalogued files to SITE/PATH. Each is a site, a path and a type.

    The `removed` may have been withdrawn. A request that prunes takes in all that the query has
    lost on their sites, and so also what was removed before anybody watched.
    """
    sites = {site.id: site for site in repository.all_sites(catalog)}
    order = _Order(catalog, sites, request)
    for site, path, kind in (file for file in files if file[0] in sites):
        link = StoredTree(catalog, sites[site]).entry(path) if kind == LINK else None
        order.add(site, path, kind, target=link and link.target)
    if losers := {site for site, _ in removed}:
        order.add_lost(
            [(query or folders.FILES_AND_LINKS, "")],
            lambda site, path: site in losers if request.prune else (site, path) in removed,
        )
    return order.get({}, Progress())


def _with_copies(index: IndexView, file: Wanted) -> Wanted:
    """Tell of files with its name and size. Those are no proof, so none is taken in its place."""
    if file.type != FILE or file.size is None:
        return file
    name = decode(file.path.rpartition(b"/")[2], index.sites[file.site].charset)
    hits = index.results.stream(folders.copies_of(name, file.size), Sort("site"))
    urls = (
        index.url_of(hit)
        for hit in hits
        if hit.site != file.site and not index.sites[hit.site].state.is_down
    )
    if some := list(itertools.islice(urls, _MOST_COPIES)):
        file.reason += f"; a file of this name and size, which may differ, is at {' '.join(some)}"
    return file
