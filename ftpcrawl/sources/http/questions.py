"""Tell of paths that no listing has just shown."""

import contextlib
import posixpath
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial

from ftpcrawl.concurrency import share_out
from ftpcrawl.model.entries import Entry
from ftpcrawl.model.source_errors import LimitError, RefusedError, TryAgainError
from ftpcrawl.sources.http.client.credentials import LoginError
from ftpcrawl.sources.http.entries import QUESTIONS_AT_ONCE, Entries, Item, is_anothers_time
from ftpcrawl.sources.http.pages.evidence import NoIndexError
from ftpcrawl.sources.http.site import MissingError, Site, Told
from ftpcrawl.sources.source import Question, Resolved, Stat

_PAGES_AT_ONCE = 16


class Questions:
    def __init__(self, site: Site, entries: Entries) -> None:
        self._site, self._client, self._entries = site, site.client, entries

    async def resolve(self, folders: Sequence[bytes]) -> Sequence[Resolved]:
        found = [Resolved()] * len(folders)
        refused: list[LoginError] = []

        async def resolve_one(at: int) -> None:
            try:
                page = await self._client.retrying(partial(self._site.page, folders[at]))
            except (RefusedError, NoIndexError, LimitError) as error:
                found[at] = Resolved(False, refusal=str(error))
                refused.extend([error] if isinstance(error, LoginError) else [])
            else:  # a link is not seen, but two paths that redirect to one place are one folder
                final = page.response.url
                found[at] = Resolved(True, identity=f"{final.origin}".encode() + final.path)

        await share_out(_PAGES_AT_ONCE, range(len(folders)), resolve_one)
        self._check_login(refused)
        return found

    async def entry(self, path: bytes) -> Entry | None:
        folder, name = posixpath.split(path)
        items = await self._items(folder, {name})
        await self._entries.settle(items)
        return items[0].entry if items else None

    async def stat(self, asked: Sequence[Question]) -> Sequence[Stat]:
        stats = [Stat()] * len(asked)
        refused: list[LoginError] = []
        redirected: dict[bytes, dict[int, Told]] = defaultdict(dict)  # by folder

        async def stat_one(at: int) -> None:
            path, listed_size = asked[at].path, asked[at].listed_size
            try:
                told = await self._client.retrying(partial(self._site.tell, path, listed_size))
            except RefusedError as error:
                stats[at] = Stat(refusal=str(error), is_missing=isinstance(error, MissingError))
                refused.extend([error] if isinstance(error, LoginError) else [])
            except (TryAgainError, LimitError) as error:
                stats[at] = Stat(failure=str(error))
            else:
                stats[at] = Stat(told.version, told.is_folder)
                if told.response.is_redirected and not told.is_folder:
                    redirected[posixpath.dirname(path)][at] = told

        async def take_listed_times(folder: bytes) -> None:
            """Each mirror may have a time of its own, so the index's is the one that lasts."""
            names = {at: posixpath.basename(asked[at].path) for at in redirected[folder]}
            with contextlib.suppress(TryAgainError):
                items = await self._items(folder, set(names.values()))
                times = {item.row.name: item.row.time for item in items}
                for at, told in redirected[folder].items():
                    if (time := times.get(names[at])) and is_anothers_time(told, time):
                        stats[at] = Stat(told.version._replace(mtime=time.seconds))

        await share_out(min(len(asked), 2 * QUESTIONS_AT_ONCE), range(len(asked)), stat_one)
        self._check_login(refused)
        await share_out(min(len(redirected), _PAGES_AT_ONCE), redirected, take_listed_times)
        return stats

    def _check_login(self, refused: list[LoginError]) -> None:
        self._client.check_login(refused)
        if self._client.error:
            raise self._client.error

    async def _items(self, folder: bytes, names: Collection[bytes]) -> list[Item]:
        """Return the rows that a folder's index has for these names."""
        try:
            page = await self._client.retrying(partial(self._site.page, folder))
        except (RefusedError, NoIndexError, LimitError):
            return []
        rows = (row for chunk in page.chunks() for row in chunk if row.name in names)
        return [Item(folder, page, row) for row in rows]
