"""Turn rows into entries with exact sizes and times in UTC, asking only what a page leaves open."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ftpcrawl.concurrency import share_out
from ftpcrawl.model import durations
from ftpcrawl.model.entries import DAY, DIR, FILE, MINUTE, SECOND, Entry, EntryType
from ftpcrawl.model.paths import join
from ftpcrawl.model.source_errors import FileError, LimitError, TryAgainError
from ftpcrawl.sources.http.pages.page import Page
from ftpcrawl.sources.http.pages.rows import Rounded, Row, Time, is_as_listed
from ftpcrawl.sources.http.site import MissingError, Site, Told
from ftpcrawl.sources.http.zones import Zones, offset_between
from ftpcrawl.sources.source import Memory

QUESTIONS_AT_ONCE = 256
_SAMPLES_AT_ONCE, _MOST_SAMPLES_AT_ONCE = 3, 64
_MOST_USELESS_SAMPLES = 12  # in a row, before the zone is given up
_FOLDER_SIZE = 4_096  # on most disks, and so on a page that shows a folder as a file


@dataclass(slots=True)
class Item:
    """A row on its way to an entry."""

    folder: bytes
    page: Page
    row: Row
    entry: Entry | None = None
    is_gone: bool = False

    @property
    def path(self) -> bytes:
        return join(self.folder, self.row.name)


class Entries:
    def __init__(self, site: Site, *, for_files: bool) -> None:
        self._site, self._for_files = site, for_files
        self._options = site.client.options
        self.zones = Zones(self._options.time_zone)
        self.memory: Memory | None = None
        self.asked = 0
        self._has_true_sizes = True  # as opposed to figures in some unit that a heading names
        self._has_slashed_folders = False
        self._useless_samples = 0
        self._sampling = asyncio.Lock()

    async def settle(self, items: Sequence[Item]) -> None:
        """Give each item its entry. It raises only if the site is lost."""
        self._has_slashed_folders |= any(item.page.evidence.has_slashed_child for item in items)
        files = [item for item in items if not item.row.is_folder]
        if vague := [item for item in files if not self._is_plain(item)]:
            await self._recall(vague)
            await self._ask([item for item in vague if not item.entry])
        await self._learn_zone([item for item in files if not (item.entry or item.is_gone)])
        if not self._has_true_sizes:
            await self._ask([item for item in files if not (item.entry or item.is_gone)])
        for item in items:
            if not (item.entry or item.is_gone):
                item.entry = self._as_listed(item.row)

    def _is_plain(self, item: Item) -> bool:
        """True if its row shows that it is a file, and gives all that is wanted."""
        _, _, time, size, _ = item.row
        if not (time and isinstance(size, int) and self._has_true_sizes):
            return False
        if self._options.exact_times and time.precision != SECOND:
            return False
        evidence = item.page.evidence
        return self._has_slashed_folders or (evidence.has_slashed_parent and size != _FOLDER_SIZE)

    async def _recall(self, items: Sequence[Item], *, are_samples: bool = False) -> None:
        """Take the stored entry of each file whose row is the one that it would have."""
        comparable = {each.path: each for each in items if None not in each.row}
        if not (self.memory and comparable):
            return
        for path, stored in (await self.memory.recall(list(comparable))).items():
            item = comparable[path]
            if (are_samples or stored.precision == SECOND) and self._is_row_of(stored, item.row):
                self._note_zone(item.row, stored.mtime)
                item.entry = self._as_sampled(item.row, stored.mtime) if are_samples else stored

    def _note_zone(self, row: Row, mtime: int | None) -> None:
        if row.time and mtime is not None and not row.time.is_utc:
            self.zones.learn(row.time.seconds, mtime)

    def _is_row_of(self, stored: Entry, row: Row) -> bool:
        time, size = row.time, row.size
        if not time or stored.size is None or stored.mtime is None:
            return False
        if time.precision == SECOND and (time.seconds - stored.mtime) % durations.MINUTE:
            return False
        if time.is_utc:
            is_same_time = offset_between(time.seconds, stored.mtime) == 0
        else:
            is_same_time = self.zones.as_before(time.seconds, stored.mtime)
        if isinstance(size, Rounded):  # lighttpd, which gives seconds, has a rounding of its own
            fits = size.could_be if time.precision == SECOND else size.is_nearest_to
            return is_same_time and fits(stored.size)
        return is_same_time and size == stored.size

    async def _learn_zone(self, items: Sequence[Item]) -> None:
        """Ask about files until the times of the others are certain. A fetch needs none of it."""
        if self._for_files or not (unsure := [item for item in items if self._is_unsure(item)]):
            return
        async with self._sampling:
            count = _SAMPLES_AT_ONCE
            while unsure := [item for item in unsure if not item.entry and self._is_unsure(item)]:
                if self._useless_samples >= _MOST_USELESS_SAMPLES:
                    return
                samples = _spread(unsure, count)
                await self._recall(samples, are_samples=True)
                await self._ask([item for item in samples if not item.entry], are_samples=True)
                count = min(count * 2, _MOST_SAMPLES_AT_ONCE)

    def _is_unsure(self, item: Item) -> bool:
        time = item.row.time
        return bool(time and not time.is_utc and self.zones.offset_at(time.seconds) is None)

    async def _ask(self, items: Sequence[Item], *, are_samples: bool = False) -> None:
        async def ask(item: Item) -> None:
            row, told = item.row, await self._told(item)
            mtime = told.version.mtime if told else None
            self._note_zone(row, mtime)
            if are_samples:
                self._judge_sample(row, told)
            if not item.is_gone:
                # A sample's time is no finer than its neighbours', so that no crawl differs.
                is_listed = are_samples and told and not told.is_folder and self._has_true_sizes
                item.entry = self._as_sampled(row, mtime) if is_listed else self._as_told(row, told)

        self.asked += len(items)
        await share_out(min(len(items), QUESTIONS_AT_ONCE), items, ask)

    def _judge_sample(self, row: Row, told: Told | None) -> None:
        size, mtime = told.version if told else (None, None)
        is_useful = row.time and mtime and offset_between(row.time.seconds, mtime) is not None
        self._useless_samples = 0 if is_useful else self._useless_samples + 1
        # A file that is being written has grown since, but not by so much.
        if is_useful and size and isinstance(row.size, int) and size > 500 * max(row.size, 1):
            self._has_true_sizes = False

    async def _told(self, item: Item) -> Told | None:
        site, row = self._site, item.row
        tell = partial(site.tell, item.path, row.size)
        try:
            told = await site.client.retrying(tell)
            if told.response.was_queued and not _fits(row, told):
                first, told = told, await site.client.retrying(partial(tell, is_alone=True))
                if _fits(row, told):
                    site.client.distrust_queueing(first.response)
        except MissingError:
            # Beside rows with dates, one with none is a link in the page's prose.
            item.is_gone = not row.time and row.size is None and item.page.evidence.dated > 0
        except (FileError, TryAgainError, LimitError):
            pass
        else:
            return told
        return None

    def _as_told(self, row: Row, told: Told | None) -> Entry:
        if not told:
            return self._as_listed(row)
        if told.is_folder:
            return self._as_listed(row._replace(is_folder=True))
        listed, (size, mtime) = self._as_listed(row), told.version
        entry = listed if size is None else listed._replace(size=size)
        if mtime is None or (row.time and is_anothers_time(told, row.time)):
            return entry
        return entry._replace(mtime=mtime, precision=SECOND)

    def _as_sampled(self, row: Row, mtime: int | None) -> Entry:
        time = row.time
        if (
            time
            and mtime is not None
            and (offset := offset_between(time.seconds, mtime)) is not None
        ):
            row = row._replace(time=Time(time.seconds - offset, time.precision, True))
        return self._as_listed(row)

    def _as_listed(self, row: Row) -> Entry:
        name, is_folder, time, size, _ = row
        kind: EntryType = DIR if is_folder else FILE
        exact = size if isinstance(size, int) and kind == FILE and self._has_true_sizes else None
        if not time:
            return Entry(name, kind, exact, None, None)
        offset = 0 if time.is_utc else self.zones.offset_at(time.seconds)
        if offset is not None:
            return Entry(name, kind, exact, time.seconds - offset, time.precision)
        if self._for_files:  # which takes a minute to be in any zone
            return Entry(name, kind, exact, time.seconds - time.seconds % durations.MINUTE, MINUTE)
        return Entry(name, kind, exact, time.seconds - time.seconds % durations.DAY, DAY)


def is_anothers_time(told: Told, listed: Time) -> bool:
    """True if a redirect has led to a copy with a time of its own, as a mirror's may be."""
    mtime = told.version.mtime
    if not told.response.is_redirected:
        return False
    offset = None if mtime is None else offset_between(listed.seconds, mtime)
    return offset is None or (listed.is_utc and offset != 0)


def _fits(row: Row, told: Told) -> bool:
    size, mtime = told.version
    if row.time and mtime is not None and offset_between(row.time.seconds, mtime) is None:
        return told.response.is_redirected
    return None in (size, row.size) or is_as_listed(size, row.size)


def _spread(items: list[Item], count: int) -> list[Item]:
    """Return so many, from all over the year, since its seasons tell zones apart."""

    def season(item: Item) -> float:
        return item.row.time.seconds % (365.25 * durations.DAY) if item.row.time else 0

    by_hour = {season(item) // durations.HOUR: item for item in items}
    ordered = sorted(by_hour.values(), key=season)
    return ordered[:: -(-len(ordered) // count)]
