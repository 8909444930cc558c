"""Compare the times of two listings of a file, which may differ in precision and in zone."""

import functools
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from ftpcrawl.model import durations
from ftpcrawl.model.entries import DAY, FURTHEST_ZONE_SECONDS, PRECISION_SECONDS, Entry

ZONE_STEP = 900  # every zone is a whole number of quarter hours from UTC
_EPOCH, _SECOND = datetime.fromtimestamp(0, UTC), timedelta(seconds=1)


@functools.lru_cache(4096)
def as_date(seconds: int | None) -> datetime | None:
    return None if seconds is None else _EPOCH + timedelta(seconds=seconds)


def as_seconds(date: datetime | None) -> int | None:
    return None if date is None else (date - _EPOCH) // _SECOND


def step(entry: Entry) -> float:
    """Return the seconds that its listed time could be short of the true one."""
    return PRECISION_SECONDS[entry.precision] if entry.precision else float("inf")


def is_same_time(one: Entry, other: Entry) -> bool:
    """Return whether they agree, as far as the less precise of the two can tell."""
    fine, coarse = sorted((one, other), key=step)
    if fine.mtime is None or coarse.mtime is None:
        return True
    # A day is on the server's calendar, and a time is in UTC.
    slack = FURTHEST_ZONE_SECONDS if coarse.precision == DAY != fine.precision else 0
    return -slack <= fine.mtime - coarse.mtime < step(coarse) + slack


def agree_but_for_zone(pairs: Sequence[tuple[Entry, Entry]]) -> list[bool]:
    """Tell for each old and new entry of one folder whether their times could be the same.

    The two listings may be in any zones. But a zone shifts all the times of one day alike, and
    those of other days by at most the hour of summer time more.
    """
    shifts = [_shift(old, new) for old, new in pairs]
    by_day: dict[int, Counter[int]] = defaultdict(Counter)
    for (old, _), shift in zip(pairs, shifts, strict=True):
        if shift is not None:
            by_day[_day(old)][shift] += 1
    in_folder = _usual(sum(by_day.values(), Counter[int]()))
    on_day = {day: _usual(counts) for day, counts in by_day.items()}

    def agree(old: Entry, new: Entry, shift: int | None) -> bool:
        if shift is not None:
            return shift == on_day[_day(old)] and abs(shift - in_folder) <= durations.HOUR
        if old.precision == new.precision == DAY:
            return abs(_day(old) - _day(new)) <= 1
        return is_same_time(old, new)

    return [agree(old, new, shift) for (old, new), shift in zip(pairs, shifts, strict=True)]


def _shift(old: Entry, new: Entry) -> int | None:
    """Return the difference of zone that would make two times of day the same, if there is one."""
    if old.mtime is None or new.mtime is None or DAY in (old.precision, new.precision):
        return None
    shift = round((new.mtime - old.mtime) / ZONE_STEP) * ZONE_STEP
    is_zone = abs(shift) <= FURTHEST_ZONE_SECONDS
    return shift if is_zone and is_same_time(old._replace(mtime=old.mtime + shift), new) else None


def _usual(shifts: Counter[int]) -> int:
    """Of two that are as common, the later is the rewrite."""
    return max(shifts, key=lambda shift: (shifts[shift], -shift), default=0)


def _day(entry: Entry) -> int:
    return (entry.mtime or 0) // durations.DAY
