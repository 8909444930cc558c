"""What is to be walked of one site, and with which options. A plan never changes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from ftpcrawl.config.logins import Login
from ftpcrawl.config.options import FIELDS, Options
from ftpcrawl.model.globs import Inclusion, anchored
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.source_errors import StoppedError
from ftpcrawl.model.urls import Address, Location
from ftpcrawl.sources.opening import open_source
from ftpcrawl.sources.rebased import rebased
from ftpcrawl.sources.source import Source

if TYPE_CHECKING:
    from ftpcrawl.sources.ls_lr import LsLr

# These say what the catalogue should hold, which is no reason to leave a file out of a download.
_OF_THE_CATALOGUE = ("exclude", "include", "depth", "follow_links", "exact_times")
_WITHOUT_A_SERVER = {"delay": 0.0, "inside": False}


@dataclass(frozen=True)
class SitePlan:
    address: Address
    starts: tuple[bytes, ...]
    defaults: Options
    given: Mapping[str, Any]  # options named for this run, which outrank the saved ones
    description: str | None = None
    # Those of a spider's class, which hold for this run alone. They rank just below `given`.
    own: Mapping[str, Any] = field(default_factory=dict)
    # From Scrapy's own settings. They outrank `defaults`, and yield to all the rest.
    fallbacks: Mapping[str, Any] = field(default_factory=dict)
    is_selective: bool = False  # a user's code decides which folders are listed
    site: Site | None = None  # as it was when the plan was made; None with no catalogue
    is_registered: bool = False  # it comes from the catalogue, and not from a URL
    inner_starts: Collection[bytes] = ()  # that nobody named for it, so they cannot fail it
    has_other_password: bool = False  # than the site's, so its refusal says nothing of the site
    listing_file: "LsLr | None" = None  # to import, in place of asking the server
    for_files: bool = False  # it is for fetching, and not for the catalogue
    may_borrow_login: bool = True  # from .netrc, at a host that the site redirects to
    refusal: str | None = None  # why the server must not be contacted

    @classmethod
    def of(cls, site: Site, defaults: Options, given: Mapping[str, Any]) -> Self:
        """Return the plan for a registered site, from its own start directories."""
        return cls(site.address, site.starts, defaults, given, site=site, is_registered=True)

    @property
    def id(self) -> str:
        return self.site.id if self.site else self.address.name

    @property
    def is_import(self) -> bool:
        return self.listing_file is not None

    @property
    def is_discovered(self) -> bool:
        return bool(self.site and self.site.discovered)

    @property
    def is_limited(self) -> bool:
        """True if it would not take in all that the site's own settings do below its starts."""
        is_narrowed = {"depth", "include"} & {*self.given, *self.own} or "exclude" in self.own
        is_shallower = self.falls_back_on("depth") and self.options.depth < self.defaults.depth
        return self.is_import or self.is_selective or is_shallower or bool(is_narrowed)

    def falls_back_on(self, option: str) -> bool:
        """True if one of `fallbacks` is what sets this option."""
        saved = self.site.settings if self.site else {}
        return option in self.fallbacks and option not in {*self.given, *self.own, *saved}

    @cached_property
    def options(self) -> Options:
        saved, starts = (self.site.settings, self.site.starts) if self.site else ({}, self.starts)
        usual = self.defaults.overridden({**self.fallbacks, **saved}, starts)
        if self.for_files:
            unset: dict[str, Any] = {name: FIELDS[name].default for name in _OF_THE_CATALOGUE}
            usual = replace(usual, **unset)
        given = {**self.own, **self.given, "exclude": self.given_excludes}
        return usual.overridden(given | _WITHOUT_A_SERVER if self.is_import else given, self.starts)

    @cached_property
    def given_excludes(self) -> list[str]:
        """`./name` is below what this walk was given, and not below every start of the site."""
        return anchored(self.given.get("exclude", ()), self.starts)

    @cached_property
    def own_excludes(self) -> list[str]:
        """What this run leaves out although the site does not, so that none of it is deleted."""
        return anchored(self.own.get("exclude", ()), self.starts)

    @cached_property
    def included(self) -> Inclusion | None:
        options = self.options
        if not options.include:
            return None
        return Inclusion(options.include, options.charset, follows_links=options.follow_links)

    def split(self, on_its_site: Callable[[Location], Location]) -> list[Self]:
        """Turn a plan for paths of a server into one for each site there, with its own paths."""
        starts: dict[Address, list[bytes]] = defaultdict(list)
        for start in self.starts:
            address, path = on_its_site(Location(self.address, start))
            starts[address].append(path)
        return [replace(self, address=each, starts=tuple(starts[each])) for each in starts]

    def open_source(self) -> Source:
        """Return its source. Only a fetch relies on what an earlier crawl found of the server."""
        if self.listing_file:
            from ftpcrawl.sources.ls_lr import LsLrSource

            return rebased(LsLrSource(self.listing_file, self.options), self.address.base)
        login = Login(
            self.address,
            self.options,
            bool(self.site and self.site.offered_tls),
            self.may_borrow_login,
        )
        known = self.site.traits if self.site and self.for_files else None
        source = open_source(login, known, for_files=self.for_files)
        if self.refusal:
            source.close(StoppedError(self.refusal))
        return source
