"""What a site's record tells of how open its server is. What no contact has shown is UNKNOWN."""

from collections.abc import Mapping
from typing import Final, Literal

from ftpcrawl.model.paths import ROOT
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import LOGIN, ONLINE, REPLACED
from ftpcrawl.model.sites.visibility import is_shown
from ftpcrawl.model.urls import HTTP, PLAIN, SFTP

UNKNOWN: Final = "unknown"
Answer = Literal["yes", "no", "unknown"]
Encryption = Literal["used", "offered", "announced", "none", "ssh", "unknown"]
Audience = Literal["whole", "folders", "no"]
Server = tuple[str, str, int]  # a family of schemes, a host and a port


def server_of(site: Site) -> Server:
    return site.address.family, site.address.host, site.address.port


def anonymous_access(site: Site, anonymous_sites: Mapping[Server, Site]) -> Answer:
    """Of a site with a login, only an anonymous site on the same server can tell."""
    witness = anonymous_sites.get(server_of(site)) if site.address.has_login else site
    if not witness or witness.state.name == REPLACED:
        return UNKNOWN
    state = witness.state
    if state.name == ONLINE:
        return "yes"
    if state.name == LOGIN or state.is_closed:
        return "no"
    return "yes" if witness.last_success and witness.handshake else UNKNOWN


def encryption(site: Site) -> Encryption:
    """It is `offered` if TLS works but crawls do without, and `announced` until it has worked."""
    if site.address.family == SFTP:
        return "ssh"
    if site.traits.tls:
        return "used"
    if site.handshake and site.handshake.encryption:
        is_optional = site.address.scheme == PLAIN and not site.address.has_login
        return "offered" if is_optional else "used"
    if site.offered_tls:  # Pure-FTPd says so even with no certificate
        return "announced"
    return "none" if site.traits.method else UNKNOWN


def audience(site: Site) -> Audience:
    if not is_shown(site):
        return "no"
    return "whole" if ROOT in site.published else "folders"


def may_hide_dot_files(site: Site) -> bool:
    """Return whether its listings may lack such names as `.env`, as most web servers' do."""
    return site.address.family == HTTP and not site.traits.shows_dot_files
