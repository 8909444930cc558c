"""Find names through MongoDB's text index."""

from collections.abc import Iterator

from ftpcrawl.catalog.database import Catalog, Collection, Document
from ftpcrawl.catalog.words import Term

_COMMON = 300  # a term with this many matches is not counted further
_MOST_COUNTED_TERMS = 6


def matching(catalog: Catalog, terms: list[Term], limit: int | None) -> Iterator[Document]:
    """Files, then directories, that have every term; at most `limit` of each."""
    for collection in (catalog.files, catalog.directories):
        # The index reads every match of every word that it is given, so it is given the rarest.
        rarest = terms[0]
        if len(terms) > 1:
            longest = sorted(terms, key=lambda term: -len(term.keys[0]))[:_MOST_COUNTED_TERMS]
            rarest = min(longest, key=lambda term: _count(collection, term))
        filters = [{"words": {"$regex": term.pattern}} for term in terms]
        yield from collection.find({**_lookup(rarest), "$and": filters}, limit=limit or 0)


def _count(collection: Collection, term: Term) -> int:
    return collection.count_documents(_lookup(term), limit=_COMMON)


def _lookup(term: Term) -> Document:
    return {"$text": {"$search": " ".join(term.keys)}}
