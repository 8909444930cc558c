"""Open connections to one origin: its addresses, any proxy, and TLS."""

import asyncio
import contextlib
import functools
import hashlib
import os
import socket
import ssl
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from ftpcrawl.config.options import NO_PROXY, Options
from ftpcrawl.model.sites.traits import Handshake
from ftpcrawl.model.source_errors import SiteLostError, TryAgainError
from ftpcrawl.model.urls import HTTPS
from ftpcrawl.sources.http.client.reach import Reach, outermost, within
from ftpcrawl.sources.http.locations import Origin

if TYPE_CHECKING:
    from ftpcrawl.sources.proxy import Proxy

_P = TypeVar("_P", bound=asyncio.Protocol)
_MOST_ADDRESSES = 6  # of one host, to try
_TOO_OLD = ("UNSUPPORTED_PROTOCOL", "TLSV1_ALERT_PROTOCOL_VERSION", "DH_KEY_TOO_SMALL")


class Dialer:
    """It connects only to addresses that it has looked up itself, and has judged.

    The first look-up fixes the host's reach, so a later one cannot lead further inward.
    """

    def __init__(self, origin: Origin, options: Options, pin: str) -> None:
        self._origin, self._options, self._pin = origin, options, pin
        self._timeout = max(options.timeout / 3, 1)
        self._proxy = _proxy_for(origin, options.proxy, self._timeout)
        self._addresses: list[str] = []
        self._reach: Reach | None = None
        self._looking_up = asyncio.Lock()
        self.handshake = Handshake()  # of the last connection that was trusted
        # Many proxies allow CONNECT only to port 443, so they are given plain requests to pass on.
        is_passed_on = self._proxy and not self._proxy.is_socks and origin.scheme != HTTPS
        self.forwarder = self._proxy if is_passed_on else None

    async def reach(self) -> Reach:
        if self._reach is None:
            await self._look_up()
        assert self._reach is not None
        return self._reach

    async def open(self, protocol: Callable[[], _P]) -> _P:
        """Raise TryAgainError, or SiteLostError if the server cannot be trusted."""
        try:
            transport, opened = await self._connect(protocol, verifies=not self._pin)
        except ssl.SSLCertVerificationError as error:
            cause = f"is not trusted ({error.verify_message.rstrip('.')})"
            raise await self._distrust(cause) from None
        except ssl.SSLError as error:
            raise _handshake_error(error) from None
        except OSError as error:
            self._addresses = []
            raise TryAgainError(_failure(error)) from None
        if self._pin and (fingerprint := _fingerprint(transport)) != self._pin:
            transport.abort()
            raise _untrusted("is not the pinned one", fingerprint)
        if tls := transport.get_extra_info("ssl_object"):
            self.handshake = Handshake(b"", tls.version(), tls.getpeercert(binary_form=True))
        return opened

    async def _distrust(self, cause: str) -> SiteLostError:
        """A handshake that fails shows no certificate, so one more is made to name it."""
        with contextlib.suppress(OSError, TryAgainError):
            transport, _ = await self._connect(asyncio.Protocol, verifies=False)
            fingerprint = _fingerprint(transport)
            transport.abort()
            return _untrusted(cause, fingerprint)
        return SiteLostError(f"its certificate {cause}")

    async def _connect(
        self, protocol: Callable[[], _P], *, verifies: bool
    ) -> tuple[asyncio.Transport, _P]:
        origin, loop = self._origin, asyncio.get_running_loop()
        connect = functools.partial(loop.create_connection, protocol)
        if origin.scheme == HTTPS:
            trusted = os.environ.get("SSL_CERT_FILE", "") if verifies else None
            context = _context(trusted, self._options.allow_old_tls)
            connect = functools.partial(connect, ssl=context, server_hostname=origin.host)
        if self._proxy and not self.forwarder:
            tunnel = await self._proxy.connect(origin.host, origin.port)
            return await asyncio.wait_for(connect(sock=tunnel), self._timeout)
        if proxy := self.forwarder:
            try:
                return await asyncio.wait_for(connect(proxy.host, proxy.port), self._timeout)
            except OSError as error:
                cause = f"the proxy {proxy.url} gave no connection ({_failure(error)})"
                raise TryAgainError(cause) from None
        *others, last = addresses = await self._look_up()
        for address in others:
            try:
                patience = self._timeout / len(addresses)
                return await asyncio.wait_for(connect(address, origin.port), patience)
            except ssl.SSLError:
                raise
            except OSError:
                self._addresses = [*(each for each in addresses if each != address), address]
        return await asyncio.wait_for(connect(last, origin.port), self._timeout)

    async def _look_up(self) -> list[str]:
        async with self._looking_up:
            if self._addresses:
                return self._addresses
            loop, origin = asyncio.get_running_loop(), self._origin
            try:
                found = await loop.getaddrinfo(origin.host, origin.port, type=socket.SOCK_STREAM)
            except OSError as error:
                if not self._proxy:
                    raise TryAgainError(f"its name was not found ({error.strerror})") from None
                found = []
            addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
            if self._reach is None:
                self._reach = outermost(addresses)
            self._addresses = within(addresses, self._reach)[:_MOST_ADDRESSES]
            if not (self._addresses or self._proxy):
                raise TryAgainError(f"its name no longer leads to a {self._reach} address")
            return self._addresses


