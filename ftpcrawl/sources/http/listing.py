"""List a batch of folders: all their pages at once, and then all that those leave open."""

import asyncio
from collections.abc import Iterator, Sequence

from ftpcrawl.model.listings import DENIED, FAILED, PARTIAL, START, Directory, Listing
from ftpcrawl.model.source_errors import (
    RefusedError,
    SiteLostError,
    SourceError,
    TryAgainError,
)
from ftpcrawl.sources.http.client.credentials import LoginError
from ftpcrawl.sources.http.client.pace import BusyError
from ftpcrawl.sources.http.client.robots import BlockedError
from ftpcrawl.sources.http.entries import Entries, Item
from ftpcrawl.sources.http.pages.evidence import NoIndexError
from ftpcrawl.sources.http.pages.page import ROWS_AT_ONCE, Page
from ftpcrawl.sources.http.site import Site
from ftpcrawl.sources.source import Listed

_LEAST_HIDDEN_NAME = 3  # bytes. Apache's usual rule hides `.??*`.


class Lister:
    def __init__(self, site: Site, entries: Entries) -> None:
        self._site, self._entries = site, entries
        self.shows_dot_files = False
        self.rows_per_page = 0.0  # of late
        self.rows_that_fit = 0  # in one batch

    async def list(self, directories: Sequence[Directory], max_entries: int) -> Listed:
        self.rows_that_fit = max_entries
        answers = await self._pages(directories, max_entries)
        self._site.client.check_login(each for each in answers if isinstance(each, LoginError))
        listings, again, read = [], [], []
        for directory, answer in zip(directories, answers, strict=True):
            if isinstance(answer, Page):
                read.append((Listing(directory, doubt=answer.doubt), answer))
            elif answer is None:
                again.append(directory)
            elif self._is_worth_retrying(directory, answer):
                again.append(directory._replace(failures=directory.failures + 1))
            else:
                listings.append(_unlisted(directory, self._site.client.error or answer))
        try:
            await self._fill(read, max_entries)
        except SiteLostError as error:
            return listings + [_unlisted(each.directory, error) for each, _ in read], again
        return listings + [listing for listing, _ in read], again

    async def _pages(
        self, directories: Sequence[Directory], max_entries: int
    ) -> Sequence[Page | Exception | None]:
        """Return None for those that there was no room for."""
        rows = pages = 0

        async def read(directory: Directory) -> Page | Exception:
            nonlocal rows, pages
            try:
                page = await self._site.page(directory.path)
            except (SourceError, NoIndexError) as error:
                return error
            rows, pages = rows + min(page.count, ROWS_AT_ONCE), pages + 1
            if rows > max_entries:
                for task in set(tasks) - {asyncio.current_task()}:
                    task.cancel()
            return page

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(read(directory)) for directory in directories]
        if pages:
            self.rows_per_page = max(rows / pages, self.rows_per_page / 2)
        return [None if task.cancelled() else task.result() for task in tasks]

    def _is_worth_retrying(self, directory: Directory, error: Exception) -> bool:
        may_pass = isinstance(error, TryAgainError) and not isinstance(error, BusyError)
        return may_pass and directory.failures < self._site.client.options.retries

    async def _fill(self, read: Sequence[tuple[Listing, Page]], max_entries: int) -> None:
        for group in _groups(read):
            await self._entries.settle([item for _, items in group for item in items])
            for listing, items in group:
                entries = [item.entry for item in items if item.entry]
                self.shows_dot_files = self.shows_dot_files or any(
                    name[0] == 46 and len(name) >= _LEAST_HIDDEN_NAME for name, *_ in entries
                )
                listing.add(entries, max_entries)
            await asyncio.sleep(0)  # a huge listing must not hold up other sites
        for listing, page in read:
            listing.hides_links, listing.hides_dot_files = True, not self.shows_dot_files
            if reason := page.shortfall:
                listing.status, listing.reason = PARTIAL, reason


def _groups(read: Sequence[tuple[Listing, Page]]) -> Iterator[list[tuple[Listing, list[Item]]]]:
    """Yield the rows of small pages together, and those of a large one in parts."""
    group, count = [], 0
    for listing, page in read:
        folder = listing.directory.path
        for rows in page.chunks():
            group.append((listing, [Item(folder, page, row) for row in rows]))
            if (count := count + len(rows)) >= ROWS_AT_ONCE:
                yield group
                group, count = [], 0
    yield group


def _unlisted(directory: Directory, error: Exception) -> Listing:
    # A start that is denied would be taken for a sign of another server.
    is_blocked_start = isinstance(error, BlockedError) and directory.origin == START
    is_denied = isinstance(error, RefusedError) and not is_blocked_start
    return Listing(directory, DENIED if is_denied else FAILED, str(error))
