"""Try and save the settings that are kept in the home."""

import contextlib
import json
from collections.abc import Mapping
from functools import partial

from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.catalog.logouts import share_logouts
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.sites.passwords import derived_secret
from ftpcrawl.catalog.writing import purging
from ftpcrawl.config.options import SAVED_SETTINGS, Options, as_saved
from ftpcrawl.config.privatefile import write_private
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.operations.sites import deletion

__all__ = ["derived_secret", "share_logouts"]


def count_sites(options: Options) -> int:
    """Try a database. Nothing is written, so a mistyped name leaves none behind."""
    with open_catalog(options, is_checked=False) as catalog:
        return catalog.sites.count_documents({"removed": {"$ne": True}})


def save(old: Options, new: Options, texts: Mapping[str, str]) -> None:
    """Save settings that have been checked. A new exclude takes effect on every site at once."""
    write_private(old.home_folder / SAVED_SETTINGS, json.dumps(as_saved(texts), indent=2).encode())
    if set(new.exclude) <= set(old.exclude):
        return
    # While the database is away, each site's next crawl sees to it.
    with contextlib.suppress(FtpcrawlError), open_catalog(new) as catalog:
        for site in repository.all_sites(catalog):
            repository.change(catalog, site.id, partial(purging.with_excludes, catalog))
        deletion.in_background(catalog)
