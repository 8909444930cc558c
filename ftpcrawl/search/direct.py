"""Run a parsed query on MongoDB's text index, which knows whole words of names."""

import re
from datetime import UTC, datetime

from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.catalog.entries.text_search import Keys, TextQuery
from ftpcrawl.catalog.entries.words import phrase_pattern, terms_of
from ftpcrawl.model.entries import DIR
from ftpcrawl.rows import FOLDERS
from ftpcrawl.search.index.matching import WORD
from ftpcrawl.search.query.ast import (
    AllOf,
    Among,
    AnyOf,
    Between,
    Node,
    Not,
    QueryError,
    Text,
    asks_inside,
)

_COLUMNS = {
    "name": ("name", 1),
    "size": ("size", -1),
    "date": ("mtime", -1),
    "site": ("site", 1),
    "path": ("path", 1),
}
_LAST_SECOND = 253_402_300_799  # of the year 9999


def translate(node: Node, sort: str | None = None, *, is_reversed: bool = False) -> TextQuery:
    if asks_inside(node):
        raise _cannot("search inside files")
    conditions, choices = _conditions(node), _lookups(node)
    if not choices:
        raise _cannot("search without a word that every match has")
    if sort is None:
        return TextQuery(choices, conditions, None)
    if sort not in _COLUMNS:
        raise _cannot(f"sort by {sort}")
    column, direction = _COLUMNS[sort]
    return TextQuery(choices, conditions, (column, -direction if is_reversed else direction))


def _cannot(what: str) -> QueryError:
    return QueryError(f"MongoDB's text index cannot {what}; a plain `ftpcrawl search` can.")


def _conditions(node: Node) -> Document:
    match node:
        case Text():
            return _words(node)
        case AllOf(parts):
            return {"$and": list(map(_conditions, parts))}
        case AnyOf(parts):
            return {"$or": list(map(_conditions, parts))}
        case Not(part):
            return {"$nor": [_conditions(part)]}
        case Among("ext", values):
            endings = {"$regex": rf"\.(?:{'|'.join(map(re.escape, values))})$", "$options": "i"}
            by_name = {"name": endings, "type": {"$ne": None}}
            return {"$or": [{"ext": {"$in": list(values)}}, by_name]}
        case Among(field, values):
            # A directory's document has neither a type nor a category.
            absent = {"type": DIR, "category": FOLDERS}.get(field)
            return {field: {"$in": [None if value == absent else value for value in values]}}
        case Between(field, low, high):
            ends = {name: end for name, end in (("$gte", low), ("$lte", high)) if end is not None}
            return {field: ends if field == "size" else {k: _date(v) for k, v in ends.items()}}
    raise _cannot("search within a folder")


def _words(text: Text) -> Document:
    if text.is_glob:
        raise _cannot(f"match the glob `{text.typed}`")
    if text.place not in ("anywhere", "word"):
        raise _cannot(f"match `{text.place}:{text.typed}`, since it has only whole words of names")
    patterns = [term.pattern for term in terms_of(text.typed)]
    if len(WORD.findall(text.folded)) > 1:  # curl-1.2 is not curl-2.1
        patterns.append(phrase_pattern(text.typed))
    # Punctuation alone, as in `Artist - Title`, has no word.
    tests = [{"words": {"$regex": pattern}} for pattern in patterns]
    literal = {"name": {"$regex": re.escape(text.typed)}}
    return {"$and": tests} if len(tests) > 1 else tests[0] if tests else literal


def _lookups(node: Node) -> list[Keys]:
    """Sets of keys, any one of which leads the text index to every match."""
    match node:
        case Text():
            return [term.keys for term in terms_of(node.typed)]
        case AllOf(parts):
            return [keys for part in parts for keys in _lookups(part)]
        case AnyOf(parts) if all(choices := list(map(_lookups, parts))):
            return [tuple(key for each in choices for key in max(each, key=lambda k: len(k[0])))]
    return []


def _date(seconds: int) -> datetime:
    return datetime.fromtimestamp(min(max(seconds, 0), _LAST_SECOND), UTC)