def _proxy_for(origin: Origin, option: str, timeout: float) -> "Proxy | None":
    url = option or _proxy_from_environment(origin)
    if url in ("", NO_PROXY):
        return None
    from ftpcrawl.sources.proxy import Proxy

    url = url if "://" in url else f"http://{url}"
    with contextlib.suppress(ValueError):
        if url.lower().startswith(("http://", "socks5://", "socks5h://")):
            return Proxy(url, timeout)
    raise SiteLostError("the environment's proxy must be http://host:port or socks5://host:port")


def _proxy_from_environment(origin: Origin) -> str:
    if not any(name.lower().endswith("_proxy") for name in os.environ):
        return ""  # which saves a slow import
    from urllib.request import getproxies, proxy_bypass

    if proxy_bypass(f"{origin.host}:{origin.port}"):
        return ""
    proxies = getproxies()
    return proxies.get(origin.scheme) or proxies.get("all", "")


@functools.cache
def _context(trusted: str | None, allows_old: bool) -> ssl.SSLContext:
    """`trusted` is SSL_CERT_FILE, which OpenSSL reads itself, or None to take any certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if trusted is None:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    else:
        context.load_default_certs()
    if allows_old:
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
    return context


def _fingerprint(transport: asyncio.Transport) -> str:
    tls = transport.get_extra_info("ssl_object")
    return hashlib.sha256(tls.getpeercert(binary_form=True) or b"").hexdigest() if tls else ""


def _untrusted(cause: str, fingerprint: str) -> SiteLostError:
    return SiteLostError(
        f"its certificate {cause}, so nothing was sent; if it is the right one, add "
        f"--pin {fingerprint} (under Scrapy, -a pin=...)"
    )


def _handshake_error(error: ssl.SSLError) -> SiteLostError | TryAgainError:
    reason = getattr(error, "reason", None) or "no reason given"
    words = reason.lower().replace("_", " ")
    if reason in _TOO_OLD:
        return SiteLostError(
            f"its TLS is too old to be safe ({words}); to use it all the same, add "
            "--allow-old-tls (under Scrapy, -a allow_old_tls=yes)"
        )
    if reason == "WRONG_VERSION_NUMBER":
        return SiteLostError("it does not speak TLS on that port; its URL may begin with http://")
    return TryAgainError(f"the TLS handshake failed ({words})")


def _failure(error: OSError) -> str:
    if isinstance(error, ConnectionRefusedError):
        return "the connection was refused"
    if isinstance(error, TimeoutError):
        return "the connection timed out"
    return f"the connection failed ({error.strerror or 'the server hung up'})"
