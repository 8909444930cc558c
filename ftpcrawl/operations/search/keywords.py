"""Count searches, and show and hide the phrases that were searched for."""

import contextlib
from collections.abc import Iterator
from itertools import islice

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.stats import keywords
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.search import statistics
from ftpcrawl.search.ranking.results import Page


def record(catalog: Catalog, query: str, page: Page | None, mark: int | None = None) -> None:
    """Count a search if that can be done: a user who may only read can still search."""
    with contextlib.suppress(FtpcrawlError), catalog.explaining_errors():
        statistics.record(catalog, query, page, mark)


def most_searched(
    catalog: Catalog, limit: int, sharing: str = "", *, is_public: bool = False
) -> list[Document]:
    """Return the most searched phrases, or those that share a word with `sharing`."""
    return list(keywords.most_searched(catalog, limit, _words_of(sharing), is_public=is_public))


def related(catalog: Catalog, query: str, limit: int, *, is_public: bool = False) -> list[Document]:
    """Return other phrases that share a word with the query, or two adjacent Chinese characters."""
    return list(each_related(catalog, query, limit, is_public=is_public))


def each_related(
    catalog: Catalog, query: str, limit: int | None, *, is_public: bool = False
) -> Iterator[Document]:
    """Yield what `related` returns. With no limit, that is all of them."""
    most = limit + 1 if limit else 0  # to MongoDB, 0 is no limit
    found = keywords.most_searched(catalog, most, _words_of(query), is_public=is_public)
    own = statistics.phrase_of(query)
    return islice((keyword for keyword in found if keyword["_id"] != own), limit)


def _words_of(query: str) -> list[str] | None:
    return statistics.words_of(statistics.phrase_of(query)) if query.strip() else None


def hide(catalog: Catalog, phrase: str) -> bool:
    """Return False if nobody has searched for it."""
    return keywords.hide(catalog, phrase) or keywords.hide(catalog, statistics.phrase_of(phrase))
