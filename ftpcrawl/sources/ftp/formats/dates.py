"""Calendar fields to timestamps. A date that cannot be read is UNKNOWN, never an error."""

import functools
from datetime import UTC, datetime

from ftpcrawl.model import durations
from ftpcrawl.model.entries import DAY, MINUTE, SECOND, Precision

Stamp = tuple[int | None, Precision | None]  # a time and its precision
UNKNOWN: Stamp = (None, None)
_PRECISIONS: dict[int, Precision] = {3: DAY, 5: MINUTE, 6: SECOND}  # by the number of fields

# A server's clock and time zone may put its newest files this far into our future.
_CLOCK_SLACK_SECONDS = 2 * durations.DAY

# As `ls` abbreviates them in English, German, French, Spanish, Italian, Portuguese, Dutch, the
# Nordic languages, Polish, Czech, Hungarian, Romanian, Turkish, Greek, Russian and Ukrainian.
_MONTHS = (
    "jan jän janv ene gen tammi sty led ian oca ιαν янв січ",
    "feb févr fév fev helmi lut úno febr şub φεβ фев февр лют",
    "mar mär mrz märz mars mrt maart maalis bře márc már μαρ μάρ мар март марта бер",
    "apr avr avril abr huhti kwi dub ápr nis απρ апр кві",
    "may mai mag mei maj touko kvě máj μαι μαΐ μάι май мая тра",
    "jun june juin giu juni kesä cze čen čvn jún iun haz ιουν ιούν июн июнь июня чер",
    "jul july juil juill lug juli heinä lip čec čvc júl iul tem ιουλ ιούλ июл июль июля лип",
    "aug août aoû ago elo sie srp ağu αυγ αύγ авг сер",
    "sep sept set syys wrz zář szept sze eyl σεπ сен сент вер",
    "oct okt ott out loka paź říj eki οκτ окт жов",
    "nov marras lis kas νοε νοέ ноя нояб лис",
    "dec dez déc dic des joulu gru pro ara δεκ дек гру",
)
_MONTH_CHARSETS = "koi8-r cp866 cp1253 cp1254 cp1250 iso8859-2 cp1251 cp1252 utf-8".split()  # noqa: SIM905


@functools.cache
def _month_numbers() -> dict[bytes, int]:
    return {
        spelling.encode(charset, "replace"): number
        for charset in _MONTH_CHARSETS
        for number, names in enumerate(_MONTHS, 1)
        for name in names.split()
        for spelling in (name, name.title(), name.upper())
        if b"?" not in spelling.encode(charset, "replace")
    }


def month_number(name: bytes) -> int | None:
    return _month_numbers().get(name.rstrip(b"."))


def stamp(*fields: int) -> Stamp:
    """From year, month and day, then perhaps hour and minute, then perhaps second."""
    try:
        moment = datetime(*fields, tzinfo=UTC)  # type: ignore[misc, arg-type]
    except (ValueError, OverflowError):
        return UNKNOWN
    if not 1601 <= moment.year < 9999:  # leaves room to apply a time zone
        return UNKNOWN
    return int(moment.timestamp()), _PRECISIONS[len(fields)]


def recent_stamp(now: float, *fields: int) -> Stamp:
    """The latest time with these fields, which lack the year, that is not in the future."""
    latest = now + _CLOCK_SLACK_SECONDS
    this_year = datetime.fromtimestamp(latest, UTC).year
    for year in range(this_year, this_year - 9, -1):  # 29 February can be eight years back
        found = stamp(year, *fields)
        if found[0] is not None and found[0] <= latest:
            return found
    return UNKNOWN


@functools.lru_cache(4096)
def zone_offset(zone: str, hour: int) -> int:
    """Return how many seconds a zone is ahead of UTC, at an hour since 1970 on its own clocks."""
    from zoneinfo import ZoneInfo

    wall_clock = datetime.fromtimestamp(hour * durations.HOUR, UTC)
    offset = wall_clock.replace(tzinfo=ZoneInfo(zone)).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def machine_stamp(text: bytes) -> Stamp:
    """From RFC 3659's YYYYMMDDHHMMSS[.sss], which MLSD, MLST and MDTM give in UTC."""
    digits = text.partition(b".")[0]
    if len(digits) != 14 or not digits.isdigit():
        return UNKNOWN
    return stamp(int(digits[:4]), *[int(digits[i : i + 2]) for i in (4, 6, 8, 10, 12)])
