"""Fetch one site's files into their places, each tried again as its failure allows."""

import contextlib
import errno
import itertools
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from ftpcrawl.model.source_errors import (
    CannotResumeError,
    ChangedError,
    ContactError,
    FileError,
    LimitError,
    RefusedError,
)
from ftpcrawl.reactor import from_twisted
from ftpcrawl.sources.ftp import file_facts
from ftpcrawl.transfer import remote_versions, verdicts, verifying
from ftpcrawl.transfer.byte_ranges import Filling
from ftpcrawl.transfer.destination import Destination
from ftpcrawl.transfer.ledger import Ledger
from ftpcrawl.transfer.partial import Partial
from ftpcrawl.transfer.source import Source, share_out
from ftpcrawl.transfer.verifying import Checksums, MismatchError
from ftpcrawl.transfer.wanted import (
    CHANGED,
    FAILED,
    IN_PLACE,
    PRESENT,
    REPLACING,
    TO_FETCH,
    Wanted,
    WantedFiles,
)

_ENDS_THE_RUN = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


@dataclass
class Progress:
    """What a display may read at any time."""

    is_fetching: bool = False
    files: int = 0
    bytes: int = 0
    total_files: int = 0
    total_bytes: int = 0


@dataclass
class Shared:
    """What the sites of one `get` share."""

    wanted: WantedFiles
    destination: Destination
    ledger: Ledger
    progress: Progress
    overwrites: bool


class SiteFetch:
    def __init__(
        self, shared: Shared, site: str, source: Source, checksums: Checksums | None
    ) -> None:
        self._shared, self._site, self._source, self._checksums = shared, site, source, checksums

    async def run(self) -> None:
        """Give each file its final state. Raise OSError if no more can be written."""
        await share_out(self._source, self._queue(), self._settle)

    def _queue(self) -> Iterator[Wanted]:
        states = TO_FETCH + IN_PLACE * bool(self._checksums)
        files = self._shared.wanted.each(*states, site=self._site)
        # It looks one file ahead, since the workers that find none left no longer ask.
        for file, following in itertools.pairwise(itertools.chain(files, [None])):
            if not following:
                self._source.spare_connections = self._source.connections - 1
            assert file
            yield file

    async def _settle(self, file: Wanted) -> None:
        client = self._source.client
        try:
            if file.state in IN_PLACE:
                await self._check_in_place(file)
            if file.state in TO_FETCH:
                await self._fetch(file)
        except RefusedError as error:
            file.end(*verdicts.after_refusal(file, str(error)))
        except (FileError, ContactError, LimitError) as error:
            file.end(FAILED, client.explained(error))
        except OSError as error:
            if error.errno in _ENDS_THE_RUN:
                raise
            file.end(FAILED, f"it could not be saved ({error.strerror})")
        self._shared.wanted.save([file])
        self._shared.progress.files += 1

    async def _check_in_place(self, file: Wanted) -> None:
        descriptor = self._shared.destination.open_file(file.local)
        try:
            await self._verify(file, descriptor)
        except MismatchError as error:
            if file.state == PRESENT and not self._shared.overwrites:
                raise MismatchError(f"{error}; add --overwrite to replace it") from None
            file.end(
                REPLACING if file.state == PRESENT else CHANGED, f"the copy here was bad: {error}"
            )
            self._shared.progress.total_bytes += file.size or 0
        finally:
            os.close(descriptor)

    async def _verify(self, file: Wanted, descriptor: int) -> None:
        if self._checksums and (digests := await self._checksums.of(file)):
            await verifying.check(descriptor, digests)
            file.is_verified = True
        elif self._checksums and self._source.client.error:
            raise self._source.client.error

    async def _fetch(self, file: Wanted) -> None:
        client, options = self._source.client, self._source.client.options
        for tries in itertools.count():
            if client.error:
                raise client.error
            # A file that is replaced within its own second would keep its time.
            age = time.time() - (file.mtime or 0)
            if pause := max(1 - age if 0 <= age < 1 else 0, options.delay):
                await from_twisted(client.wait(pause))
            try:
                await self._fetch_version(file)
                return
            except CannotResumeError:
                continue
            except ChangedError:
                if tries >= max(options.retries, 1):
                    raise
            step = partial(file_facts.version_of, path=file.path, listed_size=file.size)
            if told := await from_twisted(client.run(step)):
                if told == file.version and tries:  # so the fault may be that REST is not heeded
                    self._source.can_resume = False
                self._shared.progress.total_bytes += (told.size or 0) - (file.size or 0)
                remote_versions.adopt(file, told)

    async def _fetch_version(self, file: Wanted) -> None:
        shared = self._shared
        with contextlib.closing(Partial(shared.destination, shared.ledger, file)) as part:
            received = 0

            def on_bytes(count: int) -> None:
                nonlocal received
                received += count
                shared.progress.bytes += count

            try:
                await Filling(self._source, file, part, on_bytes).run()
                await self._verify(file, part.descriptor)
            except FileError:
                on_bytes(-received)
                part.discard()
                raise
            part.place(overwrites=shared.overwrites)
