"""A measurement, and the limits that it must be within."""

import re
from pathlib import Path
from typing import NamedTuple


class Figure(NamedTuple):
    case: str
    value: float
    unit: str
    low: float = 0
    high: float = float("inf")


def megabytes(pid, field="VmHWM"):
    """A process's memory, by default at its peak."""
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000
