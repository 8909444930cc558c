"""Count searches, and show and hide the phrases that were searched for."""

import contextlib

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
    words = statistics.words_of(statistics.phrase_of(sharing)) if sharing.strip() else None
    return list(keywords.most_searched(catalog, limit, words, is_public=is_public))


def related(catalog: Catalog, query: str, limit: int, *, is_public: bool = False) -> list[Document]:
    """Return other phrases that share a word with the query, or two adjacent Chinese characters."""
    found = most_searched(catalog, limit + 1, query, is_public=is_public)
    return [keyword for keyword in found if keyword["_id"] != statistics.phrase_of(query)][:limit]


def hide(catalog: Catalog, phrase: str) -> bool:
    """Return False if nobody has searched for it."""
    return keywords.hide(catalog, phrase) or keywords.hide(catalog, statistics.phrase_of(phrase))
