"""Fetch the files that a query or a list of names finds in the catalogue."""

import itertools
from collections.abc import Iterator, Sequence

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.options import parse_site_options
from ftpcrawl.crawl.plan import refuse_inside
from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import FILE
from ftpcrawl.model.globs import Inclusion, anchored, exclusion
from ftpcrawl.model.local_names import local_name
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import resolved
from ftpcrawl.model.sites.access import Who
from ftpcrawl.operations.files import access, getting
from ftpcrawl.operations.files.requests import Request
from ftpcrawl.operations.search import searching
from ftpcrawl.operations.sites import checks
from ftpcrawl.search import folders
from ftpcrawl.search.engine import IndexView
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.ranking.results import Results, Sort
from ftpcrawl.transfer.context import Progress
from ftpcrawl.transfer.report import Report
from ftpcrawl.transfer.wanted import FAILED, Wanted, WantedFiles
from ftpcrawl.walk.plan import SitePlan

_MOST_COPIES = 3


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
    wanted, plans, left_out = WantedFiles(), dict[str, SitePlan](), 0
    for hit, _ in _answers(index.results, sought):
        if (excluded and excluded(hit.raw_path)) or (
            included and not included.matches(hit.raw_path)
        ):
            left_out += 1
            continue
        if hit.site not in plans:
            plans[hit.site] = access.of_site(catalog, index.sites[hit.site], Who.OPERATOR, given)
        file = _wanted(hit.site, hit.raw_path, hit.type, is_flat=request.flat)
        file.size, file.target = (
            hit.size,
            resolved(hit.raw_folder, hit.target.encode()) if hit.target else None,
        )
        file.is_named = bool(names)
        wanted.add([file])
    missing = sought.shortfalls()

    report = getting.get(catalog.options, list(plans.values()), wanted, request, progress)
    report.remarks.troubles += missing
    if given.keys() & {"depth", "follow_links"}:
        report.remarks.notes.append(
            "A query lists no folders, so --depth and --follow-links did nothing."
        )
    if left_out:
        report.remarks.notes.append(f"Matches that the globs left out: {left_out:,}.")
    elif not (plans or missing):
        report.remarks.notes.append("No file matches.")
    for site, contact in report.contacts.items():
        checks.record_contact(catalog, index.sites[site], contact)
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
    catalog: Catalog, files: Sequence[tuple[str, bytes, str]], request: Request
) -> Report:
    """Fetch catalogued files to SITE/PATH. Each is a site, a path and a type."""
    sites = [repository.find(catalog, site) for site in dict.fromkeys(file[0] for file in files)]
    (wanted := WantedFiles()).add(_wanted(*file, is_flat=request.flat) for file in files)
    plans = [access.of_site(catalog, site, Who.OPERATOR, {}) for site in sites]
    return getting.get(catalog.options, plans, wanted, request, Progress())


def _wanted(site: str, path: bytes, kind: str, *, is_flat: bool) -> Wanted:
    local = path.rpartition(b"/")[2] if is_flat else local_name(site.encode(), None) + path
    return Wanted(site, path, local, kind, is_listed=False)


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
