"""Fetch one site's files into their places, each tried again as its failure allows."""

import contextlib
import errno
import itertools
import posixpath
import time
from collections.abc import Iterator

from ftpcrawl.concurrency import share_out
from ftpcrawl.model.checksums import SHA256, Digest, is_checksum_file, subject_of
from ftpcrawl.model.source_errors import (
    CannotResumeError,
    ChangedError,
    FileError,
    RefusedError,
    SourceError,
)
from ftpcrawl.sources.source import wait
from ftpcrawl.transfer import growing, verdicts
from ftpcrawl.transfer.byte_ranges import RangeDownload
from ftpcrawl.transfer.checking import records
from ftpcrawl.transfer.checking.hashing import Expected, MismatchError
from ftpcrawl.transfer.checking.lists import Checksums
from ftpcrawl.transfer.context import GetContext, GetSite
from ftpcrawl.transfer.partial import Partial, is_begun
from ftpcrawl.transfer.reader import RemoteFile
from ftpcrawl.transfer.wanted import (
    CHANGED,
    FAILED,
    IN_PLACE,
    PRESENT,
    REPLACING,
    TO_FETCH,
    Wanted,
)

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT)
_GROWTHS = 2  # in a row, after which a file is not expected to come to rest
_MOST_CROWDED_OUT = 200  # files; more mean a disk that stays full


