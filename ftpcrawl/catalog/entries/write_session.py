"""A site while this process holds its lease and writes its entries."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from ftpcrawl.model.clock import now
from ftpcrawl.model.paths import ROOT, Link, is_within


class Withheld(NamedTuple):
    """What the chunks of a listing have kept out of the catalogue."""

    digest: int  # of the names; 0 if there are none
    passes_over: bool  # some were left out by a spider's own exclude


@dataclass(eq=False)
class WriteSession:
    site: str
    starts: Collection[bytes]  # every start directory that the site has
    generation: int  # of its crawl; a resumed crawl keeps it
    revision: int  # the latest that is published; writes are stamped with the next
    began: datetime = field(default_factory=now)

    is_fresh: bool = False  # nothing was stored before, so there is nothing to compare with
    keeps_history: bool = True
    has_past: bool = True  # some of the site's past may have been recorded
    is_resumed: bool = False
    is_import: bool = False
    is_of_snapshot: bool = False  # an import whose times are in UTC
    follows_links: bool = False
    has_new_clock: bool = False  # the site has moved, so its stored times may be in another zone
    same_times: int = 0  # with a new clock: the files whose times agree, less those that do not
    skips_guard: bool = False  # the operator has accepted whatever this crawl finds
    # For the directories that the crawl enters by their own paths, the links on the way there.
    links: dict[bytes, Collection[Link]] = field(default_factory=dict)

    refused: set[bytes] = field(default_factory=set)  # of those directories
    has_withheld: bool = False  # an earlier crawl has kept some of the site's entries aside
    withheld_so_far: dict[bytes, Withheld] = field(default_factory=dict)  # by unfinished listing
    is_lost: bool = False  # the lease has passed to another writer
    has_changed: bool = False

    @property
    def has_drafts(self) -> bool:
        """True if its listings are all that the site has, and so are its first moment too."""
        return self.is_fresh and self.keeps_history and not (self.has_past or self.follows_links)

    def depth(self, path: bytes) -> int:
        """Return the levels below the outermost start, whichever one this crawl began at."""
        start = min((each for each in self.starts if is_within(path, each)), key=len, default=ROOT)
        return path[len(start) :].lstrip(b"/").count(b"/") + (path != start)
