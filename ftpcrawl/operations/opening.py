"""Open the catalogue that every other operation takes."""

from ftpcrawl.catalog.database import connect, open_catalog
from ftpcrawl.catalog.db.connection import Catalog, DatabaseLostError, without_secrets

__all__ = ["Catalog", "DatabaseLostError", "connect", "open_catalog", "without_secrets"]
