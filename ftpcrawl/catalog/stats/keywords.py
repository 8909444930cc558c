"""The `keywords` collection: how often each phrase was searched for. It records no one."""

from collections.abc import Iterator
from datetime import timedelta

from ftpcrawl.catalog.db.connection import SEARCHED_BY_SEVERAL, Catalog, Document
from ftpcrawl.model.clock import now

_KEPT_FOR = timedelta(days=180)  # after a phrase was last searched for


def count(catalog: Catalog, phrase: str, text: str, words: list[str], mark: int | None) -> None:
    """`phrase` is folded, and `text` is as it was typed.

    A visitor's `mark` is one of a few small numbers, always the same for one phrase. It is far
    too little to tell who searched, yet three different marks prove three different visitors.
    """
    at = now()
    update = {
        "$inc": {"count": 1},
        "$set": {"last": at, "expires": at + _KEPT_FOR},
        "$setOnInsert": {"text": text, "words": words},
        "$addToSet": {"marks": {"$each": [] if mark is None else [mark]}},
    }
    catalog.keywords.update_one({"_id": phrase}, update, upsert=True)


def most_searched(
    catalog: Catalog, limit: int, sharing: list[str] | None = None, *, is_public: bool = False
) -> Iterator[Document]:
    """With `sharing`, only the phrases that have one of those words."""
    wanted: Document = {"hidden": {"$ne": True}}
    if sharing is not None:
        wanted["words"] = {"$in": sharing}
    if is_public:
        wanted |= SEARCHED_BY_SEVERAL
    return catalog.keywords.find(wanted).sort([("count", -1), ("_id", 1)]).limit(limit)


def hide(catalog: Catalog, phrase: str) -> bool:
    """It stays hidden for as long as people go on searching for it."""
    return bool(
        catalog.keywords.update_one({"_id": phrase}, {"$set": {"hidden": True}}).matched_count
    )
