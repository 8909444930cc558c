"""The `keywords` collection: how often each phrase was searched for. It records no one."""

from collections.abc import Iterator
from datetime import timedelta

from ftpcrawl.catalog.claims import now
from ftpcrawl.catalog.database import Catalog, Document

_KEPT_FOR = timedelta(days=180)  # after a phrase was last searched for


def count(
    catalog: Catalog, phrase: str, text: str, words: list[str], *, is_new_visitor: bool = False
) -> None:
    """`phrase` is folded, and `text` is as it was typed."""
    at = now()
    update = {
        "$inc": {"count": 1, "visitors": int(is_new_visitor)},
        "$set": {"last": at, "expires": at + _KEPT_FOR},
        "$setOnInsert": {"text": text, "words": words},
    }
    catalog.keywords.update_one({"_id": phrase}, update, upsert=True)


def most_searched(
    catalog: Catalog, limit: int, sharing: list[str] | None = None, least_visitors: int = 0
) -> Iterator[Document]:
    """With `sharing`, only the phrases that have one of those words."""
    wanted: Document = {"hidden": {"$ne": True}}
    if sharing is not None:
        wanted["words"] = {"$in": sharing}
    if least_visitors:
        wanted["visitors"] = {"$gte": least_visitors}
    return catalog.keywords.find(wanted).sort([("count", -1), ("_id", 1)]).limit(limit)


def hide(catalog: Catalog, phrase: str) -> bool:
    """It stays hidden for as long as people go on searching for it."""
    return bool(
        catalog.keywords.update_one({"_id": phrase}, {"$set": {"hidden": True}}).matched_count
    )
