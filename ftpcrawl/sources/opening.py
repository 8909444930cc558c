"""Choose the source for an address, by its scheme's family."""

from pkgutil import resolve_name
from typing import Protocol

from ftpcrawl import reactor
from ftpcrawl.config.logins import Login
from ftpcrawl.model.sites.traits import Traits
from ftpcrawl.model.urls import HTTP, PLAIN, SFTP
from ftpcrawl.sources.rebased import rebased
from ftpcrawl.sources.source import Source


class Opener(Protocol):
    def __call__(self, login: Login, known: Traits, *, for_files: bool) -> Source: ...


def _open_ftp(login: Login, known: Traits, *, for_files: bool) -> Source:
    reactor.start_twisted()
    from ftpcrawl.sources.ftp.source import FtpSource

    return FtpSource(login, known, for_files=for_files)


# Each is imported when it is needed, so that no protocol's libraries slow another's start.
SOURCES: dict[str, Opener | str] = {
    PLAIN: _open_ftp,
    HTTP: "ftpcrawl.sources.http.source:HttpSource",
    SFTP: "ftpcrawl.sources.sftp.source:SftpSource",
}


def open_source(login: Login, known: Traits | None = None, *, for_files: bool = False) -> Source:
    """Return a source that has yet to connect.

    `known` is what it may rely on without a trial. One that is `for_files` will mostly fetch, and
    need not correct the times in its listings.
    """
    chosen = SOURCES[login.address.family]
    opener: Opener = resolve_name(chosen) if isinstance(chosen, str) else chosen
    source = opener(login, known or Traits(), for_files=for_files)
    return rebased(source, login.address.base)
