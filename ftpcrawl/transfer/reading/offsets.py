"""Start transfers on one site, and learn what it does with an offset.

Its word is not enough. Some servers accept an offset and then ignore it, apply it to the next
transfer, or miss it now and then. Others accept it, and then refuse the file.
"""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from ftpcrawl.model.source_errors import (
    BusyError,
    CannotResumeError,
    ChangedError,
    RefusedError,
    TryAgainError,
)
from ftpcrawl.sources.source import Source, Take, Transfer
from ftpcrawl.transfer.reading.byte_range import ByteRange
from ftpcrawl.transfer.reading.transfer_limit import TransferLimit

if TYPE_CHECKING:
    from ftpcrawl.transfer.reader import RemoteFile


class Offsets:
    def __init__(self, source: Source, limit: TransferLimit) -> None:
        self._source, self._limit = source, limit
        self.are_trusted: bool | None = None  # even where no known bytes prove the place
        self.can_resume = True  # where they do
        self._proved_offset = 0  # the largest, since some servers fail only beyond 2 or 4 GiB
        self._proving = asyncio.Lock()

    def distrust(self) -> None:
        self.are_trusted = False

    def give_up(self) -> None:
        self.are_trusted = self.can_resume = False

    async def can_start_at(self, file: "RemoteFile", offset: int, *, is_spare: bool) -> bool:
        """Return whether offsets are heeded. If so, asking for the last byte gives one byte."""
        if not offset:
            return True
        if not file.version.size:
            return False
        async with self._proving:
            if self.are_trusted is not False and offset > self._proved_offset:
                last = ByteRange(file.version.size - 1, is_spare=is_spare)
                try:
                    await self.transfer(file, last, lambda *_: None, last.start)
                except CannotResumeError:
                    self.give_up()
                except ChangedError:
                    await file.confirm()
                    self.distrust()
                else:
                    self._proved_offset = last.start
                    self.are_trusted = self.are_trusted in (None, True)  # unless caught meanwhile
        return bool(self.are_trusted)

    async def transfer(
        self, file: "RemoteFile", wanted: ByteRange, take: Take, offset: int
    ) -> Transfer:
        """Run one. It is a CannotResumeError if it fails before and after one from 0 has worked."""
        received = file.received
        for is_again in (False, True):
            try:
                return await self._run(file, wanted, take, offset)
            except (RefusedError, TryAgainError) as error:
                is_overload = isinstance(error, BusyError) and error.names_a_limit
                if not offset or file.received > received or wanted.is_spare or is_overload:
                    raise
                if is_again:
                    break
            await self._run(file, ByteRange(0, 1), lambda *_: None, 0)
        raise CannotResumeError("the server refuses to start part-way")

    async def _run(self, file: "RemoteFile", wanted: ByteRange, take: Take, at: int) -> Transfer:
        transfers = []

        async def attempt(begin: Callable[[], None]) -> None:
            def take_each(data: bytes, position: int) -> None:
                begin()
                take(data, position)

            transfer = self._source.fetch(file.path, file.version, take_each, at, wanted.stop)
            transfers.append(transfer)
            wanted.transfer = transfer
            try:
                await transfer.run()
            finally:
                wanted.transfer = None

        await self._limit.run(file.path, attempt, is_spare=wanted.is_spare)
        return transfers[-1]
