"""Space requests out for a server that says they come too fast, and speed up again after."""

import time

from ftpcrawl.model.entries import read_size
from ftpcrawl.model.sites.state import Event
from ftpcrawl.model.source_errors import TryAgainError
from ftpcrawl.sources.http.client.messages import Exchange, Response, http_time

TOO_FAST = (429, 503)
_FIRST_GAP, _SHORTEST_GAP, _LONGEST_GAP = 0.01, 0.0005, 30  # seconds between requests
_RECOVERY = 0.97  # of the gap, for each request that gets through
_MOST_REFUSALS = 9  # of one request, by when the gap has grown to seconds
_MOST_REFUSALS_IN_VAIN = 1  # if that has not helped the last one


class BusyError(TryAgainError):
    """The server has refused a request however long it was put off."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Event.BUSY)


class Pace:
    def __init__(self, least_gap: float, longest_wait: float) -> None:
        self.least_gap, self._longest_wait = least_gap, longest_wait
        self.was_slowed = False
        self._gap = self._last_good_gap = 0.0
        self._next_turn = self._slowed_at = 0.0
        self._is_in_vain = False

    def take_turn(self) -> float:
        """Return 0 if a request may be sent now, and otherwise the seconds to wait."""
        if (now := time.monotonic()) < self._next_turn:
            return self._next_turn - now
        self._next_turn = now + max(self._gap, self.least_gap)
        return 0

    def note_answer(self, exchange: Exchange) -> None:
        if self._gap and exchange.sent_at > self._slowed_at:
            self._gap = self._gap * _RECOVERY if self._gap > _SHORTEST_GAP else 0
            self._last_good_gap, self._is_in_vain = self._gap, False

    def note_refusal(self, exchange: Exchange, response: Response) -> None:
        """Slow down so that it can be sent again, or raise BusyError."""
        now, asked = time.monotonic(), _retry_after(response)
        if asked > self._longest_wait:
            raise BusyError(f"the server asks for a wait of {asked:,} seconds ({response})")
        self.was_slowed = True
        self._next_turn = max(self._next_turn, now + asked)
        if exchange.sent_at <= self._slowed_at:  # at a pace that has already been given up
            return
        self._slowed_at = now
        exchange.refusals += 1
        has_waited = exchange.refusals * asked > self._longest_wait
        most = _MOST_REFUSALS_IN_VAIN if self._is_in_vain else _MOST_REFUSALS
        if exchange.refusals > most or has_waited:
            self._gap, self._is_in_vain = max(self._last_good_gap, _FIRST_GAP), True
            raise BusyError(f"the server is busy or out of service ({response})")
        self._gap = min(max(self._gap * 2, _FIRST_GAP), _LONGEST_GAP)
        self._next_turn = max(self._next_turn, now + self._gap)


def _retry_after(response: Response) -> int:
    """It is seconds, or a date on the server's clock (RFC 9110, section 10.2.3)."""
    text = response.headers.get(b"retry-after", b"")
    if (seconds := read_size(text)) is not None:
        return seconds
    now = http_time(response.headers.get(b"date", b"")) or int(time.time())
    return max((http_time(text) or 0) - now, 0)
