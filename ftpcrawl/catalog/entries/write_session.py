"""A site while this process is its writer."""

from dataclasses import dataclass, field
from datetime import datetime

from ftpcrawl.model.clock import now
from ftpcrawl.model.paths import is_within


@dataclass(eq=False)
class WriteSession:
    site: str
    starts: list[bytes]  # every start directory that the site has
    generation: int  # of its crawl; a resumed crawl keeps it
    revision: int  # the latest that is published; writes are stamped with the next
    is_fresh: bool = False  # nothing was stored before, so there is nothing to compare with
    is_resumed: bool = False
    walked: list[bytes] = field(default_factory=list)  # the start directories of this crawl
    cut_off: set[bytes] = field(default_factory=set)  # those of them that a listing says are gone
    is_whole: bool = True  # it is a crawl of all the site, and so counts for the schedule
    follows_links: bool = False
    is_import: bool = False
    is_lost: bool = False
    has_changed: bool = False
    began: datetime = field(default_factory=lambda: now())

    def depth(self, path: bytes) -> int:
        """Levels below the outermost start directory, whichever one this crawl began at."""
        start = min(
            (start for start in self.starts if is_within(path, start)), key=len, default=b"/"
        )
        return path[len(start) :].lstrip(b"/").count(b"/") + (path != start)
