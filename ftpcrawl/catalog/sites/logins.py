"""The options of a registered site, and how to log in to it."""

from dataclasses import replace

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.config.logins import Login, read_netrc, with_login
from ftpcrawl.config.options import Options
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.urls import Address


def options_of(catalog: Catalog, site: Site) -> Options:
    return catalog.options.overridden(site.settings, site.starts)


def login_of(catalog: Catalog, site: Site, password: str | None = None) -> Login:
    """Return the login with this password, or else with that of .netrc, or else the stored one."""
    address = replace(site.address, password=password)
    if address.user:
        address = with_login(address, read_netrc())
    if address.password is None and address.user and site.password:
        from ftpcrawl.catalog.sites.passwords import decrypt

        address = replace(address, password=decrypt(catalog.options, site.password))
    return Login(address, options_of(catalog, site), site.offered_tls)


def netrc_password(address: Address) -> str | None:
    return with_login(replace(address, password=None), read_netrc()).password


def token_to_store(catalog: Catalog, address: Address) -> bytes | None:
    """Return the address's password, encrypted. One that .netrc holds stays there alone."""
    if not address.user or address.password is None:
        return None
    if address.password == netrc_password(address):
        return None
    from ftpcrawl.catalog.sites.passwords import encrypt

    return encrypt(catalog.options, address.password)
