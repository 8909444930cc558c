"""What a watch of states tells of the servers that scans find open."""

from collections.abc import Sequence
from datetime import datetime

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.sites.leases import is_leased
from ftpcrawl.model import watch as rules
from ftpcrawl.model.names import printable
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.wording import counted
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations.audit.sensitive_names import Finder
from ftpcrawl.search.engine import Engine

_NAMED_OF_A_KIND = 3


def with_finds(catalog: Catalog, watch: Watch, sites: Sequence[Site], at: datetime) -> Watch:
    """Add a pending line for each new one, and for the sensitive names of its first crawl."""
    watch = rules.with_open_servers(watch, sites, at)
    waiting = (site for site in sites if site.id in watch.unaudited)
    if not (crawled := [site for site in waiting if site.last_success and not is_leased(site, at)]):
        return watch
    finder = Finder(catalog, Engine(catalog).view().results)
    counts = finder.counts(crawled)
    for site in crawled:
        line = _line(finder, site, counts[site.id]) if site.id in counts else None
        watch = rules.with_audit(watch, site.id, line, at)
    return watch


def _line(finder: Finder, site: Site, count: int) -> str:
    some = ", ".join(hit.path for _, hit in finder.found([site], _NAMED_OF_A_KIND))
    return printable(
        f"The first crawl of {site.id} has found {counted(count, 'sensitive name')}, such as "
        f"{some}; see `ftpcrawl audit {site.id}`."
    )
