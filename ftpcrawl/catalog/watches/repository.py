"""The documents of cursors and watches."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import fields
from datetime import datetime

from pymongo.errors import DuplicateKeyError

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.watches.locks import holding, is_held
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.positions import Position, Positions
from ftpcrawl.model.sites.site import FailedTest
from ftpcrawl.model.watch import Backlog, News, Watch

PAUSED = {"paused": True}  # in the document of a paused watch; `save` leaves it alone
# Each field's name in a document. Every collection has its encrypted secret in `password`.
_STORED_AS = {
    each.name: each.name
    for each in fields(Watch)
    if each.name not in ("name", "positions", "backlogs", "failed_test", *PAUSED)
} | {"encrypted_url": "password", "sites_known_down": "down"}


@contextlib.contextmanager
def cursor(catalog: Catalog, name: str, site: str | None) -> Iterator[Document]:
    """Yield its `positions`, and when it `moved`. They are stored only if the block ends well.

    It reads this one site, or with None all.
    """
    cursors = catalog.database.cursors
    read_by_it = {"$setOnInsert": {"positions": []}, "$addToSet": {"sites": site}}
    cursors.update_one({"_id": name}, read_by_it, upsert=True)
    with holding(catalog, cursors, name) as document:
        if not document:
            raise FtpcrawlError(f"Another process, or an unfinished loop, has the cursor {name!r}.")
        state: Document = {"positions": _positions(document), "moved": document.get("moved")}
        yield state
        update = {"positions": _listed(state["positions"]), "moved": catalog.server_time()}
        cursors.update_one({"_id": name}, {"$set": update})


def positions_on(catalog: Catalog, site: str) -> Iterator[Positions]:
    """Yield the positions of each cursor and watch that reads this site's changes."""
    either = {"$in": [site, None]}  # None also matches a cursor that has not said what it reads
    yield from map(_positions, catalog.database.cursors.find({"sites": either}))
    of_entries = {"site": either, "states": {"$ne": True}}
    for watch in catalog.database.watches.find(of_entries):
        yield from map(_positions, _readers_in(watch))


def all_watches(catalog: Catalog) -> list[Watch]:
    return list(map(_watch, catalog.database.watches.find().sort("_id")))


def free(catalog: Catalog, at: datetime) -> list[Watch]:
    """Return the watches that no process is delivering."""
    return [_watch(each) for each in catalog.database.watches.find() if not is_held(each, at)]


def find(catalog: Catalog, name: str) -> Watch:
    if not (document := catalog.database.watches.find_one({"_id": name})):
        raise UsageError(
            f"There is no watch {name!r}; `ftpcrawl watch list` shows those there are."
        )
    return _watch(document)


def add(catalog: Catalog, watch: Watch) -> None:
    try:
        catalog.database.watches.insert_one({"_id": watch.name, **_document(watch)})
    except DuplicateKeyError:
        raise UsageError(f"There is a watch {watch.name!r} already; remove it first.") from None


def remove(catalog: Catalog, watch: Watch) -> None:
    catalog.database.watches.delete_one({"_id": watch.name})


def resume(catalog: Catalog, watch: Watch) -> None:
    catalog.database.watches.update_one({"_id": watch.name}, {"$unset": PAUSED})


def record_test(catalog: Catalog, watch: Watch, error: str | None) -> None:
    """It needs no lock, since `save` leaves the field alone."""
    failed = [error, catalog.server_time()] if error else None
    catalog.database.watches.update_one({"_id": watch.name}, {"$set": {"failed_test": failed}})


@contextlib.contextmanager
def held(catalog: Catalog, name: str) -> Iterator[Watch | None]:
    """Yield the watch, which may then be saved, or None if another process has it."""
    with holding(catalog, catalog.database.watches, name) as document:
        yield _watch(document) if document else None


def save(catalog: Catalog, watch: Watch) -> None:
    # One of the same name that was added meanwhile has no lock.
    selector = {"_id": watch.name, "lock": {"$exists": True}}
    catalog.database.watches.update_one(selector, {"$set": _document(watch)})


def rewind_to_sites(catalog: Catalog) -> None:
    """A backup reads the sites first, so a reader in it may be further on than they are."""
    revisions = {site["_id"]: site["revision"] for site in catalog.sites.find({}, ["revision"])}
    for collection in (catalog.database.cursors, catalog.database.watches):
        for each in collection.find():
            for reader in _readers_in(each):
                places = reader["positions"]
                reader["positions"] = [[s, at, min(n, revisions.get(s, 0))] for s, at, n in places]
            update = {"$set": _places_of(each), "$unset": {"lock": True}}
            collection.update_one({"_id": each["_id"]}, update)


def skip_history(catalog: Catalog, *, but: Sequence[str]) -> None:
    """Move every other watch to the present, since the past of a restored site is no news to it."""
    sites = catalog.sites.find({}, ["added", "revision"])
    present = [[site["_id"], site["added"], site["revision"]] for site in sites]
    for watch in catalog.database.watches.find({"_id": {"$nin": list(but)}}):
        for reader in _readers_in(watch):
            reader["positions"] = present
        catalog.database.watches.update_one({"_id": watch["_id"]}, {"$set": _places_of(watch)})


def _readers_in(document: Document) -> list[Document]:
    """Return its parts that have positions: itself, and the backlog of each of its receivers."""
    return [document, *document.get("backlogs", ())]


def _places_of(document: Document) -> Document:
    return {name: document[name] for name in ("positions", "backlogs") if name in document}


def _watch(document: Document) -> Watch:
    values = {name: document[key] for name, key in _STORED_AS.items() if key in document}
    values["backlogs"] = [
        Backlog(each["receiver"], _positions(each), News(**each["news"]), each["failures"])
        for each in document.get("backlogs", ())
    ]
    if failed := document.get("failed_test"):
        values["failed_test"] = FailedTest(*failed)
    paused = document.get("paused", False)
    return Watch(document["_id"], positions=_positions(document), paused=paused, **values)


def _document(watch: Watch) -> Document:
    values = {key: getattr(watch, name) for name, key in _STORED_AS.items()}
    values["backlogs"] = [
        each._asdict() | {"positions": _listed(each.positions), "news": each.news._asdict()}
        for each in watch.backlogs
    ]
    return values | {"positions": _listed(watch.positions)}


def _positions(document: Document) -> Positions:
    return {site: Position(*rest) for site, *rest in document["positions"]}


def _listed(positions: Positions) -> list[list[object]]:
    """A site's id has dots, which do not belong in the name of a field."""
    return [[site, *position] for site, position in positions.items()]
