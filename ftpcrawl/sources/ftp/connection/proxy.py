"""Connect through a SOCKS5 proxy, or by HTTP's CONNECT. The proxy looks up the server's name."""

import asyncio
import base64
import socket
from urllib.parse import urlsplit

import h11
from python_socks import ProxyError, ProxyType
from python_socks.async_.asyncio import Proxy as SocksProxy
from twisted.internet.defer import Deferred

from ftpcrawl.config.logins import read_netrc
from ftpcrawl.model.names import printable
from ftpcrawl.model.urls import bracketed
from ftpcrawl.sources.ftp.connection.errors import FtpError

_MOST_REPLY_BYTES = 16_384


class Proxy:
    def __init__(self, url: str, timeout: float) -> None:
        parts = urlsplit(url)
        self._url, self._timeout, self._is_socks = url, timeout, parts.scheme == "socks5"
        self._host, self._port = parts.hostname or "", parts.port or 0
        # With the port, so that it is never given the login of an FTP server on its host.
        self._user, _, self._password = read_netrc().get(parts.netloc, ("", "", ""))

    def connect(self, host: str, port: int, failure: type[FtpError]) -> Deferred[socket.socket]:
        """It fires with a socket of which nothing has been read, or fails with `failure`."""
        return Deferred.fromFuture(asyncio.ensure_future(self._connect(host, port, failure)))

    async def _connect(self, host: str, port: int, failure: type[FtpError]) -> socket.socket:
        try:
            async with asyncio.timeout(self._timeout):
                if not self._is_socks:
                    return await self._tunnel(f"{bracketed(host)}:{port}")
                login = self._user or None, self._password or None
                socks = SocksProxy(ProxyType.SOCKS5, self._host, self._port, *login, rdns=True)
                return await socks.connect(host, port)
        except (OSError, ProxyError, h11.ProtocolError) as error:
            cause = printable(
                getattr(error, "strerror", None) or str(error)[:200] or "it timed out"
            )
            raise failure(f"the proxy {self._url} gave no connection ({cause})") from None

    async def _tunnel(self, target: str) -> socket.socket:
        """Not by python-socks, which drops a greeting that arrives with the proxy's reply."""
        loop, http = asyncio.get_running_loop(), h11.Connection(h11.CLIENT, _MOST_REPLY_BYTES)
        headers = [("Host", target)]
        if self._user:
            login = base64.b64encode(f"{self._user}:{self._password}".encode()).decode()
            headers.append(("Proxy-Authorization", f"Basic {login}"))
        request = h11.Request(method="CONNECT", target=target, headers=headers)
        transport, _ = await loop.create_connection(asyncio.Protocol, self._host, self._port)
        connection: socket.socket = transport.get_extra_info("socket").dup()
        transport.close()
        try:
            await loop.sock_sendall(connection, http.send(request))
            while not isinstance(reply := http.next_event(), h11.Response):
                http.receive_data(await loop.sock_recv(connection, 1))
            if reply.status_code >= 300:
                raise ProxyError(f"{reply.status_code} {reply.reason.decode('latin-1')}")
        except BaseException:
            connection.close()
            raise
        return connection
