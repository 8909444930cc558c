"""Find names through MongoDB's text index."""

import heapq
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

from bson import json_util

from ftpcrawl.catalog.db.connection import Catalog, Collection, Document

Keys = tuple[str, ...]
_COMMON = 300  # a lookup with this many matches is not counted further
_MOST_COUNTED = 6


class TextQuery(NamedTuple):
    lookups: list[Keys]  # any one of these leads to every match
    conditions: Document
    sort: tuple[str, int] | None


def matching(catalog: Catalog, query: TextQuery, limit: int | None) -> Iterator[Document]:
    """Files, then directories, unless they are sorted; at most `limit` of each."""
    cursors = [
        collection.find(
            _filter(collection, query), limit=limit or 0, sort=query.sort and [query.sort]
        )
        for collection in (catalog.files, catalog.directories)
    ]
    if not query.sort:
        return itertools.chain(*cursors)
    column, direction = query.sort

    def key(document: Document) -> tuple[Any, ...]:
        return () if document.get(column) is None else (document[column],)

    return heapq.merge(*cursors, key=key, reverse=direction < 0)


def as_json(catalog: Catalog, query: TextQuery) -> str:
    """The filter for each collection, in MongoDB's Extended JSON."""
    collections = (catalog.files, catalog.directories)
    return json_util.dumps({each.name: _filter(each, query) for each in collections})


def as_mongosh(catalog: Catalog, query: TextQuery, limit: int | None) -> Iterator[str]:
    for collection in (catalog.files, catalog.directories):
        wanted = json_util.dumps(_filter(collection, query), ensure_ascii=False)
        wanted = f"EJSON.deserialize({wanted})" if '{"$date"' in wanted else wanted
        order = f".sort({json_util.dumps(dict([query.sort]))})" if query.sort else ""
        yield f"db.{collection.name}.find({wanted}){order}{f'.limit({limit})' if limit else ''}"


def _filter(collection: Collection, query: TextQuery) -> Document:
    # The index reads every match of every word that it is given, so it is given the rarest.
    longest = sorted(query.lookups, key=lambda keys: -len(keys[0]))[:_MOST_COUNTED]
    if len(longest) > 1:
        longest.sort(key=lambda keys: collection.count_documents(_lookup(keys), limit=_COMMON))
    return {**_lookup(longest[0]), **query.conditions}


def _lookup(keys: Keys) -> Document:
    return {"$text": {"$search": " ".join(keys)}}
