"""From the spider's arguments to the sites that it visits."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ftpcrawl.crawl.visit import Visit
from ftpcrawl.errors import UsageError
from ftpcrawl.options import Options
from ftpcrawl.sites import PLAIN, Location


def plan_visits(
    locations: Iterable[Location], options: Options, given: Mapping[str, Any]
) -> list[Visit]:
    """One visit for each site, however many times and ways it was named."""
    visits: dict[str, Visit] = {}
    for site, path in locations:
        visit = visits.setdefault(site.id, Visit(site, [], options, given))
        known = visit.site
        if (
            site.user
            and None not in (site.password, known.password)
            and site.password != known.password
        ):
            raise UsageError(f"{site.id} is named twice, with different passwords.")
        visit.site = replace(
            known,
            password=site.password if known.password is None else known.password,
            scheme=site.scheme if known.scheme == PLAIN else known.scheme,
        )
        if path not in visit.starts:
            visit.starts.append(path)
    return list(visits.values())
