"""Keep all the transfers of a run, together, to a number of bytes a second."""

import time
from collections.abc import Callable

_SAVED_SECONDS = 0.25  # of an idle time, which make up for timers that fire late


class RateLimit:
    def __init__(
        self, bytes_per_second: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._bytes_per_second, self._clock = bytes_per_second, clock
        self._due: float | None = None  # when all that has come so far would have come at this rate

    def pause_after(self, count: int) -> float:
        """Count so many bytes, and return the seconds for which their transfer must now pause."""
        now = self._clock()
        began = now if self._due is None else max(self._due, now - _SAVED_SECONDS)
        self._due = began + count / self._bytes_per_second
        return max(self._due - now, 0)
