"""What a visit adds to the registry before it begins."""

from ftpcrawl.catalog import registry
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries import lookup
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.errors import UsageError
from ftpcrawl.model.paths import quote_path


def enrol(catalog: Catalog, visit: SiteCrawl) -> None:
    site, globs = visit.site, visit.given.get("exclude")
    if visit.is_registered:  # it may have been removed since, and must not come back
        if globs:
            registry.add_exclusions(catalog, site.id, globs)
        return
    record = registry.get(catalog, site.id)
    starts = list(dict.fromkeys(lookup.stored_path(catalog, record, path) for path in visit.starts))
    if visit.archive and (respelled := [path for path in starts if path not in visit.starts]):
        raise UsageError(f"The names of {site.id} are not UTF-8; write {quote_path(respelled[0])}.")
    visit.starts = starts
    fields = {"discovered": False, "settings.exclude": globs}
    if visit.description:
        fields["description"] = visit.description
    registry.register(catalog, site, starts, fields)
    known = registry.starts_of(record) if record else []
    registry.doubt_starts(catalog, site.id, [path for path in starts if path not in known])
