"""Sentences about a site that a crawl, the command line and the website all say."""

import re
from collections.abc import Sequence

from ftpcrawl.model.bases import NO_BASE
from ftpcrawl.model.names import decode, printable
from ftpcrawl.model.sites.schedule import awaits_crawl
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.visibility import awaits_consent
from ftpcrawl.model.urls import path_text

NOT_THE_SITE = "nothing proves that the server at its address is still this site"
OTHER_GREETING = "the server at its address has another greeting, and refused our login"
UNRECOGNIZED = "too little of it could be listed to tell whether it is still this site"
BORROWED_LOGIN = (
    "it took a login from .netrc; `ftpcrawl sites publish` shows it to visitors all the same"
)
HIDDEN_LINKS = (
    "its server shows a link as what it leads to, so one could lead to what is not published; run "
    "`ftpcrawl sites confirm` to publish it all the same"
)
MADE_PRIVATE = (
    "It is private now, since the new login may see more. Crawl it, and publish it again."
)
REPLACED_ADVICE = (
    "run `ftpcrawl sites confirm` if it is the same site, `sites move` if the site is elsewhere, "
    "or `sites remove`"
)


def pin_advice(fingerprint: str) -> str:
    return f"if it is the right one, add --pin {fingerprint} (under Scrapy, -a pin=...)"


def offered_pin(message: str | None) -> str | None:
    """Return the fingerprint in the `pin_advice` that ends a message, if one does."""
    found = re.search(r"add --pin ([\w:+/]+) \(under Scrapy, -a pin=\.\.\.\)\.?\Z", message or "")
    return found[1] if found else None


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def exclude_note(glob: str, count: int) -> str:
    outcome = (
        f"removes {count:,} {'entry' if count == 1 else 'entries'}" if count else "matches nothing"
    )
    return printable(f"The exclude {glob} {outcome}.")


def unseen_note(site: Site, folder: bytes) -> str:
    """Return why visitors see nothing of a folder that is published."""
    cause = "crawl its URL, and then run `ftpcrawl sites confirm` if a link leads there"
    if site.state.is_closed:
        cause = "the server has refused an anonymous login since its last crawl"
    elif awaits_consent(site):
        cause = HIDDEN_LINKS
    elif awaits_crawl(site, folder):
        cause = "the next crawl will list it"
    return f"Visitors see nothing of {folder_text(site, folder)} yet: {cause}."


def sensitive_note(count: int) -> str:
    return f"Names that look sensitive, and that visitors see: {count:,}."


def watches_note(names: Sequence[str]) -> str:
    return f"Its watches will fail until you remove them too: {', '.join(names)}."


def failed_watch_note(name: str, cause: str) -> str:
    return printable(f"The watch {name} failed: {cause}")


def folder_text(site: Site, folder: bytes) -> str:
    return printable(decode(folder, site.charset)) if site.charset else path_text(folder)


def base_note(site: Site) -> str | None:
    """Return where the server has the site's paths, unless it has each under the same path."""
    if site.address.base == NO_BASE:
        return None
    folder = site.address.base.on_site
    return f"{folder_text(site, folder)} is at {site.address.url_of(folder)}"


def move_offer(site: Site) -> str:
    return (
        f"The files of {site.id} are now at {site.found_at}; if it has moved there, run "
        f"`ftpcrawl sites move {site.id} {site.found_at}`."
    )
