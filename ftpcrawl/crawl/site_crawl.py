"""One site's part in a crawl."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from ftpcrawl.config.logins import Login
from ftpcrawl.config.options import AUTO, Options
from ftpcrawl.model.globs import Inclusion, anchored
from ftpcrawl.model.listings import FAILED, PARTIAL
from ftpcrawl.model.names import LEGACY_CHARSETS, CharsetGuess
from ftpcrawl.model.paths import Link, is_within_any
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import Contact
from ftpcrawl.model.sites.traits import Traits
from ftpcrawl.model.urls import Address
from ftpcrawl.sources.ftp.source import SiteClient

if TYPE_CHECKING:
    from ftpcrawl.sources.ls_lr import LsLr


@dataclass(eq=False)
class SiteCrawl:
    address: Address
    starts: list[bytes]
    defaults: Options
    given: Mapping[str, Any]  # options named for this run, which outrank the saved ones
    description: str | None = None
    archive: "LsLr | None" = None  # to read instead of the server
    is_registered: bool = False  # it comes from the catalogue, and not from a URL
    has_other_password: bool = False  # than the site's, so its refusal says nothing of the site
    known: Traits = field(default_factory=Traits)  # abilities to rely on with no probe
    site: Site | None = None  # as it was when the crawl began; None with no catalogue

    inner_starts: Collection[bytes] = ()  # that nobody named for it, so they cannot fail it
    holders: Collection[bytes] = ()  # starts that are listed only for the files named in them
    guess: CharsetGuess = field(default_factory=CharsetGuess)
    links: dict[bytes, Collection[Link]] = field(default_factory=dict)  # on the way to a folder
    identity: Contact | None = None  # whether the server has proved to be the site's
    tally: Counter[str] = field(default_factory=Counter)  # entries by type, directories by status
    used_includes: set[str] = field(default_factory=set)
    used_excludes: set[str] = field(default_factory=set)  # that have matched something
    error: str | None = None  # a sentence, if the site as a whole failed
    refused_start: bytes | None = None  # the start that `error` tells of
    was_lost: bool = False  # it could not be reached, or stopped answering
    is_abandoned: bool = False  # nothing more of it is to be stored
    is_resumed: bool = False
    is_outdated: bool = False  # its settings were widened while it ran

    outstanding: int = 0  # directories that are queued or being listed
    downloading: int = 0  # batches with the client
    busy: int = 0  # batches between the scheduler and the end of the pipelines

    @classmethod
    def of(cls, site: Site, defaults: Options, given: Mapping[str, Any]) -> Self:
        """Return the crawl of a registered site, from its own start directories."""
        return cls(site.address, list(site.starts), defaults, given, is_registered=True, site=site)

    @property
    def id(self) -> str:
        return self.site.id if self.site else self.address.name

    @property
    def is_discovered(self) -> bool:
        return bool(self.site and self.site.discovered)

    @cached_property
    def options(self) -> Options:
        saved, starts = (self.site.settings, self.site.starts) if self.site else ({}, self.starts)
        given = {**self.given, "exclude": self.given_excludes}
        return self.defaults.overridden(saved, starts).overridden(given, self.starts)

    @cached_property
    def given_excludes(self) -> list[str]:
        """`./name` is below what this crawl was given, and not below every start of the site."""
        return anchored(self.given.get("exclude", ()), self.starts)

    @cached_property
    def included(self) -> Inclusion | None:
        options = self.options
        if not options.include:
            return None
        return Inclusion(options.include, options.charset, follows_links=options.follow_links)

    @cached_property
    def client(self) -> SiteClient:
        login = Login(self.address, self.options, bool(self.site and self.site.offered_tls))
        if self.archive:
            from ftpcrawl.sources.ls_lr import LsLrClient

            return LsLrClient(login, self.archive)
        return SiteClient(login, self.known)

    @property
    def charset(self) -> str | None:
        return self.guess.charset if self.options.charset == AUTO else self.options.charset

    @property
    def likely_charsets(self) -> list[str]:
        """Return those in which to look for a name that was typed as text."""
        given = self.options.charset
        return [*filter(None, [self.charset]), *LEGACY_CHARSETS] if given == AUTO else [given]

    @property
    def has_failed(self) -> bool:
        is_short = self.tally[FAILED] or self.tally[PARTIAL] or self.is_outdated
        return bool((self.error and not self.is_discovered) or is_short)

    def covers(self, starts: Collection[bytes]) -> bool:
        """Return whether it crawls all of a site that has these start directories."""
        is_inside = all(is_within_any(start, self.starts) for start in starts)
        return is_inside and not self.archive and not self.given.keys() & {"depth", "include"}

    def abandon(self, cause: str) -> None:
        self.is_abandoned, self.error = True, self.error or f"{self.id} {cause}."
        self.client.close()


def tally_of(crawls: Iterable[SiteCrawl]) -> Counter[str]:
    total = Counter[str]()
    for crawl in crawls:
        total.update(dict(crawl.tally))  # a copy, since a display reads it from another thread
    return total
