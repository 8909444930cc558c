"""Find the folders that a listing shows as writable by anyone."""

import re
import time
from collections.abc import Iterator

from ftpcrawl.model.entries import DIR
from ftpcrawl.model.listings import Listing
from ftpcrawl.sources.ftp.formats import machine, unix

_HAS_LETTERS = re.compile(rb"(?m)^ *[-dl][-rwxsStT]{9}")
_OPEN_LETTERS = re.compile(rb"d[-r][-w][-xsS][-r][-w][-xsS][-r]w")
_HAS_DIGITS = re.compile(rb"\.mode=[0-7o]")  # the fact UNIX.mode of MLSD
_OPEN_DIGITS = re.compile(rb"\.mode=[0-7o]*[2367];")
_FIRST_LINES = 1_000  # bytes


def note_modes(listing: Listing, block: bytes) -> None:
    """Note the writable folders in a run of whole records, if those show modes at all."""
    if _HAS_LETTERS.search(block, 0, _FIRST_LINES):
        listing.note_writable(_by_letters(block) if _OPEN_LETTERS.search(block) else ())
    elif _HAS_DIGITS.search(block, 0, _FIRST_LINES):
        listing.note_writable(_by_digits(block) if _OPEN_DIGITS.search(block) else ())


def _by_letters(block: bytes) -> Iterator[bytes]:
    for line in block.splitlines():
        if _OPEN_LETTERS.match(line.lstrip()) and (row := unix.parse_line(line, time.time())):
            name = row[1].name.rstrip(b"/").rpartition(b"/")[2]
            yield from {name, name.lstrip(b" ")}  # the spaces may be padding


def _by_digits(block: bytes) -> Iterator[bytes]:
    for line in block.splitlines():
        if _OPEN_DIGITS.search(line.partition(b"; ")[0] + b";"):
            row = machine.parse_mlsd_line(line, 0, is_spaced=b"; " in line)
            if row and row[1].type == DIR:
                yield row[1].name
