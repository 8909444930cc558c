"""Tell what keeps a watch from delivering, even before it next has something to deliver."""

from dataclasses import replace

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.watches.repository import all_watches
from ftpcrawl.errors import UsageError
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations.changes.watched import Watched


def with_health(catalog: Catalog) -> list[Watch]:
    """Return all watches, each with the error that it is known to have. They are not for saving."""
    return [
        replace(watch, error=error, failures=max(watch.failures, 1))
        if (error := _standing_error(catalog, watch))
        else watch
        for watch in all_watches(catalog)
    ]


def _standing_error(catalog: Catalog, watch: Watch) -> str | None:
    if watch.site and not repository.get(catalog, watch.site):
        return f"Its site {watch.site} has been removed."
    if watch.error:
        return None
    try:
        Watched(catalog, watch)
    except UsageError as error:
        return str(error)
    test = watch.failed_test
    if test and not (watch.delivered and watch.delivered > test.at):
        return f"Its last test failed: {test.reason}"
    return None
