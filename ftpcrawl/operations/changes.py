"""Tell what was added, changed and removed."""

from collections.abc import Iterator
from datetime import datetime

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries import history
from ftpcrawl.catalog.entries.entry_rows import rows_of
from ftpcrawl.catalog.sites import repository
from ftpcrawl.errors import UsageError
from ftpcrawl.rows import ENTRY_FIELDS, Row

FIELDS = ("at", "change", *ENTRY_FIELDS)


def find_changes(
    catalog: Catalog,
    site: str | None,
    path: bytes,
    since: datetime | None,
    only: list[str] | None,
    *,
    only_present: bool = False,
) -> Iterator[Row]:
    """Return rows of FIELDS, oldest first. `only_present` gives each entry once, if it is there."""
    if only_present and set(only or ()) == {history.REMOVED}:
        raise UsageError("What was removed cannot be downloaded; choose another --format.")
    site_id = site and repository.find(catalog, site).id
    found = history.find(catalog, site_id, path, since, only)
    rows = rows_of(catalog, history.still_present(catalog, found) if only_present else found)
    return ((change["at"], change["change"], *row) for change, row in rows)
