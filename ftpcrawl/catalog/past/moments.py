"""A moment is a state of a site's tree that has been recorded. Each crawl ends with one.

A site's moments are numbered, so that a wrong clock cannot put them out of order. A moment's
document is written after its folders' versions, so whoever finds it can read all of them.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.errors import UsageError
from ftpcrawl.model.clock import is_believable, now
from ftpcrawl.rows import plain


class Moment(NamedTuple):
    site: str
    number: int  # from 1
    at: datetime
    crawled: datetime | None  # the end of the last crawl that had got through
    revision: int  # every write with this revision or a lower one is in it
    starts: list[bytes]
    excludes: list[str]  # the globs of what it would lack, had that been on the server
    has_changes: bool  # since the moment before
    is_kept: bool = True  # False if the history was off; it then only ends the moment before
    is_erased_in: bool = False  # a later exclude has taken some entries out of the site's past


def add(catalog: Catalog, moment: Moment) -> None:
    selector = {"site": moment.site, "number": moment.number}
    catalog.moments.replace_one(selector, moment._asdict(), upsert=True)


def latest(catalog: Catalog, site: str) -> Moment | None:
    return _first(catalog, {"site": site}, -1)


def latest_kept(catalog: Catalog, site: str) -> Moment | None:
    return _first(catalog, {"site": site, "is_kept": True}, -1)


def earliest_kept(catalog: Catalog, site: str, after: int = 0) -> Moment | None:
    return _first(catalog, {"site": site, "is_kept": True, "number": {"$gt": after}}, 1)


def exists(catalog: Catalog, moment: Moment) -> bool:
    return bool(_first(catalog, {"site": moment.site, "number": moment.number}, 1))


def as_of(catalog: Catalog, site: str, time: datetime) -> Moment:
    """Return the last moment at or before that time, or raise UsageError if that is not known."""
    if not is_believable(time, now()):
        raise UsageError(f"{plain(time)} is in the future.")
    # Times are printed to the second, and a crawl's printed time must name that crawl.
    end = time + timedelta(milliseconds=0 if time.microsecond else 999)
    found = _first(catalog, {"site": site, "at": {"$lte": end}}, -1)
    if found and found.is_kept:
        return found
    unknown = f"What {site} held at {plain(time)} is not known"
    if found:
        unknown += ", since its history was off"
    if not (following := earliest_kept(catalog, site, found.number if found else 0)):
        raise UsageError(f"{unknown}. No later crawl of it has been recorded either.")
    which = "next" if found else "earliest"
    raise UsageError(f"{unknown}. The {which} time that is known is {plain(following.at)}.")


def times_of_changes(catalog: Catalog, site: str, limit: int) -> list[datetime]:
    """Return the times of the moments that differ from the one before, the latest first."""
    first = earliest_kept(catalog, site)
    if not first:
        return []
    later = {"site": site, "number": {"$gt": first.number}, "is_kept": True, "has_changes": True}
    found = catalog.moments.find(later, ["at"]).sort("number", -1).limit(limit - 1)
    return [*(each["at"] for each in found), first.at]


def ends_of_unkept(catalog: Catalog) -> Iterator[tuple[str, datetime]]:
    """Yield a site and a time for each span in which its history was off. One may last till now."""
    for each in catalog.moments.find({"is_kept": False}):
        following = earliest_kept(catalog, each["site"], each["number"])
        yield each["site"], following.at if following else now()


def _first(catalog: Catalog, wanted: Document, direction: int) -> Moment | None:
    found = catalog.moments.find_one(wanted, {"_id": False}, sort=[("number", direction)])
    return Moment(**found) if found else None
