"""Parse archives in a worker, where limits on memory and processor time can be enforced.

It has no network, and runs no other program. It asks its parent for each range that it reads.
"""

import contextlib
import errno
import importlib
import io
import os
import resource
import signal
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ftpcrawl.inside import limits
from ftpcrawl.inside.formats.items import Item, UnmarkedEndError
from ftpcrawl.inside.kinds import Format
from ftpcrawl.inside.limits import UnreadableError
from ftpcrawl.worker import Channel

RANGE, MEMBERS, PIECE, END, REFUSAL = range(5)  # what the worker says, each with one value
_LEAST_AHEAD, _MOST_AHEAD, _MOST_AHEAD_IN_MEMBER = 2**15, 2**20, 2**23
_AHEAD_OF_HEADER = 2**12
_STRAIGHT_AHEAD = 2**22
_FEWEST_TO_JUDGE, _MOST_SKIPPING = 32, limits.MOST_REQUESTS * 3 // 4  # ranges
_STARTS_A_PROGRAM = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system", "os.fork")
_MOST_CACHED = limits.MOST_READ


class Task(NamedTuple):
    format: Format
    size: int
    block: tuple[int, bytes]  # that the parent has fetched already, with its place


class _OutOfTime(BaseException):
    """It is no Exception, so that no library can take it for one of its own."""


class _RemoteFile(io.RawIOBase):
    def __init__(self, channel: Channel, task: Task) -> None:
        self._channel, self._size, self._position = channel, task.size, 0
        self._blocks = deque([task.block])
        self._ahead, self.most_ahead = _LEAST_AHEAD, _MOST_AHEAD
        # Reading the bytes between such headers would use up the limit on a large file.
        self._is_sparing = task.format.is_scattered and task.size > limits.MOST_READ
        self._requests, self._received = 0, len(task.block[1])
        self._is_going_straight = False

    def readable(self) -> bool:
        return True

    seekable = readable

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := (0, self._position, self._size)[whence] + offset) < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        end = self._size if size is None or size < 0 else min(self._position + size, self._size)
        pieces = []
        while (at := self._position) < end:
            held = (block for block in self._blocks if 0 <= at - block[0] < len(block[1]))
            start, data = next(held, None) or self._fetch(at, end)
            pieces.append(data[at - start : end - start])
            self._position += len(pieces[-1])
        return b"".join(pieces)

    def _fetch(self, start: int, end: int) -> tuple[int, bytes]:
        """Each range costs several round trips, so it reads further ahead while reading goes on."""
        last_start, last = self._blocks[0]
        least = _AHEAD_OF_HEADER if self._is_sparing else _LEAST_AHEAD
        widest_gap = least if self._is_sparing else self._ahead
        goes_on = 0 <= start - last_start - len(last) < widest_gap
        self._ahead = min(2 * self._ahead, self.most_ahead) if goes_on else least
        if self._is_sparing and self._should_go_straight(start):
            self._is_going_straight, self._ahead = True, _STRAIGHT_AHEAD
        later = [at for at, _ in self._blocks if at > start]
        self._channel.send((RANGE, (start, min(max(end, start + self._ahead), self._size, *later))))
        self._blocks.appendleft((start, self._channel.receive()))
        self._requests, self._received = (
            self._requests + 1,
            self._received + len(self._blocks[0][1]),
        )
        while len(self._blocks) > 1 and sum(len(data) for _, data in self._blocks) > _MOST_CACHED:
            self._blocks.pop()
        return self._blocks[0]

    def _should_go_straight(self, start: int) -> bool:
        """True if skipping from header to header would take too many ranges, and the rest fits."""
        if self._received + self._size - start > limits.MOST_READ_THROUGH:
            return False
        foreseen = self._requests * self._size / max(start, 1)
        return self._is_going_straight or (
            self._requests >= _FEWEST_TO_JUDGE and foreseen > _MOST_SKIPPING
        )


def serve(channel: Channel) -> None:
    """Answer each task with the members. The parent may then name one, whose bytes follow."""
    resource.setrlimit(resource.RLIMIT_DATA, (limits.MOST_MEMORY,) * 2)
    signal.signal(signal.SIGPROF, _give_up)
    sys.addaudithook(_refuse_programs)
    while True:
        task = channel.receive()
        try:
            _do(channel, task)
        except UnreadableError as error:
            channel.send((REFUSAL, str(error)))


def _do(channel: Channel, task: Task) -> None:
    file = _RemoteFile(channel, task)
    reader = importlib.import_module(f"ftpcrawl.inside.formats.{task.format.reader}")
    items, may_be_cut = [], False
    with _as_refusals():
        signal.setitimer(signal.ITIMER_PROF, limits.MOST_PROCESSOR_SECONDS)
        try:
            for item in _within_limits(reader.items(file), task.size):
                items.append(item)
        except UnmarkedEndError:
            may_be_cut = True
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    if items and all(item.is_encrypted for item in items):
        raise UnreadableError(limits.ENCRYPTED)
    channel.send((MEMBERS, ([item[:3] for item in items], may_be_cut)))
    if (wanted := channel.receive()) is not None:
        if items[wanted].is_encrypted:
            raise UnreadableError(limits.ENCRYPTED)
        file.most_ahead = _MOST_AHEAD_IN_MEMBER
        with _as_refusals():
            for piece in items[wanted].pieces():
                channel.send((PIECE, piece))
        channel.send((END, None))


def _within_limits(items: Iterable[Item], size: int) -> Iterator[Item]:
    unpacked = 0
    for count, item in enumerate(items):
        if count == limits.MOST_MEMBERS:
            raise UnreadableError(f"it has over {limits.MOST_MEMBERS:,} members")
        name = item.name.encode(errors="replace") if isinstance(item.name, str) else item.name
        if len(name) > limits.LONGEST_NAME:
            raise UnreadableError(f"a name in it is over {limits.LONGEST_NAME:,} bytes long")
        if item.size < 0:
            raise UnreadableError("it is corrupt: a member is not of the size that it claims")
        limits.check_growth(size, unpacked := unpacked + item.size)
        yield item


@contextlib.contextmanager
def _as_refusals() -> Iterator[None]:
    """Libraries raise all kinds of errors on bytes that they do not expect."""
    try:
        yield
    except (UnreadableError, ImportError, BrokenPipeError):
        raise
    except MemoryError:
        raise UnreadableError("it takes too much memory to read") from None
    except _OutOfTime:
        raise UnreadableError("it takes too long to read") from None
    except NotImplementedError as error:
        raise UnreadableError(f"it is packed in a way that is not supported ({error})") from None
    except Exception as error:
        detail = " ".join(str(error).split())[:100] or type(error).__name__
        raise UnreadableError(f"it is corrupt, or not what its name says ({detail})") from None


def _refuse_programs(event: str, _: object) -> None:
    """No limit would hold for a program that a library ran on a server's bytes."""
    if event in _STARTS_A_PROGRAM:
        raise PermissionError("a parser may run no other program")


def _give_up(*_: object) -> None:
    raise _OutOfTime
