"""Read a site's stored names that are not UTF-8 in another charset."""

import posixpath

from pymongo import UpdateOne

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.documents import entry_id, raw_path, redescribed
from ftpcrawl.catalog.entries.write_session import WriteSession
from ftpcrawl.catalog.sites import repository
from ftpcrawl.config.categories import Categories
from ftpcrawl.model.names import decode
from ftpcrawl.model.sites import bookkeeping

_RAW_FIELDS = ("raw_path", "raw_target")


def recode(
    catalog: Catalog, session: WriteSession, charset: str | None, categories: Categories
) -> None:
    reread(catalog, session.site, session.revision + 1, charset, categories)
    repository.change(catalog, session.site, lambda site: bookkeeping.recoded(site, charset))


def reread(
    catalog: Catalog, site: str, revision: int, charset: str | None, categories: Categories
) -> None:
    """Rewrite the names whose text is another now, for readers that come after that revision."""
    legacy = {"site": site, "raw_path": {"$exists": True}}
    for collection in (catalog.directories, catalog.files):
        for documents in batched(collection.find(legacy), bulk.STEP):
            updates = [(d, u) for d in documents if (u := _update(d, charset, categories))]
            parents = {entry_id(site, posixpath.dirname(raw_path(d))) for d, _ in updates}
            catalog.directories.update_many(
                {"_id": {"$in": list(parents)}}, {"$set": {"revision": revision}}
            )
            bulk.write(collection, (UpdateOne({"_id": d["_id"]}, u) for d, u in updates))
    changes = catalog.changes.find(legacy)
    bulk.write(catalog.changes, (_renamed(change, charset) for change in changes))


def _update(document: Document, charset: str | None, categories: Categories) -> Document | None:
    fields = redescribed(document, charset, categories)
    if stale := [name for name in _RAW_FIELDS if name in document and name not in fields]:
        return {"$set": fields, "$unset": dict.fromkeys(stale, True)}
    return None if fields.items() <= document.items() else {"$set": fields}


def _renamed(change: Document, charset: str | None) -> UpdateOne:
    path = decode(raw_path(change), charset)
    texts = {"path": path, "name": posixpath.basename(path)}
    return UpdateOne({"_id": change["_id"]}, {"$set": texts})
