"""Choose the source for an address, by its scheme's family."""

from typing import Protocol

from ftpcrawl.config.logins import Login
from ftpcrawl.model.sites.traits import Traits
from ftpcrawl.model.urls import PLAIN
from ftpcrawl.sources.ftp.source import FtpSource
from ftpcrawl.sources.rebased import rebased
from ftpcrawl.sources.source import Source


class Opener(Protocol):
    def __call__(self, login: Login, known: Traits, *, for_files: bool) -> Source: ...


SOURCES: dict[str, Opener] = {PLAIN: FtpSource}


def open_source(login: Login, known: Traits | None = None, *, for_files: bool = False) -> Source:
    """Return a source that has yet to connect.

    `known` is what it may rely on without a trial. One that is `for_files` will mostly fetch, and
    need not correct the times in its listings.
    """
    source = SOURCES[login.address.family](login, known or Traits(), for_files=for_files)
    return rebased(source, login.address.base)
