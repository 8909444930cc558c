"""How large a batch of directories should be, given the memory and the processor."""

import time

_TOTAL_ROOM = 200_000  # entries in memory, shared among all batches
_LEAST_ROOM, _MOST_ROOM = 100, 20_000
_SAMPLE_SECONDS = 0.1
_BATCH_WHEN_SATURATED = 16


def room_for(batches: int) -> int:
    """Return how many entries each of so many batches may hold in memory."""
    return min(max(_TOTAL_ROOM // batches, _LEAST_ROOM), _MOST_ROOM)


class Saturation:
    def __init__(self) -> None:
        self._sampled = time.monotonic(), time.thread_time()
        self._is_saturated = False

    def least_batch(self, sites: int) -> int:
        """Small batches keep every connection busy, but only help while the processor is not."""
        wall = time.monotonic()
        if wall - self._sampled[0] > _SAMPLE_SECONDS:
            busy = time.thread_time()
            self._is_saturated = busy - self._sampled[1] > (wall - self._sampled[0]) / 2
            self._sampled = wall, busy
        return _BATCH_WHEN_SATURATED if self._is_saturated and sites > 1 else 1
