"""One site's part in a crawl."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ftpcrawl.config.options import AUTO, Options
from ftpcrawl.ftp.client import SiteClient
from ftpcrawl.listing.directory import FAILED, PARTIAL
from ftpcrawl.model.names import CharsetGuess
from ftpcrawl.model.paths import is_below_any
from ftpcrawl.model.urls import Address

if TYPE_CHECKING:
    from ftpcrawl.listing.ls_lr import LsLr


@dataclass(eq=False)
class SiteCrawl:
    site: Address
    starts: list[bytes]
    defaults: Options
    given: Mapping[str, Any]  # options named for this run, which outrank the saved ones
    description: str | None = None
    archive: "LsLr | None" = None  # to read instead of the server
    is_discovered: bool = False  # by a scan; nobody named it
    is_registered: bool = False  # it comes from the registry, and not from a URL
    # From the catalogue, before the visit begins.
    saved: Mapping[str, Any] = field(default_factory=dict)
    offered_tls: bool = False
    guess: CharsetGuess = field(default_factory=CharsetGuess)
    known_directories: int | None = None  # None with no catalogue

    tally: Counter[str] = field(default_factory=Counter)  # entries by type, directories by status
    error: str | None = None  # a sentence, if the site as a whole failed
    was_lost: bool = False  # it could not be reached, or stopped answering
    missing_starts: list[bytes] = field(default_factory=list)  # that the server refused
    refused_start: bytes | None = None  # the one of those that `error` tells of
    outstanding: int = 0  # directories that are queued or being listed
    downloading: int = 0  # batches with the client
    busy: int = 0  # batches between the scheduler and the end of the pipelines

    @cached_property
    def options(self) -> Options:
        return self.defaults.overridden(self.saved).overridden(self.given)

    @cached_property
    def client(self) -> SiteClient:
        if self.archive:
            from ftpcrawl.ftp.ls_lr_client import LsLrClient

            return LsLrClient(self.site, self.options, self.archive)
        return SiteClient(self.site, self.options, offered_tls=self.offered_tls)

    @property
    def charset(self) -> str | None:
        return self.guess.charset if self.options.charset == AUTO else self.options.charset

    def covers(self, starts: list[bytes]) -> bool:
        """Whether it crawls all of a site that has these."""
        is_inside = (start in self.starts or is_below_any(start, self.starts) for start in starts)
        return not self.archive and "depth" not in self.given and all(is_inside)

    @property
    def has_failed(self) -> bool:
        return bool(
            (self.error and not self.is_discovered) or self.tally[FAILED] or self.tally[PARTIAL]
        )
