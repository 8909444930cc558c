"""What the steps of one `get` share."""

from dataclasses import dataclass

from ftpcrawl.transfer.destination import Destination
from ftpcrawl.transfer.ledger import Ledger
from ftpcrawl.transfer.reader import Reader
from ftpcrawl.transfer.wanted import WantedFiles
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
class GetContext:
    """What the sites of one `get` share."""

    wanted: WantedFiles
    destination: Destination
    ledger: Ledger
    progress: Progress
    overwrites: bool


class GetSite:
    """One site's part in a `get`."""

    def __init__(self, walk: SiteWalk) -> None:
        self.walk, self.id, self.source = walk, walk.id, walk.source
        self.reader = Reader(walk.source, walk.options)
        self.times: dict[bytes, int | None] = {}  # that were asked for ahead
