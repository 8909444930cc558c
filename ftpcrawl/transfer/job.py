"""One `get`, from the list of wanted files to their places on the disk."""

import asyncio
import functools
import itertools
import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from ftpcrawl.batches import batched
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.local_names import local_path
from ftpcrawl.reactor import all_or_none
from ftpcrawl.rows import human_size
from ftpcrawl.transfer import naming, partial, remote_versions, verdicts
from ftpcrawl.transfer.fetching import Shared, SiteFetch
from ftpcrawl.transfer.source import Source
from ftpcrawl.transfer.verifying import Checksums
from ftpcrawl.transfer.wanted import ASKED, FAILED, IN_PLACE, TO_FETCH, UNASKED, UNCHANGED, Wanted

_SITES_AT_ONCE = 16


@dataclass
class Job:
    shared: Shared
    sources: Mapping[str, Source]  # by site
    troubles: list[str] = field(default_factory=list)  # sentences, of what is no wanted file
    notes: list[str] = field(default_factory=list)  # the same, of what does not fail the run
    _freed = _largest_old = 0  # bytes of the versions that will be replaced

    async def on_each_site(self, work: Callable[[str], Awaitable[None]]) -> None:
        places = asyncio.Semaphore(_SITES_AT_ONCE)

        async def in_turn(site: str) -> None:
            async with places:
                await work(site)
            if len(self.sources) > _SITES_AT_ONCE:
                self.sources[site].client.hang_up()

        await all_or_none([in_turn(site) for site in self.sources])

    def spare_new_files(self, site: str, charset: str | None) -> None:
        """In a dry run, a file's time is not asked for if there is nothing to compare it with."""

        @functools.lru_cache
        def is_new(folder: bytes) -> bool:
            return self.shared.destination.has_nothing_in(folder and local_path(folder, charset))

        self.shared.wanted.do_without_times(site, lambda local: is_new(local.rpartition(b"/")[0]))

    async def ask(self, site: str) -> None:
        wanted, source = self.shared.wanted, self.sources[site]
        await remote_versions.ask_versions(source, site, wanted, self.shared.ledger)
        wanted.save(
            file.end(FAILED, source.client.error) for file in wanted.each(UNASKED, site=site)
        )

    def compare(self, charsets: Mapping[str, str | None]) -> None:
        """Name each file and decide whether to fetch it."""
        shared = self.shared
        naming.name_all(shared.wanted, charsets, shared.destination, shared.ledger)
        for page in batched((f for f in shared.wanted.each(ASKED) if f.type != DIR), 500):
            for folder, files in itertools.groupby(page, lambda f: f.local.rpartition(b"/")[0]):
                self._judge_in(folder, list(files))
            shared.wanted.save_states(page)

    def foresee_broken_links(self) -> None:
        """A real run learns of them by trying each, and a dry run from the answer to SIZE."""
        self.shared.wanted.save(
            link.end(*verdicts.after_refusal(link, "the server tells no size for it"))
            for link in self.shared.wanted.each_unknown_link()
            if b"SIZE" in self.sources[link.site].client.abilities.features
        )

    def check_space(self) -> None:
        shared, progress = self.shared, self.shared.progress
        # An old version is there until the new one is whole.
        needed = progress.total_bytes - self._freed + self._largest_old
        if progress.total_bytes and needed > (free := shared.destination.free_bytes()):
            raise FtpcrawlError(
                f"The files need {human_size(needed)}, but {shared.destination.path} has only "
                f"{human_size(free)} free."
            )

    async def fetch(self, *, verifies: bool) -> None:
        shared = self.shared
        shared.progress.total_files = shared.wanted.count(*TO_FETCH, *IN_PLACE * verifies)[0]
        shared.progress.is_fetching = True

        async def fetch_site(site: str) -> None:
            checksums = Checksums(self.sources[site], site, shared.wanted) if verifies else None
            if checksums:
                await checksums.find()
                self.troubles += [f"Checksums in {site}{each}." for each in checksums.troubles]
                self.notes += [f"Checksums in {site}{each}." for each in checksums.notes]
            await SiteFetch(shared, site, self.sources[site], checksums).run()

        shared.wanted.save(map(self._made, shared.wanted.each(ASKED)))
        try:
            await self.on_each_site(fetch_site)
        finally:
            partial.remove_useless(shared.destination, shared.ledger)

    def _judge_in(self, folder: bytes, files: list[Wanted]) -> None:
        names = [file.local.rpartition(b"/")[2] for file in files]
        try:
            statuses = self.shared.destination.statuses(folder, names)
        except OSError as error:
            for file in files:
                file.end(FAILED, f"it could not be saved ({error.strerror})")
        else:
            for file, there in zip(files, statuses, strict=True):
                self._judge(file, there)

    def _judge(self, file: Wanted, there: os.stat_result | None) -> None:
        shared, ledger = self.shared, self.shared.ledger
        record = there and ledger.record(file.local)
        state, reason = verdicts.verdict(file, there, record, overwrites=shared.overwrites)
        if state in TO_FETCH:
            gaps = ledger.gaps(file.local, file.source, file.version)
            shared.progress.total_bytes += partial.missing_bytes(gaps, file.size)
            old = min(there.st_size, file.size or 0) if there else 0
            self._freed, self._largest_old = self._freed + old, max(self._largest_old, old)
        file.end(state, reason or file.reason)

    def _made(self, folder: Wanted) -> Wanted:
        try:
            os.close(self.shared.destination.open_folder(folder.local, is_made=True))
        except OSError as error:
            return folder.end(FAILED, f"it could not be made ({error.strerror})")
        return folder.end(UNCHANGED)
