"""An SFTP server as a source. One connection carries all its listings and transfers at once."""

import posixpath
import re
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from ftpcrawl.concurrency import share_out
from ftpcrawl.config.logins import Login
from ftpcrawl.model.entries import DIR, FILE, LINK, Entry, Version
from ftpcrawl.model.listings import Directory
from ftpcrawl.model.names import printable
from ftpcrawl.model.sites.state import Contact, Event
from ftpcrawl.model.sites.traits import Findings, Traits
from ftpcrawl.model.source_errors import RefusedError, SiteLostError, StoppedError, TryAgainError
from ftpcrawl.model.urls import HOME, SFTP
from ftpcrawl.sources.sftp import entries
from ftpcrawl.sources.sftp.client import Client
from ftpcrawl.sources.sftp.entries import on_server
from ftpcrawl.sources.sftp.listing import FolderLister
from ftpcrawl.sources.sftp.retrieval import Retrieval
from ftpcrawl.sources.sftp.session import MissingError, Session
from ftpcrawl.sources.source import Listed, Question, Resolved, Stat, Take

_T = TypeVar("_T")
_TRANSFERS, _QUESTIONS = 32, 256  # at once


class SftpSource:
    def __init__(self, login: Login, known: Traits, *, for_files: bool) -> None:
        self._options = login.options
        has_stalled = known.method == SFTP and known.pipelining is False
        self._client = Client(login, has_stalled_before=has_stalled)
        self._lister = FolderLister(self._client, login.options)
        self._transfers: set[Retrieval] = set()

    @property
    def slots(self) -> int:
        return self._lister.slots

    @property
    def connections(self) -> int:
        return 1

    @property
    def error(self) -> SiteLostError | None:
        return self._client.error

    @property
    def findings(self) -> Findings:
        version = self._client.version
        contact = None if version is None else Contact(Event.LOGGED_IN)
        if self.error and not isinstance(self.error, StoppedError):
            contact = self.error.contact
        is_serial = self._client.is_serial
        files = 1 if is_serial else self._options.connections or _TRANSFERS
        found = Findings(contact, tells_sizes=True, files_per_connection=files)
        if version is None:
            return found
        traits = Traits(SFTP, pipelining=not is_serial, tls=True)
        greeting = printable(re.sub(r"\d+", "#", version[:200]))
        found = found._replace(handshake=self._client.handshake)
        return found._replace(has_logged_in=True, greeting=greeting, traits=traits)

    def batch_size(self, queued: int, at_least: int) -> int:
        """A batch waits for its slowest folder, so the folders are spread over all the slots."""
        return min(max(-(-queued // self.slots), at_least), self._lister.at_once // self.slots)

    def explanation(self) -> Sequence[str]:
        if self._client.version is None:
            return []
        pace = "one request" if self._client.is_serial else f"up to {self._lister.at_once} folders"
        return [f"It was listed by SFTP on one connection, {pace} at a time."]

    async def check(self) -> None:
        await self._client.session()

    async def has_credential(self) -> bool:
        """No login is sent to a server whose key is not trusted."""
        await self.check()
        return True

    async def list(self, directories: Sequence[Directory], max_entries: int) -> Listed:
        return await self._lister.list(directories, max_entries)

    async def resolve(self, folders: Sequence[bytes]) -> Sequence[Resolved]:
        return await _each(folders, lambda path: self._client.ask(partial(_resolve, path)))

    async def entry(self, path: bytes) -> Entry | None:
        return await self._client.ask(partial(_entry, path))

    async def stat(self, asked: Sequence[Question]) -> Sequence[Stat]:
        async def stat(path: bytes) -> Stat:
            try:
                return await self._client.ask(partial(_stat, path))
            except TryAgainError as error:
                return Stat(failure=str(error))

        return await _each([question.path for question in asked], stat)

    async def digest(self, path: bytes, size: int) -> None:
        """OpenSSH computes none, and no command is ever run."""

    def fetch(
        self, path: bytes, version: Version, take: Take, start: int = 0, stop: int | None = None
    ) -> Retrieval:
        return Retrieval(self._client, self._transfers, path, version, take, start, stop)

    def hang_up(self) -> None:
        self._client.hang_up()

    def close(self, cause: SiteLostError | None = None) -> None:
        self._client.close(cause or StoppedError("the crawl was stopped"))
        for transfer in self._transfers:  # so that each meets the error
            transfer.resume()


async def _each(paths: Sequence[bytes], ask: Callable[[bytes], Awaitable[_T]]) -> list[_T]:
    answers: dict[bytes, _T] = {}

    async def note(path: bytes) -> None:
        answers[path] = await ask(path)

    await share_out(min(len(paths), _QUESTIONS), paths, note)
    return [answers[path] for path in paths]


async def _resolve(folder: bytes, session: Session) -> Resolved:
    path = on_server(session, folder)
    locating = session.real_path(path)
    try:
        if entries.type_of(await session.stat(path)) != DIR:
            return Resolved(False, refusal="it is not a folder")
        await session.stat(posixpath.join(path, b"."))  # which takes the right to enter it
    except RefusedError as error:
        return Resolved(False, refusal=str(error))
    return Resolved(True, await locating)


async def _entry(path: bytes, session: Session) -> Entry | None:
    try:
        attributes = await (session.stat if path == HOME else session.lstat)(
            on_server(session, path)
        )
    except RefusedError:
        return None
    entry = entries.entry_of(posixpath.basename(path), attributes)
    return (
        await entries.with_target(session, entry, path) if entry and entry.type == LINK else entry
    )


async def _stat(path: bytes, session: Session) -> Stat:
    """What cannot be sent has no version, and its transfer says why."""
    try:
        attributes = await session.stat(on_server(session, path))
    except RefusedError as error:
        return Stat(is_missing=isinstance(error, MissingError))
    kind = entries.type_of(attributes)
    return Stat(entries.version_of(attributes)) if kind == FILE else Stat(is_folder=kind == DIR)
