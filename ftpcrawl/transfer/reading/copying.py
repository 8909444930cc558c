"""Bring one range over as many transfers as it takes, each proved to go on from the last."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from ftpcrawl.model.source_errors import (
    CannotResumeError,
    ChangedError,
    RefusedError,
    TryAgainError,
)
from ftpcrawl.sources.source import Take, back_off, wait
from ftpcrawl.transfer.reading.byte_range import ByteRange

if TYPE_CHECKING:
    from ftpcrawl.transfer.reader import RemoteFile

_LEAST_PROGRESS = 16_384  # bytes, for a transfer that breaks off not to count as a failure
_TRIES_AT_AN_OVERLAP = 3  # some servers miss an offset only now and then


class _MisplacedError(Exception):
    """A transfer did not start where it was told, and nothing of it was passed on."""


class _WrongSizeError(ChangedError):
    """The file has another length than the server tells, though it has not changed."""


class RangeCopy:
    def __init__(self, file: "RemoteFile", wanted: ByteRange, take: Take) -> None:
        self._file, self._reader = file, file.reader
        self._wanted, self._take = wanted, take

    async def run(self, rewind: Callable[[], object] | None, may_retry: Callable[[], bool]) -> None:
        file, wanted = self._file, self._wanted
        failures, is_again = 0, False
        while True:
            reached = wanted.position
            try:
                if is_again:
                    await file.confirm()
                await self._attempt()
                if wanted.vouched_from is not None or wanted.position == wanted.stop:
                    return
            except _WrongSizeError:
                may_correct = not wanted.is_size_promised
                if not (may_correct and await file.correct_size() and self._go_on(rewind)):
                    raise
            except TryAgainError:
                if not self._go_on(rewind):
                    raise
                failures = 0 if wanted.position - reached >= _LEAST_PROGRESS else failures + 1
                if failures > self._reader.options.retries or not may_retry():
                    raise
                is_again = True
                await wait(self._reader.source, back_off(failures))

    def _go_on(self, rewind: Callable[[], object] | None) -> bool:
        """Make ready for another transfer, or return False if there can be none."""
        wanted = self._wanted
        if None not in self._file.version or wanted.position == wanted.start:
            return True
        if rewind:
            rewind()
            wanted.rewind()
        return bool(rewind)

    async def _attempt(self) -> None:
        wanted = self._wanted
        if wanted.position == wanted.stop:  # only the confirmation is still to come
            await self._file.confirm()
            return
        if wanted.position:
            overlap = wanted.tail.overlap()
            if await (self._resume(wanted.position - overlap) if overlap else self._jump()):
                return
            if not wanted.may_skip:
                raise CannotResumeError("the server cannot start part-way")
        await self._transfer(0)

    async def _resume(self, offset: int) -> bool:
        """Start early, so that known bytes prove the place. False if the server cannot."""
        offsets = self._reader.offsets
        for _ in range(_TRIES_AT_AN_OVERLAP if offsets.can_resume or not offset else 0):
            try:
                await self._transfer(offset)
                return True
            except _MisplacedError:
                offsets.distrust()
            except CannotResumeError:
                break
        offsets.give_up()
        return False

    async def _jump(self) -> bool:
        """Start where no known bytes can prove the place. False if the server cannot."""
        file, wanted, offsets = self._file, self._wanted, self._reader.offsets
        # A join that nothing will prove is avoided. The length proves a transfer to the end.
        is_provable = wanted.stop is None or wanted.joins is not None
        # A server may refuse to start at the very end, and only a transfer can vouch for it.
        last = max((file.version.size or 0) - 1, 0)
        offset = min(wanted.position if is_provable else wanted.start, last)
        if not offset or not await offsets.can_start_at(file, offset, is_spare=wanted.is_spare):
            return False
        if wanted.joins is not None:
            wanted.joins.add(wanted.position)
        try:
            await self._transfer(offset, is_proved=False)
            return True
        except _MisplacedError:
            offsets.distrust()
        except CannotResumeError:
            offsets.give_up()
        return False

    async def _transfer(self, offset: int, *, is_proved: bool = True) -> None:
        """`is_proved` says that the transfer is in its place if it agrees with the range's tail."""
        file, wanted, reached = self._file, self._wanted, self._wanted.position
        try:
            transfer = await self._reader.offsets.transfer(file, wanted, self._take_new, offset)
        except _MisplacedError:
            await file.confirm()
            if offset:
                raise
            raise ChangedError("it changed while it was being fetched") from None
        except ChangedError as error:
            has_given = wanted.position > reached
            try:
                await file.confirm()
            except (RefusedError, TryAgainError):
                if has_given:  # nothing explains it, so its bytes must not be built on
                    raise error from None
                raise
            if not offset or (is_proved and has_given):
                raise _WrongSizeError(str(error)) from None
            if not has_given:
                raise _MisplacedError from None
            self._reader.offsets.distrust()
            raise
        await wait(self._reader.source, wanted.rests_until - time.monotonic())
        if transfer.is_cut:
            await file.confirm()
        else:
            wanted.vouched_from = offset

    def _take_new(self, data: bytes, position: int) -> None:
        wanted, rate = self._wanted, self._reader.rate
        self._file.received += len(data)
        if rate and (seconds := rate.pause_after(len(data))):
            wanted.rest(seconds)
        if wanted.transfer and wanted.stop is not None and position + len(data) >= wanted.stop:
            wanted.transfer.stop = wanted.stop
            data = data[: wanted.stop - position]
        if position < wanted.position:
            if not wanted.tail.agrees_with(data, position):
                raise _MisplacedError
            data = data[wanted.position - position :]
        if data:
            wanted.began = wanted.began or time.monotonic()
            self._take(data, wanted.position)
            wanted.tail.add(data)
