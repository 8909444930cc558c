"""Connect through a SOCKS5 proxy, or by HTTP's CONNECT. The proxy looks up the server's name."""

import asyncio
import base64
import socket
from urllib.parse import unquote, urlsplit

import h11
from python_socks import ProxyError, ProxyType
from python_socks.async_.asyncio import Proxy as SocksProxy

from ftpcrawl.config.logins import read_netrc
from ftpcrawl.model.names import printable
from ftpcrawl.model.source_errors import TryAgainError
from ftpcrawl.model.urls import bracketed

_MOST_REPLY_BYTES = 16_384


class Proxy:
    def __init__(self, url: str, timeout: float) -> None:
        parts = urlsplit(url)
        server = parts.netloc.rpartition("@")[2]
        self.url, self._timeout = f"{parts.scheme}://{server}", timeout
        self.is_socks = parts.scheme.startswith("socks5")
        self.host, self.port = parts.hostname or "", parts.port or (1080 if self.is_socks else 80)
        if parts.username:
            self._user, self._password = unquote(parts.username), unquote(parts.password or "")
        else:  # with the port, so that it is never given the login of a site on its host
            self._user, _, self._password = read_netrc().get(server, ("", "", ""))

    @property
    def headers(self) -> list[tuple[str, str]]:
        """Those that log in to an HTTP proxy."""
        login = base64.b64encode(f"{self._user}:{self._password}".encode()).decode()
        return [("Proxy-Authorization", f"Basic {login}")] if self._user else []

    async def connect(self, host: str, port: int) -> socket.socket:
        """Return a socket of which nothing has been read, or raise TryAgainError."""
        try:
            async with asyncio.timeout(self._timeout):
                if not self.is_socks:
                    return await self._tunnel(f"{bracketed(host)}:{port}")
                login = self._user or None, self._password or None
                socks = SocksProxy(ProxyType.SOCKS5, self.host, self.port, *login, rdns=True)
                return await socks.connect(host, port, self._timeout)  # or it waits 60 s at most
        except (OSError, ProxyError, h11.ProtocolError) as error:
            cause = printable(
                getattr(error, "strerror", None) or str(error)[:200] or "it timed out"
            )
            raise TryAgainError(f"the proxy {self.url} gave no connection ({cause})") from None

    async def _tunnel(self, target: str) -> socket.socket:
        """Not by python-socks, which drops a greeting that arrives with the proxy's reply."""
        loop, http = asyncio.get_running_loop(), h11.Connection(h11.CLIENT, _MOST_REPLY_BYTES)
        headers = [("Host", target), *self.headers]
        request = h11.Request(method="CONNECT", target=target, headers=headers)
        transport, _ = await loop.create_connection(asyncio.Protocol, self.host, self.port)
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
