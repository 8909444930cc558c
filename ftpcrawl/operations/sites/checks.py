"""Test whether sites let us in, and record their state."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.sites import logins, repository
from ftpcrawl.config.logins import Login
from ftpcrawl.config.options import AUTO
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.clock import has_passed, now
from ftpcrawl.model.names import LEGACY_CHARSETS
from ftpcrawl.model.sites import schedule
from ftpcrawl.model.sites.site import FailedTest, Site
from ftpcrawl.model.sites.state import ONLINE, Contact, Event, State
from ftpcrawl.model.source_errors import ContactError, LimitError
from ftpcrawl.model.urls import Address, path_text
from ftpcrawl.operations.sites.edits import Edit
from ftpcrawl.reactor import from_twisted
from ftpcrawl.sources.ftp.connection.abilities import Abilities
from ftpcrawl.sources.ftp.connection.login import Connector
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.locating import spelling_of

_AT_ONCE = 100
_NEWS_AFTER = timedelta(minutes=1)  # a contact that changes no state is not written more often


async def check(
    catalog: Catalog, sites: Sequence[Site], *, with_starts: bool = False
) -> list[tuple[State, str | None]]:
    """Return each site's new state, and why it cannot be used, if that is so."""
    turns = asyncio.Semaphore(_AT_ONCE)

    async def check_one(site: Site) -> tuple[State, str | None]:
        abilities, starts, refusal = Abilities(), site.starts if with_starts else (), None
        async with turns:
            try:
                contact, refusal = await _try(logins.login_of(catalog, site), abilities, starts)
            except FtpcrawlError as unusable:  # such as a password stored with another key
                contact = Contact(Event.PASSWORD_MISSING, str(unusable))
        record = repository.record_contact
        await asyncio.to_thread(record, catalog, site, contact, saw_tls=abilities.offers_tls)
        if with_starts and contact.event == Event.LOGGED_IN:
            await asyncio.to_thread(_record_test, catalog, site, refusal)
        state = site.after(contact, now()).state
        return state, contact.reason or (refusal if state.name == ONLINE else state.reason)

    return await asyncio.gather(*map(check_one, sites))


def record_contact(catalog: Catalog, site: Site, contact: Contact | None) -> None:
    """Record what came of a download's login, if the database can be written."""
    if not contact:
        return
    old, new = site.state, site.after(contact, now()).state
    is_news = (old.name, old.is_closed) != (new.name, new.is_closed)
    if is_news or has_passed(_NEWS_AFTER, old.checked, now()):
        with contextlib.suppress(FtpcrawlError), catalog.explaining_errors():
            repository.record_contact(catalog, site, contact)


def _record_test(catalog: Catalog, tested: Site, refusal: str | None) -> None:
    failed = FailedTest(refusal, now()) if refusal else None

    def rule(stored: Site) -> Site:
        is_as_tested = (stored.address.name, stored.starts) == (tested.address.name, tested.starts)
        return replace(stored, failed_test=failed) if is_as_tested else stored

    repository.change(catalog, tested.id, rule)


def checkable(catalog: Catalog) -> list[Site]:
    return list(filter(schedule.may_crawl, repository.all_sites(catalog)))


async def try_unsaved(catalog: Catalog, site: Site | None, address: Address, edit: Edit) -> None:
    """Log in, and enter the starts, as after an edit; or raise UsageError. Nothing is recorded.

    A stored password is tried only at the address that it was saved for.
    """
    if not site or site.address.name != address.name:
        site = Site(address.name, address, now())
    trial = edit.with_settings(replace(site, address=address))
    login = logins.login_of(catalog, trial, address.password)
    contact, refusal = await _try(login, Abilities(), edit.starts or site.starts)
    if cause := contact.reason or refusal:
        raise UsageError(f"The test of {address.name} failed: {cause}.")


async def _try(
    login: Login, abilities: Abilities, starts: Sequence[bytes]
) -> tuple[Contact, str | None]:
    """Return what came of the login, and why a start cannot be entered, if one cannot."""
    try:
        session = await from_twisted(Connector(login, abilities).open())
    except ContactError as error:
        return error.contact, None
    try:
        refusal = await from_twisted(_first_refusal(session, starts, login.options.charset))
    except (ContactError, LimitError) as error:
        refusal = str(error)
    session.control.quit()
    return Contact(Event.LOGGED_IN), refusal


async def _first_refusal(session: Session, starts: Sequence[bytes], charset: str) -> str | None:
    for start in starts:
        path, _ = await spelling_of(
            session, start, LEGACY_CHARSETS if charset == AUTO else [charset]
        )
        if (reply := await session.enter(path)).code >= 400:
            return f"its start folder {path_text(start)} cannot be entered ({reply})"
    return None
