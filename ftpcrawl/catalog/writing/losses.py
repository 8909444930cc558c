"""Carry out the losses that a listing shows: at once, or when the judgement has let them pass."""

from collections.abc import Sequence

from pymongo import UpdateOne

from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import totals
from ftpcrawl.catalog.entries.documents import (
    children,
    children_prefix,
    in_ranges,
    raw_path,
    subtree,
)
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.catalog.writing import removal, withholding
from ftpcrawl.catalog.writing.diff import OF_AN_INCOMPLETE_ONE
from ftpcrawl.model.globs import Inclusion
from ftpcrawl.model.listings import DENIED


def carry_out(
    catalog: Catalog,
    session: WriteSession,
    directories: Sequence[Document],
    included: Inclusion | None,
) -> None:
    """Delete what is missing from a few hundred directories, and only then complete them."""
    for is_news in (True, False):
        paths = [raw_path(each) for each in directories if each["loss"]["is_news"] == is_news]
        if not paths:
            continue
        missing = in_ranges(children(children_prefix(session.site, path)) for path in paths)
        missing["filter"]["missing.generation"] = session.generation
        removal.remove_files(catalog, session, catalog.files.find(**missing), recorded=is_news)
        # Small batches, or the server would drop the cursor while large subtrees are deleted.
        for gone in catalog.directories.find(**missing).batch_size(bulk.RANGES_PER_QUERY):
            if gone["missing"]["is_dropped"]:
                withholding.take_out_subtree(catalog, session, raw_path(gone))
            else:
                remove_directory(catalog, session, raw_path(gone), included, recorded=is_news)
    uncounted = [raw_path(each) for each in directories if "files" not in each["loss"]["then"]]
    totals.recount(catalog, session.site, uncounted)
    bulk.write(catalog.directories, (_completion(session, each) for each in directories))


def _completion(session: WriteSession, directory: Document) -> UpdateOne:
    fields = directory["loss"]["then"] | {"revision": session.revision + 1}
    stale = {name: True for name in OF_AN_INCOMPLETE_ONE if name not in fields}
    # If it has been reopened meanwhile, its entries are not to be vouched for.
    selector = {"_id": directory["_id"], "generation": session.generation}
    return UpdateOne(selector, {"$set": fields, "$unset": stale})


def remove_directory(
    catalog: Catalog,
    session: WriteSession,
    path: bytes,
    included: Inclusion | None,
    *,
    recorded: bool,
) -> None:
    """Delete as much of a directory that is gone as this crawl has a say in."""
    if session.is_import and holds_crawled(catalog, session.site, path):
        return
    withholding.put_back_below(catalog, session, path)  # they are gone too
    if included and not included.matches(path):
        removal.remove_included(catalog, session, path, included, recorded=recorded)
    else:
        removal.remove_subtree(catalog, session, path, recorded=recorded)


def was_crawled(directory: Document) -> bool:
    is_refused = directory.get("status") == DENIED
    return ("files" in directory or is_refused) and not directory.get("imported")


def holds_crawled(catalog: Catalog, site: str, path: bytes) -> bool:
    below = catalog.directories.find(subtree(site, path), ["status", "files", "imported"])
    return any(map(was_crawled, below))
