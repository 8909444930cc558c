"""Directories whose stored entries cannot be trusted, because they were written with no lease.

Whoever finds that out may not mend them, since the site can have another writer by then. So they
are noted, and the next writer deals with them.
"""

from collections.abc import Iterable
from dataclasses import replace

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.documents import children, children_prefix, entry_id
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.catalog.writing import removal


def notes(site: str, paths: Iterable[bytes]) -> Iterable[Document]:
    return ({"site": site, "paths": batch} for batch in batched(paths, bulk.RANGES_PER_QUERY))


def report(catalog: Catalog, site: str, paths: list[bytes]) -> None:
    bulk.insert(catalog.suspects, notes(site, paths))
    _reopen(catalog, site, paths)  # meanwhile, they do not pass for complete
    if not catalog.sites.find_one({"_id": site}):  # it was removed, so no writer will come
        settle(catalog, WriteSession(site, [], 0, 0))
        catalog.tombstones.delete_many({"site": site})


def reopen_all(catalog: Catalog) -> None:
    """Keep every noted directory from passing for complete, as after a restore."""
    for note in catalog.suspects.find():
        _reopen(catalog, note["site"], note["paths"])


def sites_with_any(catalog: Catalog) -> list[str]:
    return catalog.suspects.distinct("site")


def settle(catalog: Catalog, session: WriteSession) -> bool:
    """Have each listed again, or cleared if it is gone. Return whether there was any."""
    notes = catalog.suspects.find({"site": session.site})
    for note in notes:
        session.has_changed = True
        ids = _reopen(catalog, session.site, note["paths"])
        present = set(catalog.directories.distinct("_id", {"_id": {"$in": list(ids)}}))
        for path in (path for id_, path in ids.items() if id_ not in present):
            # What is above a start directory need not have a document, and the start is spared.
            others = replace(session, starts=[start for start in session.starts if start != path])
            removal.remove_subtree(catalog, others, path, recorded=False)
            catalog.files.delete_many(children(children_prefix(session.site, path)))
            bulk.write(catalog.tombstones, [removal.tombstone(session, path)])
        catalog.suspects.delete_one({"_id": note["_id"]})
    return notes.retrieved > 0


def _reopen(catalog: Catalog, site: str, paths: list[bytes]) -> dict[bytes, bytes]:
    ids = {entry_id(site, path): path for path in paths}
    catalog.directories.update_many({"_id": {"$in": list(ids)}}, removal.REOPEN)
    return ids
