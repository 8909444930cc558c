"""What the reader of each format yields."""

import calendar
import contextlib
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

PIECE = 256 * 2**10  # bytes
CUT = "it is cut short"


class Item(NamedTuple):
    """A plain file in an archive. Folders and links are passed over."""

    name: str | bytes  # bytes if the archive does not say what charset they are in
    size: int
    mtime: int | None
    pieces: Callable[[], Iterator[bytes]] | None = None  # its bytes, if they can be had alone
    is_encrypted: bool = False


class DamagedError(Exception):
    """The archive is not what it declares. The message says how."""


class UnmarkedEndError(Exception):
    """Raised after the last item, if nothing can tell whether the archive once had more."""


def size_of(file: IO[bytes]) -> int:
    return file.seek(0, 2)


def read_at(file: IO[bytes], start: int, size: int) -> bytes:
    """Return exactly that many bytes."""
    file.seek(start)
    if len(data := file.read(size)) != size:
        raise DamagedError(CUT)
    return data


def seconds(*fields: int) -> int | None:
    """Return the time of a year, month, day and so on, or None if there is no such time."""
    with contextlib.suppress(ValueError, OverflowError):
        return calendar.timegm((*fields, 0, 0, 0)[:6])
    return None
