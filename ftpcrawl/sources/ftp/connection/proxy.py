"""A proxy's connections, as Twisted's client waits for them."""

import asyncio
import socket

from twisted.internet.defer import Deferred

from ftpcrawl.model.source_errors import TryAgainError
from ftpcrawl.sources import proxy
from ftpcrawl.sources.ftp.connection.errors import FtpError


class Proxy:
    def __init__(self, url: str, timeout: float) -> None:
        self._proxy = proxy.Proxy(url, timeout)

    def connect(self, host: str, port: int, failure: type[FtpError]) -> Deferred[socket.socket]:
        """It fires with a socket of which nothing has been read, or fails with `failure`."""
        return Deferred.fromFuture(asyncio.ensure_future(self._connect(host, port, failure)))

    async def _connect(self, host: str, port: int, failure: type[FtpError]) -> socket.socket:
        try:
            return await self._proxy.connect(host, port)
        except TryAgainError as error:
            raise failure(str(error)) from None
