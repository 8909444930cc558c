"""A range of a file on its way, over any number of transfers."""

import asyncio
import time
from dataclasses import dataclass

from ftpcrawl.sources.source import Transfer
from ftpcrawl.transfer.reading.tails import Tail


@dataclass(eq=False)
class ByteRange:
    start: int
    stop: int | None = None  # None for the end of the file. It may move, until it is reached.
    may_skip: bool = True  # what lies before it may be fetched and dropped, if nothing else will do
    before: bytes = b""  # what the file is known to hold just before `start`
    # If its owner will prove them, the offsets at which transfers began unproved are added here.
    joins: set[int] | None = None
    is_spare: bool = False  # it only speeds up another range, so it gives way at a refusal
    is_size_promised: bool = False  # to somebody, so the told size cannot be corrected

    def __post_init__(self) -> None:
        self.tail = Tail(self.start, self.before)
        self.transfer: Transfer | None = None
        self.began: float | None = None  # when its first byte came
        self.vouched_from: int | None = None  # where the transfer began that ran to the file's end
        self.rests_until = 0.0  # for the sake of a rate limit
        self._timer: asyncio.TimerHandle | None = None
        self._is_held = False

    @property
    def position(self) -> int:
        return self.tail.end

    def rewind(self) -> None:
        self.tail = Tail(self.start, self.before)

    def hold(self) -> None:
        """Pause until `release`. Call it only from `take`."""
        self._is_held = True
        if self.transfer:
            self.transfer.pause()

    def release(self) -> None:
        self._is_held = False
        if self.transfer and not self._timer:
            self.transfer.resume()

    def rest(self, seconds: float) -> None:
        """Pause for a time. Call it only from `take`."""
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, self._end_rest)
        self.rests_until = time.monotonic() + seconds
        if self.transfer:
            self.transfer.pause()

    def _end_rest(self) -> None:
        self._timer = None
        if not self._is_held:
            self.release()
