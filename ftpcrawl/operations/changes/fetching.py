"""Fetch a watch's files into its folder."""

from dataclasses import replace
from pathlib import Path

from ftpcrawl import worker
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries import history
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import repository
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.entries import DIR, LINK
from ftpcrawl.model.watch import News, Watch
from ftpcrawl.operations import tasks
from ftpcrawl.operations.changes.watched import Spans, Watched
from ftpcrawl.operations.files.requests import Request

_MOST_OWED, _MOST_LINKS = 1_000, 10_000


def fetch(
    catalog: Catalog, watch: Watch, watched: Watched, spans: Spans
) -> tuple[Watch, News, bool]:
    """Return the watch afterwards, what came of its files, and whether any of them was new.

    Raises FtpcrawlError if the run as a whole has failed, so that it must be made again.
    """
    new = watched.files(spans)
    sites = {site.id: site for site in repository.all_sites(catalog)}
    # A link has no change of its own when the file behind it is rewritten.
    doubted = [link for link in watch.links if link[0] in spans]
    again = [
        (site, path, entry.type)
        for site, path, _ in (*watch.owed, *doubted)
        if site in sites
        and (entry := StoredTree(catalog, sites[site]).entry(path))
        and entry.type != DIR
    ]
    outcome = tasks.Fetched(None, [], News())
    if new or again:
        request = Request(Path(watch.folder or ""))
        outcome = worker.call(tasks.get_changed, catalog.options, request, watch, [*new, *again])
    if outcome.failure and not 0 < len(outcome.failed) <= _MOST_OWED:
        raise FtpcrawlError(outcome.failure)
    if not watch.only or history.CHANGED in watch.only:
        others = [link for link in watch.links if link[0] not in spans]
        links = {
            (site, path, kind): None for site, path, kind in (*others, *again, *new) if kind == LINK
        }
        watch = replace(watch, links=list(links)[-_MOST_LINKS:])
    return replace(watch, owed=outcome.failed, error=outcome.failure), outcome.news, bool(new)
