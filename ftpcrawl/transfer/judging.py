"""Decide what becomes of a site's wanted files, from the disk, the ledger and the server."""

import errno
import functools
import itertools

from ftpcrawl.batches import batched
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.entries import DIR, FILE
from ftpcrawl.rows import human_size
from ftpcrawl.transfer import partial, remote_versions, verdicts
from ftpcrawl.transfer.context import GetContext, GetSite
from ftpcrawl.transfer.mirror.other_ledgers import OtherLedgers
from ftpcrawl.transfer.verdicts import Found
from ftpcrawl.transfer.wanted import (
    ASKED,
    FAILED,
    IN_PLACE,
    OBSTRUCTED,
    PRESENT,
    TO_FETCH,
    UNASKED,
    UNCHANGED,
    Wanted,
)

_AT_ONCE = 5_000  # files


class Judge:
    def __init__(self, context: GetContext, others: OtherLedgers) -> None:
        self._context, self._others = context, others
        self._freed = self._largest_old = 0  # bytes of the versions that will be replaced

    async def decide(self, site: GetSite) -> None:
        """Judge each file of the site. The server is asked only what the verdict depends on."""
        wanted = self._context.wanted
        undecided = (f for f in wanted.each(UNASKED, ASKED, site=site.id) if f.type != DIR)
        for files in batched(undecided, _AT_ONCE):
            looked_at = list(zip(files, self._look(files), strict=True))
            for file, found in looked_at:
                self._settle_unasked(site, file, found)
            await remote_versions.ask(site, [file for file in files if file.state == UNASKED])
            for file, found in looked_at:
                if file.state == ASKED:
                    self._judge(site, file, found)
            wanted.save(files)
        site.times.clear()

    def reconsider(self, site: GetSite) -> None:
        """Judge again the files that had something in their way, which may have gone since."""
        wanted = self._context.wanted
        for files in batched(wanted.each(OBSTRUCTED, site=site.id), _AT_ONCE):
            for file, found in zip(files, self._look(files), strict=True):
                self._judge(site, file.end(ASKED), found)
                if file.state == OBSTRUCTED:
                    file.state = FAILED
            wanted.save(files)

    def check_space(self) -> None:
        """Refuse files that fit one by one, but not together. A larger one has already failed."""
        total = self._context.progress.total_bytes + self._context.new_folders.bytes
        # An old version is there until the new one is whole.
        needed = total - self._freed + self._largest_old
        if total and needed > (free := self._context.destination.free_bytes()):
            raise FtpcrawlError(f"The files {self._lack_of_space(needed, free)}.")

    def _look(self, files: list[Wanted]) -> list[Found]:
        """Return what is under the local name of each."""
        records = self._context.ledger.records([file.local for file in files])
        found = []
        for folder, group in itertools.groupby(files, lambda f: f.local.rpartition(b"/")[0]):
            some = list(group)
            names = [file.local.rpartition(b"/")[2] for file in some]
            try:
                statuses = self._context.destination.statuses(folder, names)
            except OSError as error:
                found += [Found(None, None, error)] * len(some)
                continue
            for file, there in zip(some, statuses, strict=True):
                own = records.get(file.local)
                record = there and self._others.record_of(file.local, file.source, there, own)
                found.append(Found(there, record))
        return found

    def _settle_unasked(self, site: GetSite, file: Wanted, found: Found) -> None:
        if file.state != UNASKED:
            return
        if file.is_pinned:  # its bytes decide, whatever the server has now
            if verdicts.may_be_pinned(file, found):
                file.end(PRESENT if not found.is_fetched else UNCHANGED)
                self._fill_in(file, found)
        elif file.is_listed and file.type == FILE and file.size is not None:
            is_only_counted = self._context.request.dry_run and not found.there
            if is_only_counted or remote_versions.is_vouched_for(site, file, found.record):
                file.end(ASKED, file.reason)

    def _judge(self, site: GetSite, file: Wanted, found: Found) -> None:
        context = self._context
        if found.error:
            state = OBSTRUCTED if found.error.errno == errno.ENOTDIR else FAILED
            file.end(state, f"it could not be saved ({found.error.strerror})")
            return
        real = site.real_paths.find(file.path)
        state, reason = verdicts.verdict(file, found, real, overwrites=context.request.overwrite)
        if state in TO_FETCH:
            gaps = context.ledger.gaps(file.local, file.source, file.version)
            missing = partial.missing_bytes(gaps, file.size)
            if missing > self._free_bytes:
                file.end(FAILED, f"it would {self._lack_of_space(missing, self._free_bytes)}")
                return
            context.progress.total_bytes += missing
            if found.there and not context.request.backup_dir:
                old = min(found.there.st_size, file.size or 0)
                self._freed, self._largest_old = self._freed + old, max(self._largest_old, old)
        file.end(state, reason or file.reason)
        if state in IN_PLACE:
            self._fill_in(file, found)
        if found.record and found.record.missing_since:
            context.ledger.note_missing(file.local, None)

    def _fill_in(self, file: Wanted, found: Found) -> None:
        """Take what the ledger knows of a file that stays. Without that, a check is due."""
        if found.there and found.record and found.record.is_of(found.there):
            file.size, file.sha256 = found.there.st_size, found.record.sha256
            file.checked = None if file.is_pinned else found.record.checked

    @functools.cached_property
    def _free_bytes(self) -> int:
        return self._context.destination.free_bytes()

    def _lack_of_space(self, needed: int, free: int) -> str:
        folder = self._context.destination.path
        return f"need {human_size(needed)}, but {folder} has only {human_size(free)} free"
