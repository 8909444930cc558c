"""Take a visitor's proposal of a site, and approve or reject it."""

from dataclasses import replace

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import logins, proposals, repository
from ftpcrawl.catalog.sites.proposals import count, waiting
from ftpcrawl.config.options import NO_KEY
from ftpcrawl.errors import UsageError
from ftpcrawl.model.paths import is_within_any, overlap
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.urls import SCHEMES, Location
from ftpcrawl.operations.sites import registry
from ftpcrawl.operations.sites.edits import Edit

__all__ = ["count", "waiting"]
MOST_WAITING = 500


def submit(catalog: Catalog, location: Location, description: str, contact: str) -> None:
    if count(catalog) >= MOST_WAITING:
        raise UsageError("Too many proposals are waiting; try again another day.")
    address = location.address
    if address.has_login and not address.user:  # or it would be the operator's own
        raise UsageError("Give a user and a password.")
    if address.user and not address.password:  # or .netrc would supply it
        raise UsageError("Give the user's password.")
    proposals.add(catalog, location, description, contact)


def known_site(catalog: Catalog, proposal: proposals.Proposal) -> Site | None:
    """Return the site to which an approval would add the folder."""
    place = repository.at_location(catalog, Location(proposal.address, proposal.folder))
    return place[0] if place else None


def approve(catalog: Catalog, proposal_id: str, *, is_published: bool) -> Site:
    """Register the site, or add the folder to the one that is known, and queue its crawl."""
    if not (proposal := proposals.get(catalog, proposal_id)):
        raise UsageError("That proposal has already been dealt with.")
    address, path = repository.on_its_site(catalog, Location(proposal.address, proposal.folder))
    folders = [path]
    edit = Edit({"description": proposal.description}, starts=folders)
    if address.user and logins.netrc_password(address) not in (None, address.password):
        raise UsageError("Your .netrc has another password for that user; reject the proposal.")
    published: list[bytes] | None = folders if is_published else []
    if known := repository.at_address(catalog, address):
        # A stranger must not use, or change, the login that someone else has given.
        if address.user and address.password != logins.login_of(catalog, known).address.password:
            raise UsageError("That site is registered with another password; reject the proposal.")
        address = known.address
        folder = StoredTree(catalog, known).spelled(path)
        published = (_with_public if is_published else _with_private)(known, folder)
        edit = replace(edit, details={}) if known.description else edit
    elif SCHEMES[address.scheme].needs_login:  # nor may a stranger use the operator's keys
        edit = replace(edit, options={"ssh_key": NO_KEY})
    site = registry.add(catalog, address, replace(edit, published=published)).site
    registry.crawl_now(catalog, site)
    reject(catalog, proposal_id)
    return site


def _with_public(site: Site, folder: bytes) -> list[bytes]:
    """Return the folders to publish, or refuse to show what an operator has kept private."""
    is_undecided = site.discovered and not site.withheld
    crawled = overlap([folder], site.starts)
    if not (is_undecided or all(is_within_any(each, site.published) for each in crawled)):
        raise UsageError(
            "That would publish what is private now. Approve it as private, and then choose "
            "what visitors see in the site's settings, under Edit."
        )
    return [*site.published, folder]


def _with_private(site: Site, folder: bytes) -> list[bytes] | None:
    """Return the folders to publish so that a new start shows no more, or None for no change."""
    shown = overlap(site.starts, site.published)
    if is_within_any(folder, shown):
        raise UsageError(
            "That folder lies within what is published, so it cannot be private. First change "
            "what visitors see in the site's settings, under Edit."
        )
    return list(shown) if overlap([folder], site.published) else None


def reject(catalog: Catalog, proposal_id: str) -> None:
    proposals.delete(catalog, proposal_id)
