"""A web server that shows its folders as directory indexes, as a source."""

import re
from collections.abc import Sequence

from cachetools import LRUCache

from ftpcrawl.config.logins import Login
from ftpcrawl.model.checksums import Digest
from ftpcrawl.model.entries import Entry, Version
from ftpcrawl.model.listings import Directory
from ftpcrawl.model.sites.state import Contact, Event
from ftpcrawl.model.sites.traits import Findings, Traits
from ftpcrawl.model.source_errors import RefusedError, SiteLostError, StoppedError
from ftpcrawl.model.urls import HTTPS, has_own_password
from ftpcrawl.sources.http.client.client import Client
from ftpcrawl.sources.http.client.credentials import LoginError
from ftpcrawl.sources.http.download import Download, Validators
from ftpcrawl.sources.http.entries import Entries
from ftpcrawl.sources.http.listing import Lister
from ftpcrawl.sources.http.questions import Questions
from ftpcrawl.sources.http.site import Site
from ftpcrawl.sources.source import Listed, Memory, Question, Resolved, Stat, Take, back_off, wait

_SLOTS = 12
_LEAST_BATCH, _LARGEST_BATCH = 8, 96  # directories
_FILES_PER_CONNECTION = 24
_MOST_LINKS = 30  # Linux follows 40 in one path, and some may be on the way to it
_MOST_VALIDATORS = 1_024


class HttpSource:
    def __init__(self, login: Login, known: Traits, *, for_files: bool) -> None:
        self._address, self._options, self._for_files = login.address, login.options, for_files
        self._client = Client(login)
        self._site = Site(self._client)
        self._entries = Entries(self._site, for_files=for_files)
        self._lister = Lister(self._site, self._entries)
        self._questions = Questions(self._site, self._entries)
        self._validators: Validators = LRUCache(_MOST_VALIDATORS)

    @property
    def slots(self) -> int:
        return _SLOTS

    @property
    def connections(self) -> int:
        return self._client.connections

    @property
    def error(self) -> SiteLostError | None:
        return self._client.error

    @property
    def findings(self) -> Findings:
        error, server = self.error, self._client.server
        has_answered = server is not None and not self._client.has_refused_login
        contact = Contact(Event.LOGGED_IN) if has_answered else None
        if error and not isinstance(error, StoppedError):
            contact = error.contact
        return Findings(
            contact,
            has_answered,
            greeting=re.sub(r"\d+", "#", (server or b"")[:200].decode("latin-1")) or None,
            offers_tls=has_answered and self._address.scheme == HTTPS,
            tells_sizes=True,
            hides_links=True,
            traits=self._traits() if has_answered else Traits(),
            most_links=_MOST_LINKS,
            files_per_connection=_FILES_PER_CONNECTION if self._may_queue else 1,
            handshake=self._client.handshake,
            has_borrowed_login=self._client.has_borrowed_login,
        )

    def remember(self, memory: Memory) -> None:
        self._entries.memory, self._entries.zones.earlier = memory, memory.traits.time_zone
        self._lister.shows_dot_files |= bool(memory.traits.shows_dot_files)

    def batch_size(self, queued: int, at_least: int) -> int:
        lister = self._lister
        size = min(max(-(-queued // _SLOTS), _LEAST_BATCH, at_least), _LARGEST_BATCH)
        if not self._may_queue:
            size = _LEAST_BATCH
        if lister.rows_per_page:  # with room to spare, since a page beyond it is read again
            size = min(size, int(lister.rows_that_fit / lister.rows_per_page / 2))
        return max(size, 1)

    def explanation(self) -> Sequence[str]:
        if not (self.findings.has_logged_in and (pool := self._client.main_pool)):
            return []
        sentences = ["It was listed from its directory indexes.", pool.queueing.reason]
        if asked := self._entries.asked:
            sentences.append(f"Files asked about for their size or their time zone: {asked:,}.")
        if pool.pace.was_slowed:
            sentences.append("Requests were spaced out, as the server asked.")
        return sentences

    async def check(self) -> None:
        """Any answer will do but a refused password. Only the site's starts need be open."""
        if self.error:
            raise self.error
        if self._client.server is None:
            url = self._site.url_of(self._address.base.on_server)
            try:
                await self._client.retrying(lambda: self._client.head(url))
            except LoginError as error:
                if error.event == Event.PASSWORD_REFUSED and not self._for_files:
                    self._client.check_login([error])
            except RefusedError:
                pass

    async def has_credential(self) -> bool:
        """A valid certificate is none. It proves a name, and a move may have the wrong one."""
        await self.check()
        is_known = self._options.pin or has_own_password(self._address)
        return self._address.scheme == HTTPS and bool(is_known)

    async def list(self, directories: Sequence[Directory], max_entries: int) -> Listed:
        if failures := int(directories[0].failures):
            await wait(self, back_off(failures))
        return await self._lister.list(directories, max_entries)

    async def resolve(self, folders: Sequence[bytes]) -> Sequence[Resolved]:
        return await self._questions.resolve(folders)

    async def entry(self, path: bytes) -> Entry | None:
        return await self._questions.entry(path)

    async def stat(self, asked: Sequence[Question]) -> Sequence[Stat]:
        return await self._questions.stat(asked)

    async def digest(self, path: bytes, size: int) -> Digest | None:
        return None

    def fetch(
        self, path: bytes, version: Version, take: Take, start: int = 0, stop: int | None = None
    ) -> Download:
        return Download(self._site, self._validators, path, version, take, start, stop)

    def hang_up(self) -> None:
        self._client.hang_up()

    def close(self, cause: SiteLostError | None = None) -> None:
        self._client.close(cause or StoppedError("the crawl was stopped"))

    @property
    def _is_queueing(self) -> bool | None:
        pool = self._client.main_pool
        return pool.queueing.is_safe if pool else None

    @property
    def _may_queue(self) -> bool:
        """True until it is disproved, since the first requests that have to wait will prove it."""
        return self._is_queueing is not False

    def _traits(self) -> Traits:
        zones = self._entries.zones
        return Traits(
            method="index",
            pipelining=self._may_queue if self._for_files else self._is_queueing,
            tls=self._address.scheme == HTTPS,
            utc_offset_minutes=None if zones.last_offset is None else zones.last_offset // 60,
            time_zone=zones.name,
            shows_dot_files=self._lister.shows_dot_files or None,
        )
