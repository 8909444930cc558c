"""Test whether sites let us in, and record their state."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.sites import logins, repository
from ftpcrawl.config.logins import Login
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.ftp.abilities import Abilities
from ftpcrawl.ftp.errors import ContactError
from ftpcrawl.ftp.login import Connector
from ftpcrawl.model import schedule
from ftpcrawl.model.clock import now
from ftpcrawl.model.site import Site
from ftpcrawl.model.state import ONLINE, Contact, Event, State
from ftpcrawl.model.urls import Address
from ftpcrawl.operations.edits import Edit
from ftpcrawl.reactor import from_twisted

_AT_ONCE = 100


async def check(catalog: Catalog, sites: Sequence[Site]) -> list[tuple[State, str | None]]:
    """Return each site's new state, and why it cannot be used, if that is so."""
    turns = asyncio.Semaphore(_AT_ONCE)

    async def check_one(site: Site) -> tuple[State, str | None]:
        abilities = Abilities()
        async with turns:
            try:
                contact = await _try_login(logins.login_of(catalog, site), abilities)
            except FtpcrawlError as unusable:  # such as a password stored with another key
                contact = Contact(Event.PASSWORD_MISSING, str(unusable))
        record = repository.record_contact
        await asyncio.to_thread(record, catalog, site, contact, saw_tls=abilities.offers_tls)
        state = site.after(contact, now()).state
        return state, contact.reason or (None if state.name == ONLINE else state.reason)

    return await asyncio.gather(*map(check_one, sites))


def checkable(catalog: Catalog) -> list[Site]:
    return list(filter(schedule.may_crawl, repository.all_sites(catalog)))


async def try_unsaved(catalog: Catalog, site: Site | None, address: Address, edit: Edit) -> None:
    """Log in as a site would after an edit, or raise UsageError. Nothing is recorded.

    A stored password is tried only at the address that it was saved for.
    """
    if not site or site.address.name != address.name:
        site = Site(address.name, address, now())
    trial = edit.with_settings(replace(site, address=address))
    contact = await _try_login(logins.login_of(catalog, trial, address.password), Abilities())
    if contact.reason:
        raise UsageError(f"{address.name}: {contact.reason}.")


async def _try_login(login: Login, abilities: Abilities) -> Contact:
    try:
        session = await from_twisted(Connector(login, abilities).open())
    except ContactError as error:
        return error.contact
    session.control.quit()
    return Contact(Event.LOGGED_IN)
