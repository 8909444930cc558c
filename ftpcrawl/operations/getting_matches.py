"""Fetch the files that a query or a list of names finds in the catalogue."""

import itertools
from collections.abc import Sequence

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.config.options import parse_site_options
from ftpcrawl.crawl import registration
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import UsageError
from ftpcrawl.listing.entries import FILE
from ftpcrawl.model.globs import Inclusion, anchored, exclusion
from ftpcrawl.model.local_names import local_name
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import quote_path, resolved
from ftpcrawl.model.state import UNAVAILABLE
from ftpcrawl.operations import downloads, getting, searching, sources
from ftpcrawl.operations.getting import Request
from ftpcrawl.search import folders
from ftpcrawl.search.engine import IndexView
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import Not, Text, all_of
from ftpcrawl.search.ranking.results import Sort
from ftpcrawl.transfer.fetching import Progress
from ftpcrawl.transfer.report import Report
from ftpcrawl.transfer.wanted import FAILED, Wanted, WantedFiles

_MOST_COPIES = 3


def get_matches(
    catalog: Catalog,
    index: IndexView,
    query: str,
    names: Sequence[Text],
    request: Request,
    progress: Progress,
) -> Report:
    """Fetch each match to SITE/PATH under the request's folder. Folders are passed over."""
    if not (query.strip() or names):
        raise UsageError("The query is empty.")
    given = parse_site_options(request.options)
    parts = [*searching.parts(query, names, index.context(catalog)), Not(folders.DIRECTORIES)]
    excluded = exclusion(anchored(given.get("exclude", ()), ()))
    included = Inclusion(anchored(given["include"], ())) if given.get("include") else None
    wanted, crawls, left_out = WantedFiles(), dict[str, SiteCrawl](), 0
    for hit in index.results.stream(all_of(*parts), Sort("site")):
        if (excluded and excluded(hit.raw_path)) or (
            included and not included.matches(hit.raw_path)
        ):
            left_out += 1
            continue
        if hit.site not in crawls:
            crawls[hit.site] = sources.of_site(catalog, index.sites[hit.site], given)
        wanted.add([_wanted(hit, is_flat=request.flat)])
    missing = searching.missing_names(catalog, index.results, names, parts[1:])

    report = getting.get(catalog.options, list(crawls.values()), wanted, request, progress)
    report.troubles += missing
    if left_out:
        report.notes.append(f"Matches that the globs left out: {left_out:,}.")
    elif not (crawls or missing):
        report.notes.append("No file matches.")
    for site, crawl in crawls.items():
        downloads.record_contact(catalog, index.sites[site], registration.contact_of(crawl))
    wanted.save(_with_copies(index, file) for file in wanted.each(FAILED) if not file.is_told)
    return report


def _wanted(hit: Hit, *, is_flat: bool) -> Wanted:
    path = hit.raw_path
    local = path.rpartition(b"/")[2] if is_flat else local_name(hit.site.encode(), None) + path
    target = resolved(hit.raw_folder, hit.target.encode()) if hit.target else None
    return Wanted(hit.site, path, local, hit.type, hit.size, is_listed=False, target=target)


def _with_copies(index: IndexView, file: Wanted) -> Wanted:
    """Tell of files with its name and size. Those are no proof, so none is taken in its place."""
    if file.type != FILE or file.size is None:
        return file
    name = decode(file.path.rpartition(b"/")[2], index.sites[file.site].charset)
    hits = index.results.stream(folders.copies_of(name, file.size), Sort("site"))
    urls = (
        index.site_urls[hit.site] + quote_path(hit.raw_path)
        for hit in hits
        if hit.site != file.site and index.sites[hit.site].state.name not in UNAVAILABLE
    )
    if some := list(itertools.islice(urls, _MOST_COPIES)):
        file.reason += f"; a file of this name and size, which may differ, is at {' '.join(some)}"
    return file
