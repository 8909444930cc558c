"""A file inside an archive."""

from typing import NamedTuple

MEMBER = "member"  # its type, beside file, dir and link


class Member(NamedTuple):
    path: str  # within the archive, with no slash before it
    size: int
    mtime: int | None  # most formats have no time zone, so only the day is to be trusted
