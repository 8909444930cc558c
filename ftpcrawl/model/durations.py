"""Lengths of time as people type them, such as `7d`, for intervals, ages and `--since`."""

import re

MINUTE, HOUR, DAY, WEEK = 60, 3_600, 86_400, 604_800
FOREVER_DAYS = 36_500  # as a number of days to keep something, it means that it never expires
_SHOWN = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": 1}
_UNITS = {**_SHOWN, "min": MINUTE, "mo": 30 * DAY, "y": 365 * DAY}


def seconds_in(text: str) -> int | None:
    """Return None unless the text is a whole number and a unit."""
    found = re.fullmatch(r"([0-9]{1,6}) ?([a-z]+)", text.strip().lower())
    return int(found[1]) * _UNITS[found[2]] if found and found[2] in _UNITS else None


def as_text(seconds: int) -> str:
    """Return it in the largest unit that divides it."""
    return next(f"{seconds // n}{unit}" for unit, n in _SHOWN.items() if seconds % n == 0)
