"""Lines in the style of IBM i (OS/400): owner, size, date, time, the type of object, and a name."""

import re

from ftpcrawl.model.entries import DIR, FILE, LINK, Entry, read_size
from ftpcrawl.sources.ftp.formats.dos import DATE, read_date

_LINE = re.compile(
    rb" ?\S* +(?P<size>\d+) +%s(?P<hour>\d\d)[:.](?P<minute>\d\d)[:.]\d\d(?P<half>) +"
    rb"\*(?P<kind>[A-Z0-9]+) +(?P<name>.+)" % DATE,
    re.DOTALL,
)
_FOLDERS = (b"DIR", b"DDIR", b"LIB", b"FLR")
DAY_FIRST = re.compile(rb"\d (?:1[3-9]|2\d|3[01])[-/](?:0\d|1[012])[-/]\d\d+ [\d:.]{8} +\*[A-Z]")


def parse_line(line: bytes, _now: float, *, day_first: bool = False) -> tuple[str, Entry] | None:
    if not (match := _LINE.match(line)):
        return None
    when, kind, name = read_date(match, day_first), match["kind"], match["name"]
    if kind == b"SYMLNK":
        return "", Entry(name, LINK, None, *when)
    if kind in _FOLDERS or name.endswith(b"/"):
        return "", Entry(name, DIR, None, *when)
    return "", Entry(name, FILE, read_size(match["size"]), *when)
