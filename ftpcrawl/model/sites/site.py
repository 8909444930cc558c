"""The record of a site. Rules take one and return another; only the repository stores it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Final, Literal, NamedTuple

from ftpcrawl.model.paths import Link
from ftpcrawl.model.sites.purge import Purge
from ftpcrawl.model.sites.state import ONLINE, REPLACED, Contact, Event, State, Stranger, next_state
from ftpcrawl.model.sites.traits import Handshake, Traits
from ftpcrawl.model.urls import Address

Result = Literal["done", "incomplete", "failed", "interrupted"]
DONE: Final = "done"
INCOMPLETE: Final = "incomplete"
FAILED: Final = "failed"
INTERRUPTED: Final = "interrupted"


class Totals(NamedTuple):
    directories: int = 0
    files: int = 0  # and links
    bytes: int = 0


class CrawlResult(NamedTuple):
    result: Result
    error: str | None
    counts: Mapping[str, int]
    ended: datetime
    crawl: object  # the id of its run


class Unfinished(NamedTuple):
    """A crawl that has begun, and that another of the same `scope` may resume."""

    scope: str
    began: datetime
    active: datetime  # when it last stored a complete listing
    entries_before: int | None = None  # that the site had when it began


class FailedTest(NamedTuple):
    """An operator's test that failed. A site's has logged in, but could not enter a start."""

    reason: str
    at: datetime


class Lease(NamedTuple):
    owner: str
    host: str
    pid: int
    renewed: datetime
    seconds: int = 60
    machine: str | None = None
    crawl: object = None


@dataclass(frozen=True)
class Site:
    id: str  # permanent, and part of the id of each of its entries
    address: Address  # without the password
    added: datetime

    # What the operator wants.
    starts: tuple[bytes, ...] = ()
    provisional_starts: tuple[bytes, ...] = ()  # those of them that only a crawl's URL has named
    description: str = ""
    mirror: str | None = None
    password: bytes | None = field(default=None, repr=False)  # encrypted
    settings: Mapping[str, Any] = field(default_factory=dict)  # its own site options
    published: tuple[bytes, ...] = ()
    chosen_folders: tuple[bytes, ...] = ()  # last published, and kept while it is private
    published_links: tuple[Link, ...] = ()  # that the operator knows to lead to those folders
    withheld: bool = False  # the operator has made all or some of it private
    interval: str | int | None = None  # None if nobody has put it on a schedule or taken it off
    hours: str | None = None
    paused: bool = False
    discovered: bool = False  # a scan found it, and nobody has named or edited it since
    accepts_server: bool = False  # the next crawl takes whatever it finds for this site
    awaits_server: bool = False  # another is at its address, and its own is expected back
    accepts_hidden_links: bool = False  # part of it is published although its server hides links
    removed: bool = False  # only its purge is left to do

    # What contacts with its server have found.
    state: State = field(default_factory=State)
    found_at: str | None = None  # another address that has its tree
    stranger: Stranger | None = None  # while it is replaced
    greeting: str | None = None  # the part of it that does not vary
    handshake: Handshake | None = None  # of its own server, at this address
    offered_tls: bool = False
    hides_links: bool = False
    borrows_login: bool | None = None  # a crawl has logged in at another host, from .netrc
    shows_modes: bool | None = None  # its listings tell who may write to a folder
    traits: Traits = field(default_factory=Traits)
    charset: str | None = None
    charset_sample: tuple[bytes, ...] = ()
    charset_hint: str | None = None  # in which a folder that was typed as text was found
    totals: Totals | None = None
    last_crawl: CrawlResult | None = None
    last_success: datetime | None = None  # the end of the last crawl that got through
    last_whole_crawl: datetime | None = None  # of all its starts, whatever came of it
    listed_since: datetime | None = None  # the start of the last of those that listed everything
    has_new_clock: bool | None = None  # since a move, its times may be in another zone
    failed_test: FailedTest | None = None
    failures: int = 0
    learned_interval: int | None = None

    # How far the stored entries have been brought into line with the above.
    needs_crawl: bool = False  # its settings take in more than its last crawl did
    enforced_excludes: tuple[str, ...] = ()  # the globs that purges have covered, and their charset
    purge: Purge | None = None
    purges: int = 0  # how many have been ordered
    unfinished: Unfinished | None = None
    looked_inside: tuple[int, str] | None = None  # up to this revision, and with these settings
    left_inside: int | None = None  # files that the last look inside left for the next
    generation: int = 0
    revision: int = 0
    lease: Lease | None = None

    def keeps(self, path: bytes) -> bool:
        """Return False for a path that waits only to be deleted."""
        return not (self.purge and self.purge.covers(path))

    @property
    def standing_error(self) -> str | None:
        """The last crawl's error, unless the site's state has changed since."""
        last, since = self.last_crawl, self.state.since
        return last.error if last and not (since and since > last.ended) else None

    @property
    def standing_refusal(self) -> str | None:
        """Why the last test failed, unless a crawl has got through since."""
        test, success = self.failed_test, self.last_success
        return test.reason if test and not (success and success > test.at) else None

    def with_purge(self, purge: Purge) -> "Site":
        pending = self.purge.joined(purge) if self.purge else purge
        return replace(self, purge=pending, purges=self.purges + 1)

    def needing_crawl(self) -> "Site":
        """Mark it as taking in more than its entries show, which makes a crawl due at once."""
        return replace(self, needs_crawl=True)

    def crawled_as(self, begun: "Site") -> "Site":
        """Clear that mark for a whole crawl of the site as `begun`, unless it has changed since."""
        is_same = (self.starts, self.settings) == (begun.starts, begun.settings)
        return replace(self, needs_crawl=False) if is_same else self

    def moved_to(self, address: Address, at: datetime) -> "Site":
        """Return the site at this address. The server there has yet to be proved."""
        site = replace(self, address=replace(address, password=None))
        if address.is_at(self.address):
            return site
        if address.family != self.address.family:  # a certificate is no host key
            site = replace(site, settings={n: v for n, v in site.settings.items() if n != "pin"})
        if address.user != self.address.user:
            site = replace(site, password=None)
        site = replace(site.after(Contact(Event.MOVED), at), failed_test=None)
        site = replace(site, stranger=None, handshake=None, awaits_server=False)
        traits = site.traits._replace(time_zone=None, shows_dot_files=None)
        is_other_protocol = address.family != self.address.family
        site = replace(site, traits=traits, has_new_clock=is_other_protocol or site.has_new_clock)
        return replace(site.needing_crawl(), found_at=None, failures=0, accepts_server=False)

    def after(self, contact: Contact, at: datetime) -> "Site":
        """Return the site after a contact. One that is back needs no back-off and no move."""
        site = replace(self, state=next_state(self.state, contact, at))
        if site.state.name == REPLACED:
            return replace(site, stranger=contact.stranger or site.stranger)
        site = replace(site, stranger=None, awaits_server=False)
        if site.state.name != ONLINE or self.state.name == ONLINE:
            return site
        if site.state.is_closed:  # only a crawl can show it again
            site = site.needing_crawl()
        return replace(site, failures=min(site.failures, 1), found_at=None)
