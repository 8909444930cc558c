"""The URL at which a reader's own program, such as wget, can fetch an entry."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from ftpcrawl.catalog.sites import logins
from ftpcrawl.config.options import NO_PROXY
from ftpcrawl.inside.kinds import format_of
from ftpcrawl.model.entries import DIR, LINK
from ftpcrawl.model.paths import quote_path
from ftpcrawl.model.urls import HTTP, HTTPS, PLAIN
from ftpcrawl.operations.views.view import View
from ftpcrawl.operations.views.zip_contents import Lack
from ftpcrawl.search.index.schema import Hit

# Gives the website's own URL of a site's file, or of a member of it.
OwnUrl = Callable[[str, bytes, str | None], str]
# In an FTP URL, wget takes these for a pattern or refuses them, even if they are escaped.
_MISREAD = re.compile(rb"[*?\[\]\x00-\x1f]")
_MOST_REMEMBERED = 100_000  # archives, so that each is listed once

A_FOLDER = "It is a folder. Its page has a zip of it."
_NOWHERE = "It is a link, and what it leads to is not in the catalogue."
_NOT_ALONE = "It cannot be fetched alone, so the list has its archive."
_NEEDS_LOGIN = "Its server needs a login, and its files are not passed on here."
_PRIVATE = "It is private, so the list has its server's URL, which needs the login."


class Links:
    def __init__(self, view: View, own_url: OwnUrl) -> None:
        self._view, self._own_url = view, own_url
        self._passes_on = cache(view.most_downloads)
        self._is_open = cache(self._is_open_to_any_client)

    def of_file(self, site_id: str, path: bytes) -> str | None:
        """Return the server's URL if anyone can use it, and else one that does without it.

        A program has no session on the website, so it can get only what is public from there.
        """
        site = self._view.sites[site_id]
        is_misread = site.address.scheme == PLAIN and _MISREAD.search(path)
        if is_misread or not self._is_open(site_id):
            if self._is_passed_on(site_id, path):
                return self._own_url(site_id, path, None)
            if site.mirror:
                return site.mirror + quote_path(path)
        is_barred = site.address.has_login and not self._view.is_operator
        return None if is_barred else site.address.url_of(path)

    def of_hit(self, hit: Hit) -> str | None:
        """Return None for a folder, or a link to no file. A member may get its archive's."""
        if self._is_alone(hit):
            return self._own_url(hit.site, hit.raw_path, hit.member)
        if hit.type != LINK:
            return None if hit.type == DIR else self.of_file(hit.site, hit.raw_path)
        end = self._view.destination(hit.site, hit.raw_path)
        return self.of_file(hit.site, hit.raw_path) if end and not end.is_folder else None

    def listed(self, hits: Iterable[Hit]) -> Iterator[tuple[str | None, Lack | None]]:
        """Yield each one's line of a download list if it has one, and what is amiss with it."""
        archives: set[str] = set()
        for hit in hits:
            url = self.of_hit(hit)
            cause = self._fault(hit, url)
            # An archive may be found itself, and for many of its members.
            is_archive = not self._is_alone(hit) if hit.member else format_of(hit.name)
            if url in archives:
                url = None
            elif url and is_archive and len(archives) < _MOST_REMEMBERED:
                archives.add(url)
            yield url, Lack(hit.site + hit.path, cause) if cause else None

    def _fault(self, hit: Hit, url: str | None) -> str | None:
        if hit.type == DIR:
            return A_FOLDER
        if hit.type == LINK and not url:
            end = self._view.destination(hit.site, hit.raw_path)
            if not end or end.is_folder:
                return A_FOLDER if end else _NOWHERE
        if not url:
            return _NEEDS_LOGIN
        address = self._view.sites[hit.site].address
        if address.has_login and url == address.url_of(hit.raw_path):
            return _PRIVATE
        return _NOT_ALONE if hit.member and not self._is_alone(hit) else None

    def _is_alone(self, hit: Hit) -> bool:
        kind = hit.member and format_of(hit.raw_path.decode("latin-1"))
        return bool(
            kind and kind.has_separate_members and self._is_passed_on(hit.site, hit.raw_path)
        )

    def _is_passed_on(self, site_id: str, path: bytes) -> bool:
        is_public = not self._view.is_operator or self._view.is_public(site_id, path)
        return is_public and bool(self._passes_on(site_id))

    def _is_open_to_any_client(self, site_id: str) -> bool:
        """Return whether its URLs need no login, no proxy, and no option about TLS."""
        site = self._view.sites[site_id]
        options = logins.options_of(self._view.catalog, site)
        if site.address.has_login or options.pin or options.proxy not in ("", NO_PROXY):
            return False
        if site.address.scheme == PLAIN:
            return not site.traits.tls  # which the server demands, if we use it unasked
        return site.address.scheme in (HTTP, HTTPS)
