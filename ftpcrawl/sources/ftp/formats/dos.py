"""Lines in the style of DOS's `dir`, as IIS and OS/2 servers send them."""

import re

from ftpcrawl.model.entries import DIR, FILE, LINK, Entry, read_size
from ftpcrawl.sources.ftp.formats.dates import Stamp, stamp

DATE = rb"(?P<a>\d{1,4})(?P<mark>[-/.])(?P<b>\d\d?)[-/.](?P<c>\d{2,4}) +"
_TIME = rb"(?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d)? ?(?P<half>[AaPp][Mm]?(?= ))?"
_DOS = re.compile(
    rb" *%s%s(?P<gap> +)(?:<(?P<kind>[A-Z]+)>|(?P<size>\d[\d,.]*)) (?P<name>.+)" % (DATE, _TIME),
    re.DOTALL,
)
_OS2 = re.compile(
    rb" *(?P<size>\d+) +(?:[AHRS]+ +){0,4}(?:(?P<kind>DIR) +)?(?:[AHRS]+ +){0,4}%s"
    rb"(?P<hour>\d\d?):(?P<minute>\d\d)(?P<half>) (?P<name>.+)" % DATE,
    re.DOTALL,
)
_LINK_TARGET = re.compile(rb"(.{1,1000}) (?:\[(.+)\]|[=-]> (.+))", re.DOTALL)
# In IIS's layout, the columns from the end of the time to a kind, and to the name.
_KIND_COLUMN, _NAME_COLUMN = 7, 22
# A first field above 12 shows that a server writes the day before the month.
DAY_FIRST = re.compile(rb"^ *(?:1[3-9]|2\d|3[01])[-/](?:0\d|1[012])[-/]\d\d", re.MULTILINE)


def parse_line(line: bytes, _now: float, *, day_first: bool = False) -> tuple[str, Entry] | None:
    match = _DOS.match(line) or _OS2.match(line)
    if not match:
        return None
    when, kind = read_date(match, day_first), match["kind"]
    layout, name = ("os/2", match["name"]) if match.re is _OS2 else _name_in(match)
    if not kind:
        size = read_size(match["size"].translate(None, b",."))
        return layout, Entry(name, FILE, size, *when)
    if kind == b"DIR":
        return layout, Entry(name, DIR, None, *when)
    link = _LINK_TARGET.fullmatch(name)
    return layout, Entry(
        link[1] if link else name, LINK, None, *when, link and (link[2] or link[3])
    )


def _name_in(match: re.Match[bytes]) -> tuple[str, bytes]:
    """Only where the columns are IIS's own can a space before a name be told from padding."""
    time_end, name = match.start("gap"), match["name"].lstrip(b" ")
    if match["kind"]:
        is_aligned = len(match["gap"]) == _KIND_COLUMN
    else:
        is_aligned = match.start("name") == time_end + _NAME_COLUMN
    in_column = match.string[time_end + _NAME_COLUMN :]
    return (
        (f"dos {match['kind']!r}", in_column)
        if is_aligned and in_column.endswith(name)
        else ("", name)
    )


def read_date(match: re.Match[bytes], day_first: bool) -> Stamp:
    a, b, c, hour, minute = map(int, match.group("a", "b", "c", "hour", "minute"))
    if len(match["a"]) == 4:
        year, month, day = a, b, c
    else:
        month, day = (b, a) if day_first or match["mark"] == b"." else (a, b)
        year = c + 2000 if c < 70 else c + 1900 if c < 1000 else c  # OS/2 writes 2003 as 103
    if half := match["half"]:
        hour = hour % 12 + (12 if half[:1] in b"Pp" else 0)
    return stamp(year, month, day, hour, minute)
