"""Find the folder that a URL names, in the tree of an earlier time or of the latest."""

import logging
from collections.abc import Iterator
from posixpath import dirname
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.past import moments, recording
from ftpcrawl.catalog.past.past_tree import PastTree
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.categories import Categories
from ftpcrawl.errors import UsageError
from ftpcrawl.model.clock import now
from ftpcrawl.model.listings import SKIPPED
from ftpcrawl.model.names import decode, printable
from ftpcrawl.model.paths import is_within
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.tree import Tree
from ftpcrawl.operations.times import When, time_of
from ftpcrawl.rows import Row, entry_rows, plain

logger = logging.getLogger("ftpcrawl")


class Place(NamedTuple):
    site: Site
    path: bytes
    tree: PastTree


def as_of(catalog: Catalog, url: str, when: When) -> Place:
    """Return the place as it was then, with or without a folder there, or raise UsageError.

    With no time, it is as the last crawl left it.
    """
    site, typed = repository.locate(catalog, url)
    if time := time_of(when):
        tree = PastTree(catalog, site, moments.as_of(catalog, site.id, time))
        if tree.moment.is_erased_in or (site.purge and site.purge.globs):
            logger.warning("What has since been excluded from %s is left out.", site.id)
    else:
        tree = PastTree(catalog, site, _last(catalog, site), is_current=True)
    return Place(site, tree.spelled(typed), tree)


def folder_as_of(catalog: Catalog, url: str, when: When) -> Place:
    """As `as_of`, but there must have been a folder."""
    _, path, tree = place = as_of(catalog, url, when)
    if not tree.has_folder(path):
        then = f"As of {plain(tree.moment.at)}, the catalogue had" if when else "The catalogue has"
        raise UsageError(f"{then} no directory at that URL.")
    return place


def current_tree(catalog: Catalog, site: Site) -> Tree:
    """Return what the catalogue holds now. If the last moment is the same, that is read faster."""
    last = moments.latest_kept(catalog, site.id)
    if last and recording.is_recorded(catalog, site.id, last):
        return PastTree(catalog, site, last, is_current=True)
    return StoredTree(catalog, site)


def entries(catalog: Catalog, place: Place) -> Iterator[Row]:
    """Yield rows of ENTRY_FIELDS for all that is below a folder, and log where it has gaps."""
    site, top, tree = place
    classify = Categories(catalog.options.home_folder).classify
    for path, folder, files in tree.parts(top):
        if folder and path != top:
            listed = [folder.as_listed()]
            yield from entry_rows(site.id, site.address, dirname(path), listed, site.charset)
        yield from entry_rows(site.id, site.address, path, files, site.charset, classify)
    for remark in remarks(place):
        logger.warning("%s", printable(remark))


def remarks(place: Place) -> Iterator[str]:
    """Yield a sentence for each way in which the folder may be short or out of date."""
    site, path, tree = place
    incomplete = 0
    for gap in tree.gaps(path):
        if gap.is_implied and gap.status == SKIPPED:  # it only leads to a start
            continue
        if is_within(gap.path, path):
            incomplete += 1
        else:
            stale = f"{decode(path, site.charset)} may be out of date"
            yield f"{site.id}: {stale}, since {gap.text} was not listed ({gap.status})."
    if incomplete:
        yield f"{site.id}: directories that were not listed in full: {incomplete:,}."


def _last(catalog: Catalog, site: Site) -> moments.Moment:
    recording.catch_up(catalog, site.id, now())
    if last := moments.latest_kept(catalog, site.id):
        return last
    if site.lease:
        raise UsageError(f"The first crawl of {site.id} is running; wait for it, or stop it.")
    raise UsageError(f"The catalogue has nothing of {site.id}; crawl it first.")
