"""One `get`, from the list of wanted files to their places on the disk."""

import functools
import itertools
import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from ftpcrawl.batches import batched
from ftpcrawl.concurrency import share_out
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.local_names import local_path
from ftpcrawl.rows import human_size
from ftpcrawl.transfer import naming, partial, remote_versions, verdicts
from ftpcrawl.transfer.context import GetContext, GetSite
from ftpcrawl.transfer.fetching import SiteFetch
from ftpcrawl.transfer.verifying import Checksums
from ftpcrawl.transfer.wanted import ASKED, FAILED, IN_PLACE, TO_FETCH, UNASKED, UNCHANGED, Wanted

_SITES_AT_ONCE = 16


@dataclass
class GetJob:
    context: GetContext
    sites: Mapping[str, GetSite]  # by id
    troubles: list[str] = field(default_factory=list)  # sentences, of what is no wanted file
    notes: list[str] = field(default_factory=list)  # the same, of what does not fail the run
    _freed = _largest_old = 0  # bytes of the versions that will be replaced

    async def on_each_site(self, work: Callable[[GetSite], Awaitable[None]]) -> None:
        async def in_turn(site: GetSite) -> None:
            await work(site)
            if len(self.sites) > _SITES_AT_ONCE:
                site.source.hang_up()

        await share_out(_SITES_AT_ONCE, self.sites.values(), in_turn)

    def spare_new_files(self, site: str, charset: str | None) -> None:
        """In a dry run, a file's time is not asked for if there is nothing to compare it with."""

        @functools.lru_cache
        def is_new(folder: bytes) -> bool:
            return self.context.destination.has_nothing_in(folder and local_path(folder, charset))

        self.context.wanted.do_without_times(site, lambda local: is_new(local.rpartition(b"/")[0]))

    async def ask(self, site: GetSite) -> None:
        wanted = self.context.wanted
        await remote_versions.ask_versions(site, wanted, self.context.ledger)
        unasked = wanted.each(UNASKED, site=site.id)
        wanted.save(file.end(FAILED, site.source.error) for file in unasked)

    def compare(self, charsets: Mapping[str, str | None]) -> None:
        """Name each file and decide whether to fetch it."""
        context = self.context
        naming.name_all(context.wanted, charsets, context.destination, context.ledger)
        for page in batched((f for f in context.wanted.each(ASKED) if f.type != DIR), 500):
            for folder, files in itertools.groupby(page, lambda f: f.local.rpartition(b"/")[0]):
                self._judge_in(folder, list(files))
            context.wanted.save_states(page)

    def foresee_broken_links(self) -> None:
        """A real run learns of them by trying each, and a dry run from their having no size."""
        self.context.wanted.save(
            link.end(*verdicts.after_refusal(link, "the server tells no size for it"))
            for link in self.context.wanted.each_unknown_link()
            if self.sites[link.site].source.findings.tells_sizes
        )

    def check_space(self) -> None:
        """Refuse files that fit one by one, but not together. A larger one has already failed."""
        progress = self.context.progress
        # An old version is there until the new one is whole.
        needed = progress.total_bytes - self._freed + self._largest_old
        if progress.total_bytes and needed > self._free_bytes:
            raise FtpcrawlError(f"The files {self._lack_of_space(needed)}.")

    async def fetch(self, *, verifies: bool) -> None:
        context = self.context
        states = (*TO_FETCH, *IN_PLACE) if verifies else TO_FETCH
        context.progress.total_files = context.wanted.count(*states)[0]
        context.progress.is_fetching = True
        fetches: list[SiteFetch] = []

        async def fetch_site(site: GetSite) -> None:
            checksums = Checksums(site, context.wanted) if verifies else None
            if checksums:
                await checksums.find()
                self.troubles += [f"Checksums in {site.id}{each}." for each in checksums.troubles]
                self.notes += [f"Checksums in {site.id}{each}." for each in checksums.notes]
            fetches.append(fetch := SiteFetch(context, site, checksums))
            await fetch.run()

        context.wanted.save(map(self._made, context.wanted.each(ASKED)))
        try:
            await self.on_each_site(fetch_site)
            for each in fetches:
                if cause := await each.retry_crowded_out():
                    self.notes.append(f"Cannot write in {context.destination.path}: {cause}.")
        finally:
            partial.remove_useless(context.destination, context.ledger)

    def _judge_in(self, folder: bytes, files: list[Wanted]) -> None:
        names = [file.local.rpartition(b"/")[2] for file in files]
        try:
            statuses = self.context.destination.statuses(folder, names)
        except OSError as error:
            for file in files:
                file.end(FAILED, f"it could not be saved ({error.strerror})")
        else:
            for file, there in zip(files, statuses, strict=True):
                self._judge(file, there)

    def _judge(self, file: Wanted, there: os.stat_result | None) -> None:
        context, ledger = self.context, self.context.ledger
        record = there and ledger.record(file.local)
        state, reason = verdicts.verdict(file, there, record, overwrites=context.overwrites)
        if state in TO_FETCH:
            gaps = ledger.gaps(file.local, file.source, file.version)
            missing = partial.missing_bytes(gaps, file.size)
            if missing > self._free_bytes:
                file.end(FAILED, f"it would {self._lack_of_space(missing)}")
                return
            context.progress.total_bytes += missing
            old = min(there.st_size, file.size or 0) if there else 0
            self._freed, self._largest_old = self._freed + old, max(self._largest_old, old)
        file.end(state, reason or file.reason)

    @functools.cached_property
    def _free_bytes(self) -> int:
        return self.context.destination.free_bytes()

    def _lack_of_space(self, needed: int) -> str:
        folder, free = self.context.destination.path, human_size(self._free_bytes)
        return f"need {human_size(needed)}, but {folder} has only {free} free"

    def _made(self, folder: Wanted) -> Wanted:
        try:
            os.close(self.context.destination.open_folder(folder.local, is_made=True))
        except OSError as error:
            return folder.end(FAILED, f"it could not be made ({error.strerror})")
        return folder.end(UNCHANGED)
