"""A measurement, and the limits that it must be within."""

from typing import NamedTuple


class Figure(NamedTuple):
    case: str
    value: float
    unit: str
    low: float = 0
    high: float = float("inf")
