"""The bytes of one listing as they arrive, within limits, on disk if they are many."""

import tempfile
import weakref
from collections.abc import Iterator
from typing import IO

from ftpcrawl.model.source_errors import LimitError

MAX_LINE_BYTES = 16_384
_MEAN_LINE_BYTES = 400  # with the limit on lines, this limits the total size
_SPARE_LINES = 8  # headings, `.` and `..`
_MEMORY_BYTES = 128 * 1024
_BLOCK_BYTES = 256 * 1024


def check_lines(data: bytes, open_line: int = 0) -> int:
    """Refuse an overlong line, and return the length of the last, unfinished one."""
    start = -open_line
    while len(data) - start > MAX_LINE_BYTES:
        start = data.rfind(b"\n", max(start, 0), start + MAX_LINE_BYTES + 1) + 1
        if not start:
            raise LimitError(f"the server sent a line of more than {MAX_LINE_BYTES:,} bytes")
    last = data.rfind(b"\n")
    return open_line + len(data) if last < 0 else len(data) - last - 1


class RawListing:
    __slots__ = ("__weakref__", "_data", "_file", "_lines", "_max_entries", "_open_line", "size")

    def __init__(self, max_entries: int) -> None:
        self._max_entries = max_entries
        self._data = b""
        self._file: IO[bytes] | None = None
        self._lines = self._open_line = self.size = 0

    def write(self, data: bytes) -> None:
        self._open_line = check_lines(data, self._open_line)
        self._lines += data.count(b"\n")
        self.size += len(data)
        most_lines = self._max_entries + _SPARE_LINES
        if self._lines > most_lines or self.size > most_lines * _MEAN_LINE_BYTES:
            raise LimitError(f"the server sent more than the limit of {self._max_entries:,} lines")
        if self._file:
            self._file.write(data)
            return
        self._data += data
        if self.size > _MEMORY_BYTES:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115  (closed with this object)
            weakref.finalize(self, self._file.close)
            self._file.write(self._data)
            self._data = b""

    @property
    def ends_in_a_line(self) -> bool:
        return self._open_line > 0

    def blocks(self) -> Iterator[bytes]:
        """The listing in pieces that each hold whole records."""
        if not self._file:
            yield self._data
            return
        self._file.seek(0)
        rest = b""
        while data := self._file.read(_BLOCK_BYTES):
            data = rest + data
            line_end = b"\r\n" if b"\r\n" in data else b"\n"
            head, _, rest = data.rpartition(line_end)
            before, _, last_line = head.rpartition(line_end)
            if before and b" " not in last_line.strip():  # VMS: the details are on the next line
                head, rest = before, last_line + line_end + rest
            yield head + line_end
        yield rest