class SiteFetch:
    def __init__(self, context: GetContext, site: GetSite, checksums: Checksums | None) -> None:
        self._context, self._site, self._checksums = context, site, checksums
        self._reader, self._source = site.reader, site.source
        self._is_queue_empty = False
        self._crowded_out: list[Wanted] = []  # they met a full disk, which another may have filled

    async def run(self) -> None:
        """Settle each file that finds room. Raise OSError if no more can be written."""
        if self._checksums:  # the lists come first, and are then read from the disk
            await self._settle_all(self._new_lists())
            await self._checksums.read(self._unsettled)
        await self._settle_all(self._unsettled())

    async def retry_crowded_out(self) -> str | None:
        """Fetch the rest one by one, with the disk to itself. Return why any still had no room.

        Raise OSError if that was one which the free space allowed for, so that it can be resumed.
        """
        cause = None
        for file in self._crowded_out:
            try:
                await self._settle(file)
            except OSError as error:
                if not _may_be_too_large(file, error):
                    raise
                cause = error.strerror
                self._record(file.end(FAILED, "there is no room for it"))
        return cause

    def _new_lists(self) -> Iterator[Wanted]:
        """Yield the checksum files to fetch. A check of all that each may tell of becomes due."""
        context, site = self._context, self._site.id
        for file in context.wanted.each(*TO_FETCH, site=site):
            if is_checksum_file(file.path) and not file.is_pinned:
                subject = subject_of(file.path)
                is_of_one = subject and context.wanted.at(site, subject)
                covered = subject if subject and is_of_one else posixpath.dirname(file.path)
                context.ledger.make_due(site, covered)
                context.wanted.make_due(site, covered)
                yield file

    def _unsettled(self) -> Iterator[Wanted]:
        """Yield the files to fetch, and then those in place that are to be checked."""
        request, wanted = self._context.request, self._context.wanted
        put_off = {file.id for file in self._crowded_out}
        yield from (f for f in wanted.each(*TO_FETCH, site=self._site.id) if f.id not in put_off)
        due = wanted.each_due(self._site.id, is_any=bool(request.verify or request.strict))
        yield from (file for file in due if self._checksums or file.is_pinned or request.manifest)

    async def _settle_all(self, files: Iterator[Wanted]) -> None:
        await share_out(self._reader.files_at_once, self._queue(files), self._settle_or_put_off)

    def _queue(self, files: Iterator[Wanted]) -> Iterator[Wanted]:
        # It looks one file ahead, since the workers that find none left no longer ask.
        for file, following in itertools.pairwise(itertools.chain(files, [None])):
            self._is_queue_empty = not following
            assert file
            yield file

    def _spare_connections(self) -> int:
        """Return how many more one file may use for its ranges."""
        return self._reader.connections - 1 if self._is_queue_empty else 0

    async def _settle_or_put_off(self, file: Wanted) -> None:
        try:
            await self._settle(file)
        except OSError as error:
            if error.errno not in _NO_ROOM or len(self._crowded_out) >= _MOST_CROWDED_OUT:
                raise
            self._crowded_out.append(file)

    async def _settle(self, file: Wanted) -> None:
        try:
            if file.state in IN_PLACE:
                await self._check_in_place(file)
            if file.state in TO_FETCH:
                await self._fetch(file)
        except RefusedError as error:
            file.end(*verdicts.after_refusal(file, str(error)))
        except SourceError as error:
            file.end(FAILED, error)
        except OSError as error:
            if error.errno in (*_NO_ROOM, errno.EROFS):
                raise
            file.end(FAILED, f"it could not be saved ({error.strerror})")
        self._record(file)

    def _record(self, file: Wanted) -> None:
        if file.state == FAILED:
            file.sha256 = file.checked = None
        self._context.wanted.save([file])
        self._context.progress.files += 1

    async def _check_in_place(self, file: Wanted) -> None:
        context = self._context
        context.progress.total_files += 1
        expected = await self._expected(file)
        try:
            await records.check_in_place(file, expected, self._site, context)
        except MismatchError as error:
            if file.state == PRESENT and not context.request.overwrite:
                raise MismatchError(f"{error}; add --overwrite to replace it") from None
            file.end(
                REPLACING if file.state == PRESENT else CHANGED, f"the copy here was bad: {error}"
            )
            context.progress.total_bytes += file.size or 0
            if not file.is_told:
                file.adopt((await self._reader.open(file.path, file.size)).version)

    async def _expected(self, file: Wanted) -> Expected:
        if file.pinned:
            return Expected([Digest(SHA256, file.pinned, "the manifest")])
        expected = await self._checksums.of(file) if self._checksums else Expected()
        if self._source.error and self._checksums and not expected.deciding:
            raise self._source.error
        return expected

    async def _fetch(self, file: Wanted) -> None:
        """Fetch it whole, and start over if it changes meanwhile."""
        options, growths = self._reader.options, 0
        for tries in itertools.count():
            if self._source.error:
                raise self._source.error
            # A file that is replaced within its own second would keep its time.
            age = time.time() - (file.mtime or 0)
            if pause := max(1 - age if 0 <= age < 1 else 0, options.delay):
                await wait(self._source, pause)
            remote = RemoteFile(self._reader, file.path, file.version)
            try:
                await self._fetch_version(file, remote, is_growing=growths == _GROWTHS)
                return
            except CannotResumeError:  # its partial file is gone, so the next try needs no offset
                continue
            except ChangedError:
                if growths == _GROWTHS:
                    raise
                told = (await remote.as_it_is_now()).version
                growths = growths + 1 if growing.may_be_growing(file.version, told) else 0
                if tries >= max(options.retries, 1) and not growths:
                    raise
            self._context.progress.total_bytes += (told.size or 0) - (file.size or 0)
            file.adopt(told)

    async def _fetch_version(self, file: Wanted, remote: RemoteFile, *, is_growing: bool) -> None:
        context = self._context
        expected = await self._expected(file)
        if not file.is_told and is_begun(context.destination, context.ledger, file):
            await remote.read(0, 1)  # a server that is too busy to tell the time must not cost that
        part = Partial(context.destination, context.ledger, file, expected.algorithms)
        with contextlib.closing(part):
            received = 0

            def on_bytes(count: int) -> None:
                nonlocal received
                received += count
                context.progress.bytes += count

            try:
                if is_growing:
                    await self._fetch_start(file, remote, part)
                    on_bytes(remote.size)
                else:
                    await RangeDownload(remote, part, self._spare_connections, on_bytes).fill()
                if remote.version.size != file.size:
                    file.told_size = file.size
                record = await records.checked(file, part.hashes, expected, self._site, context)
            except RefusedError:  # it may pass, so what has come is kept
                on_bytes(-received)
                raise
            except FileError:
                on_bytes(-received)
                part.discard()
                raise
            except OSError as error:
                if _may_be_too_large(file, error):  # the others need the room that it has taken
                    on_bytes(-received)
                    part.discard()
                raise
            part.place(record, context.backups, overwrites=context.request.overwrite)

    async def _fetch_start(self, file: Wanted, remote: RemoteFile, part: Partial) -> None:
        """Fetch what a growing file has by now. It may be half an upload, so it spoils no copy."""
        context = self._context
        if not (doubt := await growing.copy_start(remote, part.write)):
            return
        if file.state == CHANGED and not context.request.overwrite:
            with open(context.destination.open_file(file.local), "rb") as older:
                if not await growing.begins_with(part.descriptor, older):
                    raise ChangedError(
                        "it is still being written, and does not begin with the copy here; "
                        "fetch it again later, or add --overwrite"
                    )
        file.doubt(doubt)


def _may_be_too_large(file: Wanted, error: OSError) -> bool:
    """True if it ran out of room, where the first check could know no size or quota."""
    return error.errno == errno.EDQUOT or (error.errno == errno.ENOSPC and file.size is None)
