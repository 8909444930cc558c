"""The stored files that a listing with rough sizes and times need not ask about again."""

from datetime import datetime, timedelta

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries.documents import entry_id, entry_of
from ftpcrawl.model.entries import FILE, MINUTE, SECOND, Entry
from ftpcrawl.model.sites.site import Site

# Its listed minute, and then as long as a server's clock may be slow.
_OPEN_FOR = timedelta(minutes=1 + 5)


def recall(catalog: Catalog, site: Site, paths: list[bytes]) -> dict[bytes, Entry]:
    """Return those that were last seen too late for a rewrite to have kept their minute."""
    by_id = {entry_id(site.id, path): path for path in paths}
    wanted = {
        "_id": {"$in": list(by_id)},
        "type": FILE,
        "mtime_precision": {"$in": [MINUTE, SECOND]},
    }
    return {
        by_id[file["_id"]]: entry_of(file)
        for file in catalog.files.find(wanted, {"words": False})
        if file["mtime"] + _OPEN_FOR < _last_seen(file, site)
    }


def _last_seen(file: Document, site: Site) -> datetime:
    times: list[datetime | None] = [file["first_seen"], file.get("replaced"), site.listed_since]
    return max(filter(None, times))
