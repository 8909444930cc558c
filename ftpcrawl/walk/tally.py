"""What has come of one site's walk so far."""

from collections import Counter
from dataclasses import dataclass, field

# What is counted, besides entries by their type and directories by their status.
BYTES, OUTSIDE_LINKS, RETRIES = "bytes", "outside_links", "retries"
READ, LEFT = "looked_inside", "left_inside"  # files
RECEIVED = "received_inside"  # bytes


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    outstanding: int = 0  # directories that are queued or being listed
    used_includes: set[str] = field(default_factory=set)  # globs that have matched something
    used_excludes: set[str] = field(default_factory=set)
    error: str | None = None  # a sentence, if the site as a whole failed
    refused_start: bytes | None = None  # the start that `error` tells of
    was_lost: bool = False  # it could not be reached, or stopped answering
    is_abandoned: bool = False  # nothing more of it is to be stored
    is_resumed: bool = False
    is_outdated: bool = False  # its settings were widened while it ran
