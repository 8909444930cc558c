"""Test whether sites let us in and are still themselves, and record their state."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

from ftpcrawl.catalog import moved_sites
from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.catalog.recognition import verdict_on
from ftpcrawl.catalog.sites import logins, repository
from ftpcrawl.config.logins import Login
from ftpcrawl.config.options import AUTO
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.clock import has_passed, now
from ftpcrawl.model.names import LEGACY_CHARSETS
from ftpcrawl.model.sites import schedule
from ftpcrawl.model.sites.findings import checked, contact_shown, tested
from ftpcrawl.model.sites.identity import Verdict
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import ONLINE, Contact, Event, State
from ftpcrawl.model.sites.traits import Findings
from ftpcrawl.model.source_errors import SourceError
from ftpcrawl.model.urls import EXPLICIT_TLS, Address, path_text
from ftpcrawl.operations.sites.edits import Edit
from ftpcrawl.sources.opening import open_source
from ftpcrawl.sources.source import Source, giving_up_on_failure
from ftpcrawl.walk.locating import refusal_of, spelling_of

_AT_ONCE = 100
_NEWS_AFTER = timedelta(minutes=1)  # a contact that changes no state is not written more often


async def check(
    catalog: Catalog, sites: Sequence[Site], *, with_starts: bool = False
) -> list[tuple[State, str | None]]:
    """Return each site's new state, and why it cannot be used, if that is so."""
    turns = asyncio.Semaphore(_AT_ONCE)

    async def check_one(site: Site) -> tuple[State, str | None]:
        starts, refusal = site.starts if with_starts else (), None
        async with turns:
            try:
                login = logins.login_of(catalog, site)
            except FtpcrawlError as unusable:  # such as a password stored with another key
                found = Findings(Contact(Event.PASSWORD_MISSING, str(unusable)))
            else:
                found, refusal = await _try(login, starts, partial(verdict_on, catalog, site))
                found = await _with_certificate(login, found)
        contact = contact_shown(site, found)
        assert contact
        record = repository.record_contact
        await asyncio.to_thread(record, catalog, site, contact, saw_tls=found.offers_tls)
        await asyncio.to_thread(
            repository.change, catalog, site.id, partial(checked, tried=site, server=found)
        )
        if with_starts and contact.event in (Event.LOGGED_IN, Event.PROVED):
            rule = partial(tested, tried=site, refusal=refusal, at=now())
            await asyncio.to_thread(repository.change, catalog, site.id, rule)
        state = site.after(contact, now()).state
        return state, contact.reason or (refusal if state.name == ONLINE else state.reason)

    results = await asyncio.gather(*map(check_one, sites))
    if down := {site.id for site, (state, _) in zip(sites, results, strict=True) if state.is_down}:
        await asyncio.to_thread(moved_sites.note_moves, catalog, down)
    return results


def record_contact(catalog: Catalog, site: Site, contact: Contact | None) -> None:
    """Record what came of a download's login, if the database can be written."""
    if not contact:
        return
    old, new = site.state, site.after(contact, now()).state
    is_news = (old.name, old.is_closed) != (new.name, new.is_closed)
    if is_news or has_passed(_NEWS_AFTER, old.checked, now()):
        with contextlib.suppress(FtpcrawlError), catalog.explaining_errors():
            repository.record_contact(catalog, site, contact)


def checkable(catalog: Catalog) -> list[Site]:
    return list(filter(schedule.may_crawl, repository.all_sites(catalog)))


async def try_unsaved(catalog: Catalog, site: Site | None, address: Address, edit: Edit) -> None:
    """Log in, and enter the starts, as after an edit; or raise UsageError. Nothing is recorded.

    A stored password is tried only on the server that it was saved for.
    """
    starts = edit.starts or (site.starts if site else ())
    if not site or site.address.server != address.server:
        site = Site(address.name, address, now())
    trial = edit.with_settings(site.moved_to(address, now()))
    login = logins.login_of(catalog, trial, address.password)
    found, refusal = await _try(login, starts)
    if cause := (found.contact and found.contact.reason) or refusal:
        raise UsageError(f"The test of {address.name} failed: {cause}.")


async def _try(
    login: Login,
    starts: Sequence[bytes],
    judge: Callable[[Source], Awaitable[Verdict]] | None = None,
) -> tuple[Findings, str | None]:
    """Return what came of one login, and why a start cannot be entered, if one cannot."""
    source = open_source(login._replace(options=replace(login.options, retries=0)))
    with contextlib.closing(source):
        with giving_up_on_failure(source):
            await source.check()
        findings = source.findings
        if source.error:
            return findings, None
        if judge:
            findings = findings._replace(contact=(await judge(source)).contact)
        try:
            refusal = await _first_refusal(source, starts, login.options.charset)
        except SourceError as error:
            refusal = str(error)
        # A web server asks for a login only when a folder is listed.
        return findings if source.findings.has_logged_in else source.findings, refusal


async def _with_certificate(login: Login, found: Findings) -> Findings:
    """An anonymous session stays in the clear, so only another shows the TLS that is offered."""
    if login.address.has_login or found.handshake.encryption or not found.offers_tls:
        return found
    encrypted, _ = await _try(
        login._replace(address=replace(login.address, scheme=EXPLICIT_TLS)), ()
    )
    if not encrypted.handshake.encryption:
        return found
    return found._replace(handshake=encrypted.handshake._replace(greeting=found.handshake.greeting))


async def _first_refusal(source: Source, starts: Sequence[bytes], charset: str) -> str | None:
    charsets = LEGACY_CHARSETS if charset == AUTO else [charset]
    for start in starts:
        path, _ = await spelling_of(source, start, charsets)
        if refusal := await refusal_of(source, path):
            return f"its start folder {path_text(start)} cannot be entered ({refusal})"
    return None
