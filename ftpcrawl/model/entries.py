"""A file, folder or link as a listing gives it, and a file inside an archive."""

from typing import Final, Literal, NamedTuple

from xxhash import xxh3_128_digest, xxh3_128_intdigest

from ftpcrawl.model import durations

EntryType = Literal["file", "dir", "link"]
FILE: Final = "file"
DIR: Final = "dir"
LINK: Final = "link"

# How much of a modification time the server told.
Precision = Literal["day", "minute", "second"]
DAY: Final = "day"
MINUTE: Final = "minute"
SECOND: Final = "second"
PRECISION_SECONDS: Final = {DAY: durations.DAY, MINUTE: durations.MINUTE, SECOND: 1}
FURTHEST_ZONE_SECONDS: Final = 14 * durations.HOUR  # from UTC

LARGEST_SIZE = 2**63 - 1  # MongoDB and SQLite hold no more


class Entry(NamedTuple):
    name: bytes
    type: EntryType
    size: int | None  # files only
    mtime: int | None  # seconds since 1970
    precision: Precision | None
    target: bytes | None = None  # links only


class Version(NamedTuple):
    """What tells one content of a file from the next. Either part may be unknown."""

    size: int | None
    mtime: int | None  # to the second, as the server tells it when it is asked about the file


def read_size(digits: bytes) -> int | None:
    if digits.isdigit() and len(digits) < 20 and (size := int(digits)) <= LARGEST_SIZE:
        return size
    return None


name_fingerprint = xxh3_128_digest


class Summary(NamedTuple):
    """The summaries of the parts of a listing add up to that of the whole, in any order."""

    digest: int = 0
    files: int = 0  # and links
    bytes: int = 0


def summarize(entries: list[Entry], so_far: Summary = Summary()) -> Summary:  # noqa: B008
    lines = [b"%r%r%r%r%r%r" % entry for entry in entries]
    return Summary(
        so_far.digest + sum(map(xxh3_128_intdigest, lines)),
        so_far.files + sum([entry[1] != DIR for entry in entries]),
        min(so_far.bytes + sum([entry[2] or 0 for entry in entries]), LARGEST_SIZE),
    )


MEMBER: Final = "member"  # its type, beside file, dir and link


class Member(NamedTuple):
    path: str  # within the archive, with no slash before it
    size: int
    mtime: int | None  # most formats have no time zone, so only the day is to be trusted
