"""What the steps of one `get` share."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from ftpcrawl.model.paths import RealPaths, is_within, lineage
from ftpcrawl.transfer.backups import Backups
from ftpcrawl.transfer.destination import Destination
from ftpcrawl.transfer.ledger import Ledger
from ftpcrawl.transfer.new_folders import NewFolders
from ftpcrawl.transfer.rate_limit import RateLimit
from ftpcrawl.transfer.reader import Reader
from ftpcrawl.transfer.request import Request
from ftpcrawl.transfer.wanted import WantedFiles
from ftpcrawl.walk.lister import Lister
from ftpcrawl.walk.site_walk import SiteWalk


@dataclass
class Progress:
    """What a display may read at any time."""

    is_fetching: bool = False
    files: int = 0
    bytes: int = 0
    total_files: int = 0
    total_bytes: int = 0


@dataclass
class Remarks:
    """Sentences about what is no wanted file."""

    troubles: list[str] = field(default_factory=list)  # each of which fails the run
    doubts: list[str] = field(default_factory=list)  # which fail only a strict one
    notes: list[str] = field(default_factory=list)


@dataclass
class GetContext:
    """What the sites of one `get` share."""

    request: Request
    wanted: WantedFiles
    new_folders: NewFolders
    destination: Destination
    ledger: Ledger
    progress: Progress
    remarks: Remarks
    backups: Backups
    sites: int  # how many there are


class GetSite:
    """One site's part in a `get`."""

    def __init__(self, walk: SiteWalk, rate: RateLimit | None = None) -> None:
        self.walk, self.id, self.source = walk, walk.id, walk.source
        self.reader = Reader(walk.source, walk.options, rate)
        self.times: dict[bytes, int | None] = {}  # that were asked for ahead
        self.tops: set[bytes] = set()  # the folders that URLs name
        self.real_paths = RealPaths()  # of those tops that links lead to

    @cached_property
    def is_unfiltered(self) -> bool:
        """True if every file below its tops is wanted."""
        options = self.walk.options
        return not (options.include or options.exclude or "depth" in self.walk.plan.given)

    @cached_property
    def plain_lister(self) -> Lister:
        """A lister that leaves nothing out, for a look at what the server really has."""
        return Lister(self.source, replace(self.walk.options, exclude=()))

    def top_of(self, path: bytes) -> bytes | None:
        """Return the outermost folder at or above this path that a URL names."""
        if len(self.tops) <= 1:
            return next((top for top in self.tops if is_within(path, top)), None)
        return next((each for each in lineage(path) if each in self.tops), None)

    def has_walked(self, folder: bytes) -> bool:
        """True if the walk shows all the names of this folder."""
        return not self.walk.options.exclude and bool(self.top_of(folder))
