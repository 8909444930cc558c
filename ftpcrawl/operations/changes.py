"""Tell what was added, changed and removed."""

from collections.abc import Iterator
from datetime import datetime

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries import history
from ftpcrawl.catalog.entries.entry_rows import rows_of
from ftpcrawl.catalog.sites import repository
from ftpcrawl.rows import ENTRY_FIELDS, Row

FIELDS = ("at", "change", *ENTRY_FIELDS)


def find_changes(
    catalog: Catalog, site: str | None, path: bytes, since: datetime | None, only: list[str] | None
) -> Iterator[Row]:
    """Return rows of FIELDS, oldest first."""
    site_id = site and repository.find(catalog, site).id
    found = rows_of(catalog, history.find(catalog, site_id, path, since, only))
    return ((change["at"], change["change"], *row) for change, row in found)
