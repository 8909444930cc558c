"""Keep a directory's notes on the files whose listed times could hide a rewrite."""

from ftpcrawl.catalog.db.connection import HAS_RECENT, Catalog, Document
from ftpcrawl.catalog.entries.documents import entry_id
from ftpcrawl.model.listings import Recent


def field_of(recent: Recent) -> Document | None:
    """Return a directory's field `recent`, or None if it needs none."""
    if recent.oldest is None:
        return None
    return {
        "oldest": recent.oldest,
        "times": sorted(map(list, recent.times.items())),
        "periods": sorted(map(list, recent.periods.items())),
    }


def oldest(catalog: Catalog, site: str) -> int | None:
    """Return the earliest time that any of a site's directories has a note on."""
    wanted = {"site": site, **HAS_RECENT}
    first = catalog.directories.find_one(wanted, ["recent.oldest"], sort=[("recent.oldest", 1)])
    return first["recent"]["oldest"] if first else None


def recall(catalog: Catalog, site: str, folders: list[bytes]) -> dict[bytes, Recent]:
    paths = {entry_id(site, folder): folder for folder in folders}
    found = {}
    for each in catalog.directories.find({"_id": {"$in": list(paths)}, **HAS_RECENT}, ["recent"]):
        notes = each["recent"]
        found[paths[each["_id"]]] = Recent(
            notes["oldest"], dict(notes["times"]), dict(notes["periods"])
        )
    return found
