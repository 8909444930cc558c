"""What a crawl or a test has found, and how that changes the record of its site."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from ftpcrawl.model.globs import anchored
from ftpcrawl.model.paths import is_within_any
from ftpcrawl.model.sites import schedule, visibility
from ftpcrawl.model.sites.identity import greeting_mark
from ftpcrawl.model.sites.site import DONE, INCOMPLETE, CrawlResult, FailedTest, Site
from ftpcrawl.model.sites.state import Contact, Event, Stranger
from ftpcrawl.model.sites.traits import Findings
from ftpcrawl.model.sites.wording import OTHER_GREETING
from ftpcrawl.model.urls import SCHEMES


class Charsets(NamedTuple):
    """What a crawl has made of the names that are not UTF-8."""

    charset: str | None
    sample: tuple[bytes, ...]
    hint: str | None


class Crawled(NamedTuple):
    """All that one crawl has learnt of a site, apart from its entries."""

    begun: Site  # as the crawl found it
    began: datetime
    result: CrawlResult
    charsets: Charsets
    whole_folders: tuple[bytes, ...]  # that it has walked with no limit of its own
    has_changed: bool
    contact: Contact | None  # None if it has shown nothing of the site's state
    server: Findings | None  # None unless it has logged in to the site's own server
    password: bytes | None = None  # that was accepted, encrypted
    pin: str | None = None  # that was given for it
    ssh_key: str | None = None  # the same
    saw_modes: bool = False


def contact_shown(
    site: Site,
    server: Findings,
    identity: Contact | None = None,
    *,
    has_other_password: bool = False,
) -> Contact | None:
    """Return what a contact shows of a site. `identity` is what its tree has shown, if anything."""
    event = server.contact.event if server.contact else None
    if event == Event.PASSWORD_REFUSED and _greets_as_another(site, server):
        return Contact(
            Event.OTHER_SERVER, OTHER_GREETING, Stranger(server.handshake.limited().greeting)
        )
    if event == Event.PASSWORD_REFUSED and has_other_password:
        return None
    return identity if identity and event == Event.LOGGED_IN else server.contact


def _greets_as_another(site: Site, server: Findings) -> bool:
    """A password is encrypted only for a trusted server, which is the site whatever it says."""
    if server.handshake.encryption or site.accepts_server:
        return False
    if not (site.handshake and site.last_success):
        return False
    return greeting_mark(server.handshake.greeting) != greeting_mark(site.handshake.greeting)


def after_crawl(site: Site, crawled: Crawled) -> Site:
    result, (charset, sample, hint) = crawled.result, crawled.charsets
    got_through = result.result in (DONE, INCOMPLETE)
    site = replace(site, charset=charset, charset_sample=sample, charset_hint=hint)
    site = replace(site, last_crawl=result)
    if got_through:
        site = replace(site, last_success=result.ended)
    if crawled.password and site.password == crawled.begun.password:  # or one was saved meanwhile
        site = replace(site, password=crawled.password)
    if not site.address.is_at(crawled.begun.address):  # it has been moved meanwhile
        return site
    if crawled.contact:
        site = site.after(crawled.contact, result.ended)
    walked = crawled.whole_folders
    is_whole = bool(walked) and all(is_within_any(start, walked) for start in site.starts)
    if is_whole:
        site = schedule.after_whole_crawl(
            site, result.result, crawled.began, result.ended, has_changed=crawled.has_changed
        )
    if is_whole and got_through:
        site = replace(site, has_new_clock=None)
    if is_whole and result.result == DONE:
        resumed = crawled.begun.unfinished
        site = replace(site, listed_since=resumed.began if resumed else crawled.began)
    if not (server := crawled.server):
        return site
    if got_through:
        site = replace(site, accepts_server=False)
    if crawled.pin is not None and server.traits.tls:  # it is now known to be right
        site = replace(site, settings={**site.settings, "pin": crawled.pin})
    if crawled.ssh_key and SCHEMES[site.address.scheme].needs_login:
        site = replace(site, settings={**site.settings, "ssh_key": crawled.ssh_key})
    if server.traits.method:
        hides_links = server.hides_links or (site.hides_links and not is_whole)
        site = replace(site, traits=server.traits, hides_links=hides_links)
    if crawled.saw_modes or (is_whole and result.result == DONE):
        site = replace(site, shows_modes=crawled.saw_modes)
    site = greeted(site, server)
    return replace(site, offered_tls=server.offers_tls, greeting=server.greeting)


def greeted(site: Site, server: Findings) -> Site:
    """Record its own server's handshake. One in the clear says nothing of a certificate."""
    handshake, old = server.handshake.limited(), site.handshake
    if old and server.offers_tls and not handshake.encryption:
        handshake = old._replace(greeting=handshake.greeting)
    return replace(site, handshake=handshake, offered_tls=site.offered_tls or server.offers_tls)


def checked(site: Site, tried: Site, server: Findings) -> Site:
    """Record a check's handshake, if that was with the site's server, or it has had none yet."""
    is_proved = server.contact and server.contact.event == Event.PROVED
    is_its_own = is_proved or (server.handshake.greeting and not site.generation)
    return greeted(site, server) if is_its_own and site.address.is_at(tried.address) else site


def after_snapshot(
    site: Site, result: CrawlResult, crawled: datetime | None, charset: str | None
) -> Site:
    """Record the import of a snapshot. It is as old as the crawl that the snapshot is of."""
    return replace(site, last_crawl=result, last_success=crawled, charset=charset)


def with_given_excludes(site: Site, globs: list[str]) -> Site:
    """Keep the excludes that a crawl was given, so that no later one brings their matches back."""
    if not globs:
        return site
    own = anchored([*site.settings.get("exclude", ()), *globs], site.starts)
    return replace(site, settings={**site.settings, "exclude": own})


def with_precautions(site: Site, server: Findings) -> Site:
    """Record what must be known of its server before any entry is stored, or after a kill."""
    if server.has_borrowed_login:
        site = visibility.borrowing_login(site)
    return replace(
        site,
        offered_tls=site.offered_tls or server.offers_tls,
        hides_links=site.hides_links or server.hides_links,
    )


def looked_inside(site: Site, mark: tuple[int, str] | None, left: int) -> Site:
    """Record a look inside its files. There is a `mark` only if that has left none anywhere."""
    if mark:
        return replace(site, looked_inside=mark, left_inside=None)
    return replace(site, left_inside=left or site.left_inside)


def tested(site: Site, tried: Site, refusal: str | None, at: datetime) -> Site:
    """Record whether its starts could be entered, unless it is no longer as it was `tried`."""
    if not site.address.is_at(tried.address) or site.starts != tried.starts:
        return site
    return replace(site, failed_test=FailedTest(refusal, at) if refusal else None)
