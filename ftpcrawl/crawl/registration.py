"""Make a crawl's site known to the catalogue, and bring its plan into line with that record."""

import contextlib
from dataclasses import replace
from functools import partial

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import logins, repository
from ftpcrawl.catalog.writing import purging, starts
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.paths import is_below_any, is_within_any, quote_path
from ftpcrawl.model.sites import editing, findings, roots
from ftpcrawl.model.sites.site import Site
from ftpcrawl.walk.plan import SitePlan


def on_their_sites(catalog: Catalog, plans: list[SitePlan]) -> list[SitePlan]:
    """Return the plans for URLs as plans for the sites that hold those paths of their servers."""
    servers, found = repository.servers_with_bases(catalog), []
    for plan in plans:
        has_base = plan.address.server in servers
        found += plan.split(partial(repository.on_its_site, catalog)) if has_base else [plan]
    return found


def register(catalog: Catalog, plan: SitePlan) -> SitePlan | None:
    """Save the site, its start directories and its excludes. Return None if it has been removed."""

    def with_excludes(site: Site) -> Site:
        site = editing.with_history_days(site, plan.given.get("history_days"))
        site = findings.with_given_excludes(site, plan.given_excludes)
        return purging.with_excludes(catalog, site)

    if plan.is_registered:  # it may have been removed while it waited, and must not come back
        site = repository.change(catalog, plan.id, with_excludes)
        return None if not site or site.removed else replace(plan, site=site)
    if known := repository.at_address(catalog, plan.address):
        spelled = [StoredTree(catalog, known).spelled(path) for path in plan.starts]
        if plan.is_import and (other := [path for path in spelled if path not in plan.starts]):
            raise UsageError(
                f"The names of {known.id} are not UTF-8; write {quote_path(other[0])}."
            )
        plan = replace(plan, starts=tuple(dict.fromkeys(spelled)))
        starts.hide_until_listed(catalog, known.id, set(spelled) - set(known.starts))

    def named(site: Site) -> Site:
        if plan.description:
            site = editing.with_details(site, {"description": plan.description})
        return with_excludes(roots.with_provisional(site, plan.starts))

    return replace(plan, site=repository.register(catalog, plan.address, named))


def adopted(catalog: Catalog, plan: SitePlan, site: Site) -> SitePlan:
    """Return the plan for `site`, which may have been edited while the crawl waited its turn."""
    if site.removed:
        raise FtpcrawlError("it has been removed")
    plan = replace(plan, site=site)
    if plan.is_import:
        return plan
    if (typed := plan.address.password) is not None and site.password:
        with contextlib.suppress(FtpcrawlError):  # the stored one is under another key
            stored = logins.login_of(catalog, site).address.password
            plan = replace(plan, has_other_password=typed != stored)
    if plan.is_registered:
        named, walked = [], site.starts
    else:
        # A start inside a folder is part of that folder, though perhaps no listing leads to it.
        named = [start for start in plan.starts if is_within_any(start, site.starts)]
        inside = [start for start in site.starts if is_within_any(start, plan.starts)]
        walked = tuple(dict.fromkeys(named + inside))
    if not walked:
        raise FtpcrawlError("its start directories have been changed")
    inner = [start for start in walked if start not in named and is_below_any(start, walked)]
    address = logins.login_of(catalog, site, typed).address
    return replace(plan, address=address, starts=walked, inner_starts=inner)
