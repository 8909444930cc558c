"""Take a visitor's proposal of a site, and approve or reject it."""

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.sites import proposals, repository
from ftpcrawl.catalog.sites.proposals import count, waiting
from ftpcrawl.errors import UsageError
from ftpcrawl.model.site import Site
from ftpcrawl.model.urls import Location
from ftpcrawl.operations import sites
from ftpcrawl.operations.edits import Edit

__all__ = ["count", "waiting"]
MOST_WAITING = 500


def submit(catalog: Catalog, location: Location, description: str, contact: str) -> None:
    if count(catalog) >= MOST_WAITING:
        raise UsageError("Too many proposals are waiting; try again another day.")
    if location.address.user and not location.address.password:  # or .netrc would supply it
        raise UsageError("Give the user's password.")
    proposals.add(catalog, location, description, contact)


def approve(catalog: Catalog, proposal_id: str, *, is_published: bool) -> Site:
    """Register the site and queue its crawl."""
    if not (proposal := proposals.get(catalog, proposal_id)):
        raise UsageError("That proposal has already been dealt with.")
    # Or a stranger could widen, publish or change the password of someone else's site.
    if repository.at_address(catalog, proposal.address):
        raise UsageError("That site is already registered; edit it, and reject the proposal.")
    folders, details = [proposal.folder], {"description": proposal.description}
    edit = Edit(details, starts=folders, published=folders * is_published)
    site = sites.add(catalog, proposal.address, edit).site
    sites.crawl_now(catalog, site)
    reject(catalog, proposal_id)
    return site


def reject(catalog: Catalog, proposal_id: str) -> None:
    proposals.delete(catalog, proposal_id)
