"""How an operator's orders change a site. Starts are in `roots`, and audiences in `visibility`."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from typing import Any

from ftpcrawl.model.sites import schedule
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import LOGIN, REFUSED, REPLACED, Contact, Event
from ftpcrawl.model.urls import Address


def named_as(site: Site, address: Address) -> Site:
    """Take what a URL of the site says of TLS."""
    return replace(site, address=site.address.with_tls_of(address))


def claimed(site: Site) -> Site:
    """Make it an operator's site, if only a scan knew of it."""
    return replace(site, discovered=False)


def added(site: Site, at: datetime) -> Site:
    """Put it on a schedule unless it has one, and forget that its login was refused."""
    site = replace(site, interval=site.interval or schedule.AUTO)
    return site.after(Contact(Event.LOGIN_EDITED), at)


def edited(site: Site) -> Site:
    """End any edit. It may be what a failing site needed, so the back-off starts over."""
    return replace(claimed(site), failures=min(site.failures, 1))


def with_details(site: Site, details: Mapping[str, Any]) -> Site:
    """Set fields on which nothing else depends, such as the description."""
    return replace(site, **details)


def with_settings(site: Site, settings: Mapping[str, Any], *, is_wider: bool) -> Site:
    """Replace its own options. They are wider if a crawl may now store more."""
    site = replace(site, settings=settings)
    return site.needing_crawl() if is_wider else site


def with_history_days(site: Site, days: int | None) -> Site:
    """Keep the value that a crawl was given. For that crawl alone, it would mean nothing."""
    return site if days is None else replace(site, settings={**site.settings, "history_days": days})


def with_password(site: Site, encrypted: bytes | None, at: datetime) -> Site:
    return with_new_login(replace(site, password=encrypted), at)


def with_new_login(site: Site, at: datetime) -> Site:
    """Forget that the old one was refused. If it was, a crawl is due at once."""
    was_refused = site.state.name in (LOGIN, REFUSED, REPLACED)
    return (confirmed(site) if was_refused else site).after(Contact(Event.LOGIN_EDITED), at)


def paused(site: Site, *, is_paused: bool) -> Site:
    return replace(claimed(site), paused=is_paused)


def accepting_server(site: Site, at: datetime) -> Site:
    """Let the next crawl take whatever server it finds for this site."""
    return replace(site.after(Contact(Event.SERVER_CHOSEN), at), accepts_server=True)


def awaiting_server(site: Site) -> Site:
    """Note that the operator expects a replaced site's own server to come back."""
    return replace(site, awaits_server=site.state.name == REPLACED)


def confirmed(site: Site) -> Site:
    """Make a crawl due at once, to act on what the operator has confirmed."""
    return replace(site.needing_crawl(), failures=0)
