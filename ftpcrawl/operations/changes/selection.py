"""Tell what was added, changed and removed."""

import contextlib
import itertools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import history
from ftpcrawl.catalog.entries.documents import redescribed
from ftpcrawl.catalog.entries.entry_rows import rows_of
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.watches import expiry
from ftpcrawl.catalog.watches import repository as readers
from ftpcrawl.config.categories import Categories
from ftpcrawl.errors import UsageError
from ftpcrawl.model.positions import advance, missed_note
from ftpcrawl.model.urls import parse_path
from ftpcrawl.operations.sites.naming import whole_site
from ftpcrawl.operations.times import time_of
from ftpcrawl.row_types import ChangeRow
from ftpcrawl.rows import Row, plain
from ftpcrawl.search.query.ast import Node, QueryError, asks_inside

logger = logging.getLogger("ftpcrawl")
_NAME = re.compile(r"\w[\w.@-]{0,63}")


class Selection(NamedTuple):
    filter: history.Filter
    node: Node | None = None
    only_present: bool = False  # each file or link once, and only if it is still there


def select(
    catalog: Catalog,
    query: str = "",
    site: str | None = None,
    path: str = "/",
    since: date | str | None = None,
    until: date | str | None = None,
    only: Sequence[str] = (),
    *,
    only_present: bool = False,
    on_the_way: Callable[[str, bytes], bool] = lambda *_: True,
) -> Selection:
    """Read what a person has asked for, or raise UsageError.

    `on_the_way` is asked of each site and path through which a link of the query would lead.
    """
    if not set(only) <= set(history.KINDS):
        raise UsageError(f"A change is one of {', '.join(history.KINDS)}.")
    if only_present and set(only) == {history.REMOVED}:
        raise UsageError("What was removed cannot be downloaded.")
    advice = "For one folder, put `path:` in the query."
    site_id, node = site and whole_site(catalog, site, advice).id, None
    if query.strip():
        from ftpcrawl.operations.search.searching import history_context
        from ftpcrawl.search.query.language import parse

        node = of_history(parse(query, history_context(catalog, on_the_way)))
    wanted = history.Filter(site_id, parse_path(path), time_of(since), time_of(until), only)
    return Selection(wanted, node, only_present)


def of_history(node: Node) -> Node:
    """Return the query, unless it asks for what the history does not record."""
    if asks_inside(node):
        raise QueryError("The history has no members and no texts; leave out is:member and text:.")
    return node


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise UsageError("A name is up to 64 letters, digits, dots, dashes and underscores.")


@contextlib.contextmanager
def reading(
    catalog: Catalog, wanted: Selection, cursor: str | None = None
) -> Iterator[Iterator[ChangeRow]]:
    """Yield the rows, oldest first. A cursor moves past them only if the block ends well."""
    if late := expiry.late_start(catalog, wanted.filter.site, wanted.filter.since):
        logger.warning("%s", late)
    if cursor is None:
        yield rows(catalog, wanted, history.find(catalog, wanted.filter))
        return
    check_name(cursor)
    if wanted.filter.until or not catalog.options.history_days:
        raise UsageError("A cursor cannot go with an end time, or with FTPCRAWL_HISTORY_DAYS=0.")
    with readers.cursor(catalog, cursor, wanted.filter.site) as state:
        sites = [s for s in repository.all_sites(catalog) if wanted.filter.site in (None, s.id)]
        spans, state["positions"] = advance(state["positions"], sites)
        if state["moved"] and (missed := expiry.sites_with_missed(catalog, spans)):
            logger.warning(
                "The cursor %s is older than the history. %s", cursor, missed_note(missed)
            )
        yield rows(catalog, wanted, history.between(catalog, wanted.filter, spans))


def rows(catalog: Catalog, wanted: Selection, found: Iterable[Document]) -> Iterator[ChangeRow]:
    return (change_row(*each) for each in selected(catalog, wanted, found))


def change_row(change: Document, row: Row) -> ChangeRow:
    before = change.get("before", {})
    old = before.get("size"), before.get("target")
    return ChangeRow._make([plain(change["at"]), change["change"], *row, *old])


def selected(
    catalog: Catalog, wanted: Selection, found: Iterable[Document]
) -> Iterator[tuple[Document, Row]]:
    """Yield those of the found changes that the rest of the selection leaves, each with its row."""
    if wanted.node:
        found = _matching(catalog, wanted.node, found)
    return rows_of(catalog, history.still_present(catalog, found) if wanted.only_present else found)


def _matching(catalog: Catalog, node: Node, changes: Iterable[Document]) -> Iterator[Document]:
    from ftpcrawl.search.filtering import AT_ONCE, matches

    categories = Categories(catalog.options.home_folder)
    charsets = {site.id: site.charset for site in repository.all_sites(catalog)}
    for batch in batched(changes, AT_ONCE):
        entries = [
            redescribed(change, charsets.get(change["site"]), categories)
            | {"added": change["at"] if change["change"] == history.ADDED else None}
            for change in batch
        ]
        yield from itertools.compress(batch, matches(node, entries))
