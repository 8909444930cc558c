"""Read any ranges of one version of a file."""

from functools import partial
from typing import Self

from ftpcrawl.model.entries import Version
from ftpcrawl.model.source_errors import CannotResumeError, RefusedError
from ftpcrawl.reactor import from_twisted
from ftpcrawl.sources.ftp import file_facts, retrieval
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.retrieval import Retrieval
from ftpcrawl.sources.ftp.source import SiteClient


class RemoteFile:
    """Its methods raise FileError or SiteLostError."""

    def __init__(self, client: SiteClient, path: bytes, version: Version) -> None:
        if version.size is None:
            raise RefusedError("the server does not tell its size")
        self._client, self._path, self.version = client, path, version
        self.received = 0  # bytes

    @classmethod
    async def open(cls, client: SiteClient, path: bytes, listed_size: int | None) -> Self:
        step = partial(file_facts.version_of, path=path, listed_size=listed_size)
        return cls(client, path, await from_twisted(client.require(step)))

    async def read(self, start: int, stop: int) -> bytes:
        try:
            return await self.read_alone(start, stop)
        except CannotResumeError:
            return (await self.read_alone(0, stop))[start:]

    async def read_alone(self, start: int, stop: int) -> bytes:
        """As `read`, but raise CannotResumeError rather than read what comes before."""
        client, path, version = self._client, self._path, self.version
        is_cut = stop < (version.size or 0)

        async def fetch(session: Session) -> bytes:
            pieces: list[bytes] = []
            end = stop if is_cut else None
            await Retrieval(path, version, lambda data, _: pieces.append(data), start, end).run(
                session
            )
            return b"".join(pieces)

        data = await from_twisted(client.require(fetch))
        self.received += len(data)
        if is_cut:
            await from_twisted(
                client.require(partial(retrieval.confirm, path=path, version=version))
            )
        return data
