"""Lines in the style of `ls -l`, NetWare's included.

The columns between the mode and the size differ from server to server, so a line is read
outward from its date.
"""

import re

from ftpcrawl.model.durations import HOUR
from ftpcrawl.model.entries import DIR, FILE, LINK, Entry, read_size
from ftpcrawl.sources.ftp.formats.dates import UNKNOWN, Stamp, month_number, recent_stamp, stamp

# Matches the exact layout that nearly every server uses, a whole listing at a time. A class of
# one character is much faster than one of several, so a match may span lines: count them.
USUAL_LINES = re.compile(
    rb"(?m)^ ?+([-dl])[-rwxsStT]{9}[+.@]?+ ++[0-9]++ ++[^ ]++ ++[^ ]++ ++([0-9]{1,18}+) "
    rb"([A-Z][a-z][a-z] [ 0-9][0-9] (?: [0-9]{4}|[0-9][0-9]:[0-9][0-9])) ([^ \n][^\n]*+)\n"
)

_MODE = re.compile(rb" *([-dlbcpsDfF?])(?:[-rwxsStTlL?]{6,9}[+.@*]?| ?\[[-A-Z]+\])")
_WORD = rb"[^\s\d][^\s]{1,15}"
_SIGN = rb"(?: ?[\x80-\xff][^\s]{1,2})"  # 年, 月, 日 or their Korean forms, in any charset
_TIME = rb"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?"
_TIME_OR_YEAR = rb"(?:%s(?(second) (?P<full_year>\d{4}))|(?P<year>\d{4})(?:[\x80-\xff]\S{1,2})?)"
_TIME_OR_YEAR %= _TIME
_DATES = [
    re.compile(pattern + rb"(?= )")
    for pattern in (
        rb"(?P<name>%s) +(?P<day>\d\d?)[.,]? +%s" % (_WORD, _TIME_OR_YEAR),
        rb"(?P<day>\d\d?)\.? +(?P<name>%s) +%s" % (_WORD, _TIME_OR_YEAR),
        rb"(?P<month>\d\d?)%s +(?P<day>\d\d?)%s? +%s" % (_SIGN, _SIGN, _TIME_OR_YEAR),
        rb"(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)(?: +%s(?: (?P<zone>[-+]\d{4}))?)?"
        % _TIME,
        rb"(?P<month>\d\d)-(?P<day>\d\d) +%s" % _TIME,
        rb"(?P<month>\d\d?) +(?P<day>\d\d?) +%s" % _TIME_OR_YEAR,
        rb"(?P<name>\S+) +\S\S? +[-\d:?]{4,5}",
    )
]
_FIELD = re.compile(rb"(\S+) +")
_SIZE = re.compile(rb"\S*\d[KMGT]?")
_UNREADABLE = re.compile(rb"(?: +\?){5} (.+)", re.DOTALL)  # GNU ls, when stat() fails
_USUAL_SIZE_COLUMN = 4  # after links, owner and group
_USUAL_DATE_BYTES = 12
_MOST_COLUMNS = 10
_MOST_COLUMN_BYTES = 250  # searching a long name for columns takes quadratic time


def parse_line(line: bytes, now: float) -> tuple[str, Entry] | None:
    """Return the line's layout, for telling padding from spaces in names, and its entry."""
    mode = _MODE.match(line)
    if not mode:
        return None
    if unreadable := _UNREADABLE.fullmatch(line, mode.end()):
        return "unix", make_entry(mode[1], b"", UNKNOWN, unreadable[1])
    candidates, spaced = [], line.replace(b"\t", b" ")  # firmware may put tabs between columns
    for column, field in enumerate(_FIELD.finditer(spaced, mode.end(), _MOST_COLUMN_BYTES), 1):
        if column > _MOST_COLUMNS:
            break
        if not _SIZE.fullmatch(field[1]):
            continue
        for order, pattern in enumerate(_DATES):
            if date := pattern.match(spaced, field.end()):
                when = _read_date(date, now)
                # Owners, groups and names can look like dates too: trust the likeliest place.
                distance = abs(column - _USUAL_SIZE_COLUMN)
                rank = (distance > 2, when == UNKNOWN or order > 4, distance, column, order)
                candidates.append((rank, field[1], date, when))
    if not candidates:
        return None
    _, size, date, when = min(candidates, key=lambda candidate: candidate[0])
    # Some servers left-align the date or the year, which leaves more spaces after a shorter one.
    is_short = len(date[0]) < _USUAL_DATE_BYTES or re.search(rb"\S \d{4}$", date[0])
    layout = f"unix, date of {len(date[0])}" if is_short else "unix"
    return layout, make_entry(mode[1], size.replace(b",", b""), when, line[date.end() + 1 :])


def make_entry(kind: bytes, size: bytes, when: Stamp, name: bytes) -> Entry:
    if kind == b"d":
        return Entry(name, DIR, None, *when)
    if kind == b"l":
        return _split_link(name, read_size(size), when)
    return Entry(name, FILE, None if kind in b"bc" else read_size(size), *when)


def _split_link(text: bytes, size: int | None, when: Stamp) -> Entry:
    # Both sides may hold the arrow themselves. A link's size is the length of its target.
    if size and text[:-size].endswith(b" -> ") and len(text) > size + 4:
        return Entry(text[: -size - 4], LINK, None, *when, text[-size:])
    name, _, target = text.partition(b" -> ")
    return Entry(name, LINK, None, *when, target or None)


def usual_date(text: bytes, now: float) -> Stamp:
    date = _DATES[0].match(text + b" ")
    return _read_date(date, now) if date else UNKNOWN


def _read_date(date: re.Match[bytes], now: float) -> Stamp:
    found = {key: value for key, value in date.groupdict().items() if value}
    month = month_number(found["name"]) if "name" in found else int(found["month"])
    if month is None or "day" not in found:
        return UNKNOWN
    fields = [month, *(int(found[k]) for k in ("day", "hour", "minute", "second") if k in found)]
    if zone := found.get("zone"):
        time, precision = stamp(int(found["year"]), *[*fields, 0][:5])
        offset = (int(zone[1:3]) * HOUR + int(zone[3:]) * 60) * (-1 if zone[:1] == b"-" else 1)
        return UNKNOWN if time is None else (time - offset, precision)
    year = found.get("year") or found.get("full_year")
    # Only UTC times keep their seconds: minutes mark a time as being in the server's zone.
    return stamp(int(year), *fields[:4]) if year else recent_stamp(now, *fields[:4])
