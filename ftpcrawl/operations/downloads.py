"""Prepare the download of a catalogued file for a reader, and record what came of it."""

import contextlib
import posixpath
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import starts
from ftpcrawl.catalog.sites import logins, repository
from ftpcrawl.catalog.stats import usage
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.ftp.client import SiteClient
from ftpcrawl.listing.entries import FILE
from ftpcrawl.model import visibility
from ftpcrawl.model.clock import has_passed, now
from ftpcrawl.model.site import Site
from ftpcrawl.model.state import REPLACED, Contact
from ftpcrawl.operations.view import View
from ftpcrawl.transfer.download import Download

_NEWS_AFTER = timedelta(minutes=1)  # a contact that changes no state is not written more often


class Prepared(NamedTuple):
    site: Site
    file: Document
    most_at_once: int  # downloads from its site; 0 if none is allowed
    transfer: Download | None  # None if another server is at the site's address


def prepare(view: View, site_id: str, path: bytes) -> Prepared | None:
    """Return None unless the reader may see a plain file there. Nothing connects yet."""
    file = view.entry(site_id, path)
    if not file or file.get("type") != FILE:  # a link could lead out of what is published
        return None
    site = view.sites[site_id]
    login, links = logins.login_of(view.catalog, site), None
    if not (view.is_operator or visibility.shows_all_it_can_read(site)):
        links = starts.known_links(view.catalog, site, posixpath.dirname(path))
    options = login.options
    most = min(options.downloads, site.abilities.get("login_limit") or options.downloads)
    # A reader is waiting, who can try again.
    client = SiteClient(login._replace(options=replace(options, retries=0)), site.abilities)
    transfer = None if site.state.name == REPLACED else Download(client, path, file["size"], links)
    return Prepared(site, file, most, transfer)


def record_contact(catalog: Catalog, site: Site, contact: Contact | None) -> None:
    if not contact:
        return
    old, new = site.state, site.after(contact, now()).state
    is_news = (old.name, old.is_closed) != (new.name, new.is_closed)
    if is_news or has_passed(_NEWS_AFTER, old.checked, now()):
        with contextlib.suppress(FtpcrawlError), catalog.explaining_errors():
            repository.record_contact(catalog, site, contact)


def count(catalog: Catalog, site_id: str, path: bytes) -> None:
    with contextlib.suppress(FtpcrawlError), catalog.explaining_errors():
        usage.count(catalog, usage.DOWNLOADED, [(site_id, path)])
