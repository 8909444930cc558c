"""Unordered bulk writes that can be repeated."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from pymongo import UpdateOne
from pymongo.errors import BulkWriteError

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db.connection import Collection, Document

RANGES_PER_QUERY = 200
STEP = 2_000  # documents to hold at a time
_DUPLICATE_KEY = 11_000
_SLICE = 1_000
_WRITERS = 2
# What an entry keeps when it is found again: its past, and its state as a directory.
_SET_ONCE = ("_id", "first_seen", "added", "status", "depth", "tracked")

_executor = ThreadPoolExecutor(_WRITERS, "mongodb")


def insert(collection: Collection, documents: Iterable[Document]) -> None:
    """A document that is already there is updated."""
    _in_slices(_insert, collection, documents)


def insert_new(collection: Collection, documents: Iterable[Document]) -> None:
    """A document that is already there stays as it is."""
    _in_slices(_insert_new, collection, documents)


def write(collection: Collection, operations: Iterable[Any]) -> None:
    _in_slices(_write, collection, operations)


def id_batches(collection: Collection, query: Document) -> Iterator[Document]:
    """Selectors for the matches, some at a time: one command on millions would time out."""
    for batch in batched(collection.find(query, {"_id": True}).batch_size(STEP), STEP):
        yield {"_id": {"$in": [document["_id"] for document in batch]}}


def delete(collection: Collection, query: Document) -> None:
    for selector in id_batches(collection, query):
        collection.delete_many(selector)


def _in_slices(function: Any, collection: Collection, items: Iterable[Any]) -> None:
    """The server works on earlier slices while later ones are being made."""
    running: deque[Future[None]] = deque()
    try:
        for batch in batched(items, _SLICE):
            running.append(_executor.submit(function, collection, batch))
            if len(running) > _WRITERS:
                running.popleft().result()
        while running:
            running.popleft().result()
    finally:
        for future in running:  # after a failure, nothing may still land behind a retry
            future.exception()


def _insert(collection: Collection, documents: list[Document]) -> None:
    if present := _insert_new(collection, documents):
        _write(collection, [_as_update(document) for document in present])


def _insert_new(collection: Collection, documents: list[Document]) -> list[Document]:
    """Return those that were already there."""
    try:
        collection.insert_many(documents, ordered=False)
    except BulkWriteError as error:
        failures = error.details["writeErrors"]
        if error.details["writeConcernErrors"] or any(
            f["code"] != _DUPLICATE_KEY for f in failures
        ):
            raise
        return [documents[failure["index"]] for failure in failures]
    return []


def _as_update(document: Document) -> UpdateOne:
    fields = {k: v for k, v in document.items() if k not in _SET_ONCE and v is not None}
    return UpdateOne({"_id": document["_id"]}, {"$set": fields})


def _write(collection: Collection, operations: list[Any]) -> None:
    collection.bulk_write(operations, ordered=False)
