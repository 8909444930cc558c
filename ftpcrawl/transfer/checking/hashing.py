"""A local file's digests, taken as it is written, and what they say of the published ones."""

import asyncio
import contextlib
import hashlib
import os
import subprocess
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, Protocol

from ftpcrawl.model.checksums import SHA256, SUMS, Digest
from ftpcrawl.model.source_errors import FileError
from ftpcrawl.transfer.destination import Destination

# Past its first step, a file is hashed by a thread that follows the writing, through the disk's
# cache. That keeps the transfer's own buffer warm, and Ctrl-C waits for one step at most.
_STEP_BYTES = 2**22
_READ_BYTES = 2**18


class _Hasher(Protocol):
    def update(self, data: bytes, /) -> None: ...

    def hexdigest(self) -> str: ...


class MismatchError(FileError):
    """The file's bytes are not those that a digest describes."""


class Expected(NamedTuple):
    """The digests of one file."""

    deciding: Sequence[Digest] = ()
    others: Sequence[Digest] = ()  # from lists that are further up, and so more often stale

    @property
    def algorithms(self) -> set[str]:
        return {digest.algorithm for digest in (*self.deciding, *self.others)}


class Hashes:
    """The digests of an open file. Close this before the file, unless it has finished."""

    def __init__(
        self, descriptor: int, algorithms: Collection[str], known: Mapping[str, str] | None = None
    ) -> None:
        """The digests that are `known` are not taken again."""
        self._descriptor, self._algorithms = descriptor, {SHA256, *algorithms}
        self.known = dict(known or {})
        self._thread: ThreadPoolExecutor | None = None
        self._steps: deque[Future[None]] = deque()
        self._hashers: dict[str, _Hasher] = {}
        self._written = self._given = 0  # bytes from its start: that it has, and that they have
        self._begin(self._algorithms)

    def add(self, data: bytes, position: int) -> None:
        """Take note of bytes that have just been written."""
        if position < self._written:
            self._begin(self._algorithms)
        if position != self._written:
            return
        self._written += len(data)
        if self._written <= _STEP_BYTES:
            self._update(data)
            self._given = self._written
        elif self._written - self._given >= _STEP_BYTES:
            self._give(self._written)
            while self._steps and self._steps[0].done():
                self._steps.popleft().result()

    async def finish(self) -> None:
        """Make `known` hold each algorithm's digest of the whole file."""
        size = os.fstat(self._descriptor).st_size
        if self._written > size:
            self._begin(self._algorithms)
        with contextlib.closing(self):
            while self._steps or (self._hashers and self._given < size):
                if self._given < size:
                    self._give(min(self._given + _STEP_BYTES, size))
                await asyncio.wrap_future(self._steps.popleft())
        self.known |= {name: hasher.hexdigest() for name, hasher in self._hashers.items()}
        self._hashers = {}
        for program in self._algorithms.intersection(SUMS) - self.known.keys():
            self.known[program] = await asyncio.to_thread(_sum, program, os.dup(self._descriptor))

    async def algorithm_of(self, digest: Digest) -> str | None:
        """Return the algorithm by which the file has this digest, if there is one."""
        for algorithms in ([digest.algorithm], digest.algorithms):
            if digest.hex not in self.known.values():
                self._begin(algorithms)
                await self.finish()
        return next((name for name, value in self.known.items() if value == digest.hex), None)

    def close(self) -> None:
        if self._thread:
            self._thread.shutdown(cancel_futures=True)
        self._thread = None
        self._steps.clear()

    def _begin(self, algorithms: Collection[str]) -> None:
        self.close()
        self._algorithms, self._written, self._given = set(algorithms), 0, 0
        lacking = self._algorithms.difference(SUMS, self.known)
        self._hashers = {name: _hasher(name) for name in lacking}

    def _give(self, stop: int) -> None:
        self._thread = self._thread or ThreadPoolExecutor(1)
        self._steps.append(self._thread.submit(self._read, self._given, stop))
        self._given = stop

    def _read(self, start: int, stop: int) -> None:
        for at in range(start, stop, _READ_BYTES):
            self._update(os.pread(self._descriptor, min(_READ_BYTES, stop - at), at))

    def _update(self, data: bytes) -> None:
        for hasher in self._hashers.values():
            hasher.update(data)


async def sha256_of(destination: Destination, local: bytes) -> str:
    """Read a local file through, and return its digest."""
    with open(destination.open_file(local), "rb") as opened:
        await (hashes := Hashes(opened.fileno(), ())).finish()
    return hashes.known[SHA256]


async def compare(hashes: Hashes, expected: Expected) -> tuple[str, str]:
    """Return what the file agrees with, and a clause on any list that disagrees with those.

    Raise MismatchError unless it has each of the deciding digests.
    """
    digests = (*expected.deciding, *expected.others)
    found = {digest: await hashes.algorithm_of(digest) for digest in digests}
    agreeing = {f"{each.origin} ({found[each]})": None for each in digests if found[each]}
    checked = ", ".join(agreeing)
    if not (wrong := next((digest for digest in digests if not found[digest]), None)):
        return checked, ""
    own = hashes.known[wrong.algorithm]
    cause = f"its {wrong.algorithm} is {own}, but {wrong.origin} gives {wrong.hex}"
    if checked:
        cause = f"the checksums disagree: it matches {checked}, and {cause}"
    if wrong in expected.deciding:
        raise MismatchError(cause)
    return checked, cause


def _hasher(algorithm: str) -> _Hasher:
    family, _, bits = algorithm.partition("-")
    if family == "blake2b":
        return hashlib.blake2b(digest_size=int(bits) // 8)
    if family == "blake2s":
        return hashlib.blake2s(digest_size=int(bits) // 8)
    return hashlib.new(algorithm.replace("-", "_"), usedforsecurity=False)


def _sum(program: str, descriptor: int) -> str:
    """These take a step for each byte, at which Python would be slower than the network."""
    with open(descriptor, "rb") as file:
        file.seek(0)
        try:
            numbers = subprocess.check_output(program.split(), stdin=file).split()
        except (OSError, subprocess.CalledProcessError) as error:
            raise FileError(f"`{program}` could not check it ({error})") from None
    return f"{int(numbers[0])} {int(numbers[1])}"
