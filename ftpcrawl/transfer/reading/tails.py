"""The last bytes of a range, by which a later transfer proves that it starts where it was told."""

from collections import deque

TAIL_BYTES = 512 * 1024
_LEAST_OVERLAP = 4096


def telling_end(data: bytes) -> int | None:
    """Return the length of a short end of the data that would not match in any other place.

    Zeros match anywhere, and so does whatever repeats: they have no such end.
    """
    length = _LEAST_OVERLAP
    while length <= len(data) // 2:
        end = data[-length:]
        if not _repeats(end) and data.find(end) == len(data) - length:
            return length
        length *= 2
    return None


def _repeats(data: bytes) -> bool:
    period = data.find(data[: len(data) // 2], 1)
    return period > 0 and data[period:] == data[:-period]


class Tail:
    def __init__(self, end: int, data: bytes = b"") -> None:
        """`data` is what the file is known to hold just before `end`."""
        self.end, self._pieces, self._size = end, deque([data]), len(data)

    def add(self, data: bytes) -> None:
        self._pieces.append(data)
        self.end += len(data)
        self._size += len(data)
        while self._size - len(self._pieces[0]) >= TAIL_BYTES:
            self._size -= len(self._pieces.popleft())

    def overlap(self) -> int | None:
        """Return how much to fetch again, so that a match proves the place. None if none would."""
        if self._size == self.end <= 2 * _LEAST_OVERLAP:
            return self.end  # the start of the file needs no proof
        return telling_end(self.joined())

    def agrees_with(self, data: bytes, position: int) -> bool:
        """Return whether bytes that have come again are the same, as far as it holds them."""
        start = self.end - self._size
        low, high = max(position, start), min(position + len(data), self.end)
        if low >= high:
            return True
        return data[low - position : high - position] == self.joined()[low - start : high - start]

    def joined(self) -> bytes:
        self._pieces = deque([b"".join(self._pieces)])
        return self._pieces[0]
