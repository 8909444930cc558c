"""Lines in the style of OpenVMS's DIRECTORY command."""

import re

from ftpcrawl.model.entries import DIR, FILE, Entry, read_size
from ftpcrawl.sources.ftp.formats.dates import UNKNOWN, month_number, stamp

_BLOCK_BYTES = 512
_LINE = re.compile(
    rb" ?(?P<name>(?:\^ |[^\s;])++;\d+)\s+(?:(?P<blocks>\d{1,15}|\*+)(?:/[\d*]+)?\s+"
    rb"(?P<day>\d\d?)-(?P<month>\w{3})-(?P<year>\d{4})\s+(?P<hour>\d\d?):(?P<minute>\d\d)"
    # A file whose details may not be read has a message in their place.
    rb"|<?%[A-Z]+-[A-Z]-|(?i:no privilege|insufficient privilege))"
)
_DIRECTORY = re.compile(rb"(.+)\.DIR;\d+", re.IGNORECASE)
# A long name stands alone, and its details follow on the next line.
WRAPPED = re.compile(rb"^( ?[^\s;]++;\d+)\r?\n(?=[ \t]+[\d<%])", re.MULTILINE)
HEADING = re.compile(
    rb" ?(?:(?:Directory )?[\w$]+:+\[[^\]]*\]|(?:Grand t|T)otal of \d.*|"
    rb"(?:\*\.\*;\S+ +)?<?%(?:RMS-E-FNF|DIRECT-W-NOFILES).*)\s*"
)


def parse_line(line: bytes, _now: float) -> tuple[str, Entry] | None:
    match = _LINE.match(line)
    if not match or match["name"].startswith(b"*"):
        return None
    when = UNKNOWN
    if match["month"] and (month := month_number(match["month"])):
        when = stamp(int(match["year"]), month, *map(int, match.group("day", "hour", "minute")))
    if directory := _DIRECTORY.fullmatch(match["name"]):
        return "", Entry(directory[1], DIR, None, *when)
    blocks = read_size(match["blocks"] or b"")
    return "", Entry(match["name"], FILE, blocks and blocks * _BLOCK_BYTES, *when)
