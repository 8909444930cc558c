"""Fetch a watch's files into its folder."""

from dataclasses import replace
from pathlib import Path

from ftpcrawl import worker
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries import history
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.entries import DIR, LINK
from ftpcrawl.model.watch import Errand, Fetched, News, Watch
from ftpcrawl.operations.changes.watched import Spans, Watched
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.transfer.request import Request

PATH_OPTIONS = ("backup_dir", "manifest")
_MOST_OWED, _MOST_LINKS = 1_000, 10_000


def request_of(watch: Watch) -> Request:
    """Raises UsageError if the watch's options contradict each other."""
    options = dict(watch.get_options)
    options |= {name: Path(options[name]) for name in PATH_OPTIONS if name in options}
    return Request(Path(watch.folder or ""), **options)


def fetch(
    catalog: Catalog, watch: Watch, watched: Watched, spans: Spans
) -> tuple[Watch, News, bool]:
    """Return the watch afterwards, what came of its files, and whether any of them was new.

    Raises FtpcrawlError if the run as a whole has failed, so that it must be made again.
    """
    new, removed, again = watched.files(spans), watched.removed(spans), []
    trees = {site.id: StoredTree(catalog, site) for site in repository.all_sites(catalog)}
    # A link has no change of its own when the file behind it is rewritten.
    doubted = [link for link in watch.links if link[0] in spans]
    for site, path, _ in (*watch.owed, *doubted):
        if not (entry := trees[site].entry(path) if site in trees else None):
            removed.add((site, path))  # it may be one that could not be pruned
        elif entry.type != DIR:
            again.append((site, path, entry.type))
    outcome = Fetched()
    if new or again or removed:
        errand = Errand(watch.query, new, again, removed)
        outcome = worker.call(_in_worker, catalog.options, request_of(watch), errand)
    if outcome.is_cut_short or len(outcome.failed) > _MOST_OWED:
        raise FtpcrawlError(outcome.failure)
    if not watch.only or history.CHANGED in watch.only:
        others = [link for link in watch.links if link[0] not in spans]
        links = {
            (site, path, kind): None for site, path, kind in (*others, *again, *new) if kind == LINK
        }
        watch = replace(watch, links=list(links)[-_MOST_LINKS:])
    return replace(watch, owed=outcome.failed, error=outcome.failure), outcome.news, bool(new)


def _in_worker(options: Options, request: Request, errand: Errand) -> Fetched:
    from ftpcrawl.operations.changes import errands  # which only the worker is to load

    with open_catalog(options) as catalog:
        return errands.run(catalog, request, errand)
