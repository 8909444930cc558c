"""When to give up on a server that is silent, or that only drips.

A reply has a deadline, whatever trickles in. A listing or a file may take any time, but must keep
up a least rate. Time is counted in ticks, which excuses the time that this process was held up.
"""

TICK_SECONDS = 0.5
_LEAST_BYTES_PER_SECOND = 50  # about a row
_MOST_BYTES_NEEDED = 4_500  # in one timeout, so that a longer one allows a slower server
_GRACE_TIMEOUTS, _LATE_FACTOR = 10, 20  # after so long, a listing must be this much faster


class Watchdog:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self.waited = 0.0  # seconds since the last progress
        self._total = 0.0  # and since the last reply
        self._received = 0

    def reset(self) -> None:
        self.waited = self._total = self._received = 0

    def patience(self, *, is_listing: bool, is_pipelined: bool, is_optional: bool) -> float:
        # Giving up on a pipeline costs little: its directories are tried again one at a time.
        if is_pipelined:
            return max(self._timeout / (3 if is_listing else 18), min(self._timeout, 1))
        return self._timeout / (1 if is_listing else 9 if is_optional else 3)

    def tick(self, received: int, patience: float, *, is_listing: bool) -> None:
        """Count a tick in which so many bytes of a listing or a file arrived."""
        self._received += received
        self._total += TICK_SECONDS
        needed = min(patience * _LEAST_BYTES_PER_SECOND, _MOST_BYTES_NEEDED)
        if is_listing and self._total > _GRACE_TIMEOUTS * self._timeout:
            needed *= _LATE_FACTOR
        if self._received >= needed:
            self.waited = self._received = 0
        else:
            self.waited += TICK_SECONDS
