"""What an index says of one name, and how to read the time and the size beside its link."""

import functools
import re
from typing import NamedTuple

from ftpcrawl.model.entries import Precision, read_size
from ftpcrawl.sources.ftp.formats.dates import month_number, stamp

_MONTH = r"[^\W\d_]{3,9}\.?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
_DATE = re.compile(
    rf"""(?<![\w.,])(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,?\ +)?
    (?: \d\d?[-/]{_MONTH}[-/]\d\d(?:\d\d)? | \d{{4}}[-/.](?:\d\d|{_MONTH})[-/.]\d\d
      | \d\d?\ {_MONTH}\ \d{{4}} | \d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?
      | [A-Z][a-z]{{2}}\ +\d\d?\ +{_CLOCK}(?:(?:\ [A-Z]{{3,4}})?\ \d{{4}})?
      | [A-Z][a-z]{{2,8}}\.?\ +\d\d?,?\ +\d{{4}} )
    (?: (?:T|,?\s+){_CLOCK} (?:\ ?[AaPp][Mm]\b)?
        (?:\ ?(?:Z|[A-Z]{{3,4}})\b)? (?:\ ?[-+]\d\d:?\d\d)? )?
    (?!\d)""",
    re.VERBOSE,
)
# Those whose order is plain. For any other the server is asked.
_DAYS = [
    re.compile(rf"(?P<day>\d\d?)[-/ ](?P<month>{_MONTH})[-/ ](?P<year>\d{{4}})"),
    re.compile(rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d|{_MONTH})[-/.](?P<day>\d\d)"),
    re.compile(rf"(?P<month>{_MONTH}) +(?P<day>\d\d?),? +(?P<year>\d{{4}})"),
]
_TIME = re.compile(
    r"(?i)(?:T|,?\s+)(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)? ?([AP]M\b)? ?([A-Z]+)? ?([-+][\d:]+)?"
)
_SIZE = r"(\d[\d,.]{0,26})(?: ?(?:([kKMGTP])(?:i?[Bb])?|B|[Bb]ytes?))?"
# A space between digits may part thousands, so neither side is taken for the size.
_SIZE_AFTER = re.compile(rf"\s*{_SIZE}(?!\S| \d)")
_SIZE_BEFORE = re.compile(rf"(?<!\S)(?<!\d ){_SIZE}\s*$")
_GROUPED = re.compile(r"\d{1,3}(?:,\d{3})+")
_FRACTION = re.compile(r"\d+(?:[.,](\d\d?))?")


class Time(NamedTuple):
    seconds: int  # since 1970, on the page's clock
    precision: Precision
    is_utc: bool


class Rounded(NamedTuple):
    """A size such as `1.5K`."""

    figure: float
    step: float  # of its last digit
    power: int  # 1 for K

    def could_be(self, size: int) -> bool:
        """True if some way of rounding gives this figure, in units of 1,000 or 1,024."""
        low, high = self.figure - self.step, self.figure + self.step
        return bool(low * 1000**self.power <= size <= high * 1024**self.power)

    def is_nearest_to(self, size: int) -> bool:
        """True if Apache and nginx would print this figure. Apache first drops the odd bytes."""
        return bool(abs(size / 1024**self.power - self.figure) <= self.step / 2 + 0.002)


class Row(NamedTuple):
    name: bytes
    is_folder: bool  # or else it may be either
    time: Time | None = None
    size: int | Rounded | None = None
    is_stray: bool = False  # its link reads like prose, and has no date


def read_facts(text: str) -> tuple[bool, Time | None, int | Rounded | None]:
    """Return whether a row's text has a date, then its time and its size as far as they are plain.

    Only a number next to the date is a size, since a description may have others.
    """
    if not (date := _DATE.search(text)):
        return False, None, None
    after = _SIZE_AFTER.match(text, date.end())
    before = text[: date.start()].strip()
    found = _SIZE_BEFORE.search(before[-40:]) if before else None
    size = None if after and found else after or found
    return True, read_time(date[0]), size and _read_size(size[1], size[2])


@functools.lru_cache(4096)
def read_time(text: str) -> Time | None:
    day = next(filter(None, (pattern.search(text) for pattern in _DAYS)), None)
    if not day or not (clock := _TIME.fullmatch(text, day.end())):
        return None
    name = day["month"]
    month = int(name) if name.isdecimal() else month_number(name[:3].encode()) or 0
    hour, minute, second, half, zone, offset = clock.groups()
    hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
    fields = int(day["year"]), month, int(day["day"]), hours, int(minute)
    seconds, precision = stamp(*fields, int(second)) if second else stamp(*fields)
    if seconds is None or precision is None:
        return None
    if offset:
        ahead = int(offset[1:3]) * 3600 + int(offset[-2:]) * 60
        seconds -= ahead if offset[0] == "+" else -ahead
    return Time(seconds, precision, bool(offset) or zone in ("Z", "UTC", "GMT"))


def _read_size(figure: str, unit: str | None) -> int | Rounded | None:
    if "," in figure and _GROUPED.fullmatch(figure):
        figure = figure.replace(",", "")
    if not unit:
        return read_size(figure.encode())
    if not (parts := _FRACTION.fullmatch(figure)):
        return None
    step = 10.0 ** -len(parts[1] or "")
    return Rounded(float(figure.replace(",", ".")), step, "KMGTP".index(unit.upper()) + 1)


def is_as_listed(size: int | None, listed: int | Rounded | None) -> bool:
    """True if both are known, and agree."""
    if size is None:
        return False
    return listed.could_be(size) if isinstance(listed, Rounded) else size == listed


def is_name(name: bytes) -> bool:
    """True if a folder's entry could have this name."""
    return name not in (b"", b".", b"..") and b"/" not in name and b"\0" not in name
