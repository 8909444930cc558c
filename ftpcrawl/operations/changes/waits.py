"""What waits for the operator, for a watch of states to tell."""

from collections.abc import Iterator, Sequence

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import proposals
from ftpcrawl.catalog.writing import starts
from ftpcrawl.model.clock import now
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import ROOT
from ftpcrawl.model.sites import removal, visibility, wording
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import REPLACED
from ftpcrawl.model.watch import Wait


def in_records(catalog: Catalog, sites: Sequence[Site]) -> list[Wait]:
    """Return the waits that are quick to find. They can arise without a crawl."""
    found = [wait for site in sites if not site.discovered for wait in _of_record(site)]
    if proposals.count(catalog):
        found.append(Wait(None, "proposals", "Proposed sites wait for you at /admin/proposals."))
    return found


def in_trees(catalog: Catalog, sites: Sequence[Site]) -> list[Wait]:
    """Return the waits that crawls have left among the entries of these sites."""
    with_held = starts.sites_with_held(catalog, sites)
    found = [wait for site in sites if site.id in with_held for wait in _held(catalog, site)]
    partly_published = (site for site in sites if site.published and ROOT not in site.published)
    return found + [wait for site in partly_published for wait in _unpublished(catalog, site)]


def _of_record(site: Site) -> Iterator[Wait]:
    if site.found_at:
        yield Wait(site.id, f"moved {site.found_at}", wording.move_offer(site))
    if site.state.name == REPLACED:
        yield _wait(site, "replaced", f"{wording.NOT_THE_SITE}; {wording.REPLACED_ADVICE}")
    elif wording.UNRECOGNIZED in (site.standing_error or ""):
        yield _wait(site, "unproved", wording.UNRECOGNIZED)
    if visibility.awaits_consent(site):
        yield _wait(site, "hidden links", wording.HIDDEN_LINKS)


def _held(catalog: Catalog, site: Site) -> Iterator[Wait]:
    """Yield a wait for each new link, and one for all the removals, which names the latest."""
    latest, count = None, 0
    for folder in starts.held_folders(catalog, site):
        if not (since := folder.get("empty_since")):
            cause = f"{folder['path']} is not crawled: {folder['reason']}"
            yield _wait(site, cause, cause)
        elif removal.waiting_since(since, now()):  # or else it has been confirmed
            count += 1
            if not latest or since > latest["empty_since"]:
                latest = folder
    if latest:
        others = f" and {wording.counted(count - 1, 'other folder')}" if count > 1 else ""
        advice = f"if that is right, run `ftpcrawl sites confirm {site.id}`"
        cause = f"a removal is held in {latest['path']}{others}; {advice}"
        yield _wait(site, f"removal {latest['empty_since']}", cause)


def _unpublished(catalog: Catalog, site: Site) -> Iterator[Wait]:
    """Yield a wait for each link that keeps a published folder from visitors."""
    links = StoredTree(catalog, site).barriers().links
    hidden = visibility.visibility(site, visibility.Barriers(links=links)).hidden
    for link in visibility.with_meant_links(site, site.published, links).published_links:
        if link[0] in hidden and link not in site.published_links:
            path, target = (decode(each, site.charset) for each in link)
            advice = f"if that is right, run `ftpcrawl sites confirm {site.id}`"
            cause = f"visitors do not see past the new link {path} -> {target}; {advice}"
            yield _wait(site, cause, cause)


def _wait(site: Site, key: str, cause: str) -> Wait:
    return Wait(site.id, key, f"{site.id} waits for you: {cause}.")
