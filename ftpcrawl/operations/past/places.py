"""Find the folder that a URL names, in the tree of an earlier time or of the latest."""

import logging
from collections.abc import Iterator
from posixpath import dirname
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.past import moments, recording
from ftpcrawl.catalog.past.moments import Moment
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
    tree: Tree
    moment: Moment | None  # None if the tree is that of a first crawl which is still running


def as_of(catalog: Catalog, url: str, when: When) -> Place:
    """Return the place as it was then, with or without a folder there, or raise UsageError.

    With no time, it is as the last crawl left it.
    """
    site, typed = repository.locate(catalog, url)
    time = time_of(when)
    moment = moments.as_of(catalog, site.id, time) if time else _last(catalog, site)
    tree: Tree = StoredTree(catalog, site)
    if moment:
        tree = PastTree(catalog, site, moment, is_current=not time)
        if time and (moment.is_erased_in or (site.purge and site.purge.globs)):
            logger.warning("What has since been excluded from %s is left out.", site.id)
    return Place(site, tree.spelled(typed), tree, moment)


def folder_as_of(catalog: Catalog, url: str, when: When) -> Place:
    """As `as_of`, but there must have been a folder."""
    _, path, tree, moment = place = as_of(catalog, url, when)
    if tree.has_folder(path):
        return place
    if when and moment:
        raise UsageError(f"As of {plain(moment.at)}, the catalogue had no directory at that URL.")
    raise UsageError("The catalogue has no directory at that URL; crawl it first.")


def current_tree(catalog: Catalog, site: Site) -> Tree:
    """Return what the catalogue holds now. If the last moment is the same, that is read faster."""
    last = moments.latest_kept(catalog, site.id)
    if last and recording.is_recorded(catalog, site.id, last):
        return PastTree(catalog, site, last, is_current=True)
    return StoredTree(catalog, site)


def entries(catalog: Catalog, place: Place) -> Iterator[Row]:
    """Yield rows of ENTRY_FIELDS for all that is below a folder, and log where it has gaps."""
    site, top, tree, _ = place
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
    site, path, tree, _ = place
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


def _last(catalog: Catalog, site: Site) -> Moment | None:
    """A first crawl only adds, so what it has stored so far can be read while it goes on."""
    recording.catch_up(catalog, site.id, now())
    last = moments.latest_kept(catalog, site.id)
    if not last and site.lease and site.last_success:
        raise UsageError(f"{site.id} is being crawled, and has no recorded past; try again later.")
    return last
