"""Bring a database of an older format up to date. Each step can be repeated after a crash."""

from collections.abc import Callable
from urllib.parse import unquote_to_bytes

from pymongo import UpdateOne

from ftpcrawl.catalog.db import bulk
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries import history
from ftpcrawl.catalog.entries.documents import entry_id
from ftpcrawl.listing.entries import DIR


def _from_1(catalog: Catalog) -> None:
    """Entries gain `added`, as far back as the history goes, and sites gain `published`."""
    for collection, kind in ((catalog.directories, DIR), (catalog.files, {"$ne": DIR})):
        additions = catalog.changes.find({"change": history.ADDED, "type": kind})
        operations = (
            UpdateOne(
                {"_id": entry_id(change["site"], unquote_to_bytes(change["key"]))},
                {"$max": {"added": change["at"]}},
            )
            for change in additions
        )
        bulk.write(collection, operations)
    unset = {"published": {"$exists": False}}
    is_open = {"user": "", "discovered": {"$ne": True}}
    catalog.sites.update_many({**unset, **is_open}, {"$set": {"published": ["/"]}})
    catalog.sites.update_many(unset, {"$set": {"published": []}})


STEPS: dict[int, Callable[[Catalog], None]] = {1: _from_1}
