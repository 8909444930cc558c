"""A directory to list, and what came of listing it."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Final, Literal, NamedTuple

from ftpcrawl.model.entries import DIR, FILE, Entry, Summary, name_fingerprint, summarize
from ftpcrawl.model.globs import Exclusion, Inclusion
from ftpcrawl.model.paths import join
from ftpcrawl.model.spool import EntrySpool

Status = Literal["complete", "partial", "denied", "failed", "pending", "skipped"]
COMPLETE: Final = "complete"
PARTIAL: Final = "partial"  # cut short, or with lines that were not understood
DENIED: Final = "denied"
FAILED: Final = "failed"
PENDING: Final = "pending"
SKIPPED: Final = "skipped"

# How a directory was come by.
Origin = Literal[0, 1, 2]
LISTED: Final = 0
START: Final = 1
LINKED: Final = 2

# Why a complete listing may lack entries all the same. What it shows is there.
Doubt = Literal["empty", "unreadable", "unended"]
EMPTY: Final = "empty"  # with no proof that the folder could be read
MAYBE_UNREADABLE: Final = "unreadable"  # empty, from a server that is known to list those so
UNENDED: Final = "unended"  # nothing has marked its end, so it may have been cut

_ALWAYS_IN_MEMORY = 1_000  # entries: a spool has a fixed cost
_MOST_WRITABLE = 100_000  # folders of one listing


class Directory(NamedTuple):
    path: bytes
    depth: int = 0
    origin: Origin = LISTED
    lineage: bytes = b""  # the signatures of its ancestors' listings, for noticing loops
    failures: float = 0  # tries so far, weighted by how much each was this directory's fault


class Recent(NamedTuple):
    """Notes on those files of a folder that could be rewritten and keep their listed times."""

    oldest: int | None  # of those times; None if there are no such files
    times: Mapping[bytes, int]  # the exact times of some, by the fingerprints of their names
    periods: Mapping[int, int]  # for the others' listed times, the latest that they can stand for


@dataclass(slots=True)
class Listing:
    directory: Directory
    status: Status = COMPLETE
    reason: str = ""  # why it is not complete
    doubt: Doubt | None = None
    entries: list[Entry] = field(default_factory=list)
    spool: EntrySpool | None = None  # holds the entries instead, if they are many
    count: int = 0
    dots: int = 0
    hides_dot_files: bool = False  # it may, so it does not show that any is gone
    hides_links: bool = False  # it shows a link as what that leads to
    real: bytes | None = None  # where the server says that it is, if that is somewhere else
    signature: int = 0  # of the names, in any order; it differs between processes
    # A chunk holds the entries whose name fingerprints are above `after` and at most `until`.
    after: bytes | None = None
    until: bytes | None = None
    whole: Summary | None = None
    followed: frozenset[bytes] = frozenset()  # the paths of those links that the crawl follows
    excluded_by: frozenset[str] = frozenset()  # the globs that left some entry out
    included: Inclusion | None = None  # if it tells of no other entries than these
    left_out: list[Entry] = field(default_factory=list)  # for not being included
    # The server has these too, but a user's code keeps them out of this crawl alone.
    passed_over: list[Entry] = field(default_factory=list)  # any that are stored stay
    dropped: list[Entry] = field(default_factory=list)  # any that are stored are taken out
    recent: Recent | None = None  # None if it has not been examined for those
    rewritten: frozenset[bytes] = frozenset()  # the names of files that only look unchanged
    # The names of the folders that anyone may write to, with `.` for itself. None with no modes.
    writable: set[bytes] | None = None

    def note_writable(self, names: Iterable[bytes]) -> None:
        """Note that it shows modes, and that those of these folders let anyone write."""
        self.writable = self.writable or set()
        self.writable.update(itertools.islice(names, _MOST_WRITABLE - len(self.writable)))

    def add(self, entries: list[Entry], max_entries: int) -> None:
        """Add entries, which go to disk once there are more than `max_entries`."""
        self.count += len(entries)
        self.signature += sum([hash(entry[0]) for entry in entries])
        self.entries += entries
        if self.count > max(max_entries, _ALWAYS_IN_MEMORY) and self.entries:
            self.spool = self.spool or EntrySpool()
            self.spool.add(self.entries)
            self.entries = []

    def narrow(self, included: Inclusion) -> None:
        """Keep only the entries that are included, or that may be folders on the way to some."""
        if not included.matches(self.directory.path):
            self.included, entries, self.entries, self.left_out = included, self.entries, [], []
            for entry in entries:
                (self.entries if self.covers(entry) else self.left_out).append(entry)

    def pass_over(self, excluded: Exclusion) -> None:
        entries, self.entries = self.entries, []
        for entry in entries:
            if glob := excluded(join(self.directory.path, entry.name)):
                self.passed_over.append(entry)
                self.excluded_by |= {glob}
            else:
                self.entries.append(entry)

    @property
    def withheld(self) -> list[Entry]:
        return self.passed_over + self.dropped

    def covers(self, entry: Entry) -> bool:
        """Return whether it would have this entry, if the directory did."""
        if not (included := self.included):
            return True
        may_be_folder = entry.type == DIR or (entry.type != FILE and included.follows_links)
        return included.covers(join(self.directory.path, entry.name), may_be_folder=may_be_folder)

    def matching(self) -> list[Entry]:
        """Return its entries, less those that are kept only for being on the way to a match."""
        path, included = self.directory.path, self.included
        if not included:
            return self.entries
        return [e for e in self.entries if e.type == FILE or included.matches(join(path, e.name))]

    @property
    def has_content(self) -> bool:
        """Whether it proves that the command lists. An empty answer can mean anything."""
        return bool(self.count or self.dots)

    @property
    def is_link_to_file(self) -> bool:
        """A followed link that cannot be listed is taken to lead to no folder."""
        return self.directory.origin == LINKED and self.status == DENIED

    @property
    def has_dot_file(self) -> bool:
        return any(entry.name.startswith(b".") for entry in self.entries)

    @property
    def lineage_mark(self) -> bytes:
        return (self.signature % 2**64).to_bytes(8)

    def chunks(self, size: int) -> Iterator["Listing"]:
        """Yield this listing as listings of bounded size that have their entries in memory."""
        if not self.spool:
            yield self
            return
        whole = replace(self, spool=None, whole=self.spool.summary)
        chunks = self.spool.chunks(size)
        after, entries = None, next(chunks)
        for following in chunks:
            until = name_fingerprint(entries[-1].name)
            yield replace(whole, entries=entries, after=after, until=until)
            after, entries = until, following
        yield replace(whole, entries=entries, after=after)

    def summary(self) -> Summary:
        """Return that of the whole directory, also when this is a chunk or has been narrowed."""
        return self.whole or summarize(self.entries + self.left_out + self.withheld)
