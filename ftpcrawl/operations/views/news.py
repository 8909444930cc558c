"""What has changed, as far as one kind of reader may know of it."""

import itertools
import posixpath
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.catalog.entries import history
from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.catalog.writing import renames
from ftpcrawl.model.entries import DIR, MEMBER
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import ROOT
from ftpcrawl.operations.changes import selection
from ftpcrawl.operations.times import time_of
from ftpcrawl.operations.views.view import View
from ftpcrawl.row_types import ChangeRow
from ftpcrawl.rows import FOLDERS, Row
from ftpcrawl.search import folders
from ftpcrawl.search.index.schema import Hit
from ftpcrawl.search.query.ast import Among, Between, Node, Not, QueryError, all_of, terms_of
from ftpcrawl.search.query.filters import parse_filter
from ftpcrawl.search.query.language import literal, parse
from ftpcrawl.search.ranking.results import Sort

_MOST_READ, _READ_AT_ONCE = 10_000, 1_000  # changes, for one page
_MOST_RENAMES = 50
_EPOCH, _MILLISECOND = datetime.fromtimestamp(0, UTC), timedelta(milliseconds=1)


class Addition(NamedTuple):
    hit: Hit
    files: int | None = None  # if it is a folder that came with its contents from another place
    old_path: str | None = None  # for an operator, since it may have been private


def new_among(node: Node) -> Node:
    """Return the query for those of its matches that were added or replaced."""
    if Among("type", (MEMBER,)) in terms_of(node):
        raise QueryError("An archive is new, but not its members; leave out is:member.")
    return all_of(Between("news", 0, None), node)


def latest(view: View, node: Node, limit: int) -> list[Addition]:
    """Return the newest of the matches, where all that moved with a folder is one event."""
    events, moved = [], []
    for change in renames.latest(view.catalog, _MOST_RENAMES):
        site, path, renamed = change["site"], raw_path(change), change["renamed"]
        # To a visitor, what has come out of a private folder is simply new.
        is_known = view.is_operator or view.is_public(site, renamed["from"])
        if not (is_known and view.entry(site, path)):
            continue
        at, charset = int(renamed["at"].timestamp()), view.sites[site].charset
        news = [
            all_of(folders.inside(site, folder), literal("whole", decode(name, charset)))
            for folder, name in map(posixpath.split, renamed["news"])
        ]
        contents = all_of(folders.inside(site, path, deep=True), Between("news", None, at))
        moved.append(contents := all_of(contents, *map(Not, news)))
        if view.index.results.count(all_of(node, contents)):
            hit = Hit(site, change["path"], path, DIR, None, None, None, None, FOLDERS, "", at)
            files = folders.totals(view.index.results, contents).files
            events.append(Addition(hit, files, renamed["from_text"] if view.is_operator else None))
    events += map(Addition, view.page(all_of(node, *map(Not, moved)), Sort("news"), 0, limit).hits)
    return sorted(events, key=lambda event: -(event.hit.news or 0))[:limit]


def page(
    view: View,
    *,
    q: str,
    site: str,
    since: str,
    until: str,
    only: Sequence[str],
    after: str,
    limit: int,
) -> tuple[list[ChangeRow], str | None]:
    """Return some changes, oldest first, and what to give as `after` if there may be more.

    A visitor gets only entries that are there now: nothing records whether others were public.
    """
    times = time_of(since or None), time_of(until or None)
    # Both are read against the reader's own sites, so that an error tells of no other.
    node = selection.of_history(parse(q, view.context())) if q.strip() else None
    among = parse_filter("site", site, view.context()) if site else None
    sites = list(among.values if isinstance(among, Among) else view.sites)
    wanted = selection.Selection(history.Filter(None, ROOT, *times, only), node)
    read = history.page(view.catalog, wanted.filter, sites, _place(after) if after else None)
    taken: list[tuple[Document, Row]] = []
    count, last = 0, None
    for found in batched(itertools.islice(read, _MOST_READ), _READ_AT_ONCE):
        shown = found if view.is_operator else list(_public(view, found))
        taken += itertools.islice(
            selection.selected(view.catalog, wanted, shown), limit - len(taken)
        )
        count += len(found)
        if len(taken) == limit or count == _MOST_READ:
            last = taken[-1][0] if len(taken) == limit else found[-1]
            break
    token = last and f"{(last['at'] - _EPOCH) // _MILLISECOND}-{last['_id'].hex()}"
    return [selection.change_row(*each) for each in taken], token or None


def _public(view: View, found: list[Document]) -> Iterator[Document]:
    visible = (each for each in found if view.is_public(each["site"], raw_path(each)))
    for change in history.still_present(view.catalog, visible, is_once=False):
        yield change if view.sees_targets(change["site"]) else change | {"target": None}


def _place(token: str) -> tuple[datetime, bytes]:
    try:
        milliseconds, _, key = token.partition("-")
        return _EPOCH + int(milliseconds) * _MILLISECOND, bytes.fromhex(key)
    except (ValueError, OverflowError):
        raise QueryError("`after` must be the `next` of an earlier answer.") from None
