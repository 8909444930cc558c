"""Open the catalogue, and bring its format up to date."""

import contextlib
from collections.abc import Iterator

from ftpcrawl.catalog.db.connection import FORMAT_VERSION, Catalog
from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError


def connect(options: Options) -> Catalog:
    """Return the catalogue, ready for use. The caller closes it."""
    catalog = Catalog(options)
    try:
        with catalog.explaining_errors():
            catalog.check_server()
            upgrade(catalog)
    except BaseException:
        catalog.close()
        raise
    return catalog


@contextlib.contextmanager
def open_catalog(options: Options, *, is_checked: bool = True) -> Iterator[Catalog]:
    """Yield the catalogue. Unless it `is_checked`, only the server's version has been read."""
    catalog = connect(options) if is_checked else Catalog(options)
    with contextlib.closing(catalog), catalog.explaining_errors():
        if not is_checked:
            catalog.check_server()
        yield catalog


def upgrade(catalog: Catalog) -> None:
    """Set up a new database, or migrate one of an older format."""
    if (version := catalog.check_format()["version"]) < FORMAT_VERSION:
        from ftpcrawl.catalog.migrations import STEPS

        catalog.create_indexes()
        for old in range(version, FORMAT_VERSION):
            STEPS[old](catalog)
            catalog.database.meta.update_one({"_id": "format"}, {"$max": {"version": old + 1}})


def managers_catalog(options: Options, catalogue_id: str) -> Catalog:
    """Connect for a job that a manager sent: to the manager's database, and to no other."""
    advice = "set FTPCRAWL_MONGO_URI and FTPCRAWL_MONGO_DATABASE there as the manager has them."
    if not options.mongo_uri and EmbeddedServer(options).pid() is None:
        raise FtpcrawlError(f"This node has no database; {advice}")
    with open_catalog(options, is_checked=False) as catalog:
        if (catalog.format_record() or {}).get("catalogue_id") != catalogue_id:
            raise FtpcrawlError(f"This node has another database than its manager; {advice}")
    return connect(options)
