"""Stored times come from the clocks of many machines, and any of those may have been wrong."""

from datetime import UTC, datetime, timedelta

_MOST_DRIFT = timedelta(minutes=10)


def now() -> datetime:
    """Return the time to the millisecond, so that it is the same after MongoDB has held it."""
    time = datetime.now(UTC)
    return time.replace(microsecond=time.microsecond // 1000 * 1000)


def is_believable(time: datetime, at: datetime) -> bool:
    """Return whether something can have happened at `time`, if it is now `at`."""
    return time <= at + _MOST_DRIFT


def has_passed(wait: timedelta, since: datetime | None, at: datetime) -> bool:
    """Return whether periodic work is due. A last time that lies in the future counts as none."""
    return not since or not is_believable(since, at) or at - since >= wait
