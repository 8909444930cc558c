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


def recode(
    catalog: Catalog, session: WriteSession, charset: str | None, categories: Categories
) -> None:
    legacy, stamp = {"site": session.site, "raw_path": {"$exists": True}}, session.revision + 1
    for collection in (catalog.directories, catalog.files):
        for documents in batched(collection.find(legacy), bulk.STEP):
            parents = {entry_id(session.site, posixpath.dirname(raw_path(d))) for d in documents}
            catalog.directories.update_many(
                {"_id": {"$in": list(parents)}}, {"$set": {"revision": stamp}}
            )
            rewrites = (
                UpdateOne({"_id": d["_id"]}, {"$set": redescribed(d, charset, categories)})
                for d in documents
            )
            bulk.write(collection, rewrites)
    changes = catalog.changes.find(legacy)
    bulk.write(catalog.changes, (_renamed(change, charset) for change in changes))
    repository.change(catalog, session.site, lambda site: bookkeeping.recoded(site, charset))


def _renamed(change: Document, charset: str | None) -> UpdateOne:
    path = decode(raw_path(change), charset)
    texts = {"path": path, "name": posixpath.basename(path)}
    return UpdateOne({"_id": change["_id"]}, {"$set": texts})
