"""Tell which listings must leave their removals to the end of the crawl, and mark what those lack.

Each entry that such a listing lacks is marked `missing`, and its directory is given a `loss`. Both
name the crawl's generation. They are stored, so a resumed crawl judges them too.
"""

from collections.abc import Sequence

from pymongo import UpdateMany, UpdateOne

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import totals
from ftpcrawl.catalog.entries.documents import children, entry_id, subtree
from ftpcrawl.catalog.writing.diff import Diff
from ftpcrawl.catalog.writing.removal import removable
from ftpcrawl.model.entries import DIR, LINK
from ftpcrawl.model.sites.removal import LARGE, Removal, is_doubtful, is_placeholder, is_slight


def review(catalog: Catalog, diff: Diff, stored: Document) -> None:
    """Decide whether it postpones. Its directories have been compared, and its files have not."""
    listing, gone = diff.listing, diff.gone_directories
    lost_below = 0
    for some in batched(gone, bulk.RANGES_PER_QUERY):
        below = [removable(diff.session, path) for path in some]
        lost_below += totals.entries_in(catalog, {"$or": below})
    lost = _files_lost(catalog, diff, stored) + lost_below
    left = _files_left(diff)
    # All the chunks of a large listing must get one answer.
    diff.postpones = bool(listing.doubt or listing.whole) or not is_slight(Removal(lost, left))
    if not (diff.postpones and lost_below):
        return
    # A folder whose name a file has taken must go before the history tells of that file.
    retyped = list(filter(diff.shows, gone))
    if retyped and lost >= LARGE:
        stored_below = totals.entries_in(catalog, subtree(diff.session.site, diff.path))
        left += stored_below - 1 - stored.get("files", 0) - lost_below
        if is_doubtful(Removal(lost, left)):
            retyped = []
    diff.missing_directories = list(set(gone).difference(retyped))
    diff.gone_directories = retyped


def mark_files(catalog: Catalog, diffs: Sequence[Diff]) -> None:
    """Mark the files that have been found missing so far, and let go of them."""
    operations = []
    for diff in diffs:
        update = {"$set": {"missing": {"generation": diff.session.generation}}}
        for ids in batched(diff.missing_files, bulk.STEP):
            operations.append(UpdateMany({"_id": {"$in": ids}}, update))
        diff.marked_files += len(diff.missing_files)
        diff.missing_files = []
    bulk.write(catalog.files, operations)


def mark_directories(catalog: Catalog, diffs: Sequence[Diff]) -> None:
    def operation(diff: Diff, path: bytes) -> UpdateOne:
        mark = {"generation": diff.session.generation, "is_dropped": diff.drops(path)}
        return UpdateOne({"_id": entry_id(diff.session.site, path)}, {"$set": {"missing": mark}})

    operations = (operation(diff, path) for diff in diffs for path in diff.missing_directories)
    bulk.write(catalog.directories, operations)


def loss(catalog: Catalog, diff: Diff, stored: Document, *, is_news: bool) -> Document | None:
    """Return what the judgement needs to know of a listing, or None if nothing is missing."""
    generation = diff.session.generation
    files, has_directories = diff.marked_files, bool(diff.missing_directories)
    if diff.listing.whole:  # its earlier chunks have left marks too
        marked = {**children(diff.prefix), "missing.generation": generation}
        files = catalog.files.count_documents(marked)
        has_directories = bool(catalog.directories.find_one(marked, ["_id"]))
    # A narrowed listing marks only what is included, but is judged by all that it shows.
    files = max(files, _files_lost(catalog, diff, stored))
    if not (files or has_directories):
        return None
    earlier = stored.get("loss", {})
    is_repeated = earlier.get("digest") == diff.digest
    return {
        "generation": generation,
        "digest": diff.digest,
        "first_generation": earlier["first_generation"] if is_repeated else generation,
        "files": files,
        "files_left": _files_left(diff),
        "is_blank": _is_blank(diff),
        "doubt": diff.listing.doubt,
        "is_news": is_news,
        "is_large": earlier.get("is_large", False),
    }


def _files_lost(catalog: Catalog, diff: Diff, stored: Document) -> int:
    """A link that now shows as a folder is not lost, and nor is a file that the listing hides."""
    lost, listing = int(stored.get("files", 0)) - diff.summary.files, diff.listing
    unseen: list[Document] = []
    if listing.hides_dot_files:
        unseen.append({"name": {"$regex": r"^\."}})
    if listing.hides_links:
        unseen.append({"type": LINK})
    if lost > 0 and unseen:
        lost -= catalog.files.count_documents({**children(diff.prefix), "$or": unseen})
    return max(lost, 0)


def _files_left(diff: Diff) -> int:
    """A pipeline has seen each file that it drops, so those count as neither lost nor left."""
    if diff.listing.whole:
        return diff.summary.files
    if _is_blank(diff):
        return 0
    return diff.summary.files - sum(entry.type != DIR for entry in diff.listing.dropped)


def _is_blank(diff: Diff) -> bool:
    listing = diff.listing
    shown = listing.entries + listing.left_out + listing.passed_over
    return not listing.whole and all(is_placeholder(each.name) for each in shown)
