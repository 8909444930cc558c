"""Measure what a listing would delete, for the removal guard to judge."""

from datetime import datetime

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import totals
from ftpcrawl.catalog.entries.documents import subtree
from ftpcrawl.catalog.writing.diff import Diff
from ftpcrawl.catalog.writing.removal import removable
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.sites.removal import LARGE, Removal, held_since, is_placeholder


def hold(catalog: Catalog, diff: Diff, stored: Document, at: datetime) -> datetime | None:
    """Return when the wait began, if this listing must not delete anything yet.

    Its directories have been compared with the stored ones, and its files have not.
    """
    listing, session = diff.listing, diff.session
    files_before, files_now = stored.get("files", 0), diff.summary.files
    lost_files, lost_below = max(files_before - files_now, 0), 0
    # All the chunks of a large listing must get one answer, so only its files are counted.
    if not listing.whole:
        for gone in batched(diff.gone_directories, bulk.RANGES_PER_QUERY):
            lost_below += totals.entries_in(catalog, {"$or": [removable(session, p) for p in gone]})
    lost = lost_files + lost_below
    shown = listing.entries + listing.left_out + listing.passed_over
    is_blank = not listing.whole and all(is_placeholder(each.name) for each in shown)
    if not lost or (lost < LARGE and not is_blank):
        return None
    # A pipeline has seen each file that it drops, so those count as neither lost nor left.
    left = files_now if listing.whole else files_now - sum(e.type != DIR for e in listing.dropped)
    if is_blank:
        left = 0
    elif not listing.whole:
        below = totals.entries_in(catalog, subtree(session.site, diff.path)) - 1 - files_before
        left += below - lost_below
    removal = Removal(lost, left, diff.path in session.starts)
    return held_since(removal, stored.get("empty_since"), at)
