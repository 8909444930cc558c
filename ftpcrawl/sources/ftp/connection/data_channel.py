"""A session's data connections: which mode to ask for, and which host to reach or let in."""

import asyncio
import ipaddress
import time
from typing import TYPE_CHECKING, Any

from ftpcrawl.config.options import AUTO, Options
from ftpcrawl.sources.ftp.connection.abilities import ACTIVE, EPSV, PASV, Abilities
from ftpcrawl.sources.ftp.connection.data import DataConnection
from ftpcrawl.sources.ftp.connection.errors import (
    DataConnectionError,
    FtpError,
    NoPortError,
    OutOfStepError,
)
from ftpcrawl.sources.ftp.connection.replies import Offer, Reply, passive_offer
from ftpcrawl.sources.ftp.connection.tls import Tls
from ftpcrawl.sources.ftp.formats.raw import RawListing

if TYPE_CHECKING:
    from ftpcrawl.sources.ftp.connection.control import Control
    from ftpcrawl.sources.ftp.connection.proxy import Proxy

_FRESH_SECONDS = 2  # servers close a data connection that is not used


class DataChannel:
    def __init__(
        self,
        control: "Control",
        peer: str,
        tls: Tls | None,
        proxy: "Proxy | None",
        abilities: Abilities,
        options: Options,
    ) -> None:
        self._control, self._peer, self._proxy = control, peer, proxy
        self._abilities, self._options = abilities, options
        self.secure = tls.secure_data if tls else None
        self._loop = asyncio.get_running_loop()
        self._other_hosts = [ipaddress.ip_network(n) for n in options.data_hosts.split(",") if n]
        self._mode = abilities.data_mode
        self._opened = 0.0
        self.is_early = False  # the current one was asked for before the last one's final reply

    @property
    def passive_commands(self) -> list[bytes]:
        """The command that asks for the next data connection, unless the mode is active."""
        return [] if self._mode == ACTIVE else [self._mode]

    @property
    def is_plain(self) -> bool:
        """True if data comes by a passive TCP connection, with no TLS and no proxy."""
        return not (self.secure or self._proxy or self._mode == ACTIVE)

    async def prepare(self) -> None:
        """Begin a data connection, unless one is waiting. It completes while we go on."""
        control = self._control
        is_fresh = time.monotonic() - self._opened < _FRESH_SECONDS
        if control.data and is_fresh and not control.data.is_finished:
            return
        self.drop()
        self.is_early, refusals = False, []
        for mode in self._modes(self._abilities.data_mode):
            self._mode = mode
            reply = await (self._listen() if mode == ACTIVE else self._ask_passive())
            if control.data:
                self._abilities.data_mode = self._mode
                return
            refusals.append(reply)
        raise NoPortError(f"the server offers no data connection ({refusals[0]})")

    async def connect_ahead(self, reply: Reply) -> None:
        """Take up a passive command that was sent ahead. Twisted does nothing else until then."""
        if not (offer := passive_offer(reply)):
            raise OutOfStepError(f"a queued {self._mode.decode()} got another reply ({reply})")
        await self._connect(offer)

    async def follow_up(self) -> list[Reply]:
        """Return the replies to what went out as the last data ended, and connect ahead."""
        early, self._control.sent_after_data = self._control.sent_after_data, None
        self.is_early = bool(early)
        if not early:
            return []
        replies = await self._control.replies(early)
        if early.lines[-1] == self._mode:
            await self.connect_ahead(replies.pop())
        return replies

    def note_success(self) -> None:
        self._abilities.has_passive_data |= self._mode != ACTIVE

    def note_failure(self, error: Exception) -> None:
        if self.is_early or self._control.sent_after_data:
            self._abilities.asks_early, self._abilities.has_failed_early = False, True
        if self._mode == self._modes(EPSV)[-1] and not self._control.was_spent_on_trial:
            self._abilities.habits.pardon_passive_modes()  # the last resort has failed too
        if isinstance(error, DataConnectionError):
            self._abilities.data_mode = [*self._modes(self._mode), self._mode][1]

    def drop(self) -> None:
        data, self._control.data = self._control.data, None
        if data:
            data.finish()

    def _modes(self, first: bytes) -> list[bytes]:
        """Return the modes that may be tried, beginning with this one."""
        modes = [EPSV, PASV]
        if first == ACTIVE or not (self._proxy or self._abilities.has_passive_data):
            modes.append(ACTIVE)
        at = modes.index(first)
        return modes[at:] + modes[:at] if self._options.data_mode == AUTO else [first]

    async def _ask_passive(self) -> Reply:
        (reply,) = await self._control.ask(self._mode)
        if offer := passive_offer(reply):
            await self._connect(offer)
        return reply

    async def _connect(self, offer: Offer) -> None:
        host, data = self._peer, self._new()
        if offer.host and offer.host != host:
            if self._may_hold_data(offer.host):
                host = offer.host
            else:
                self._abilities.named_host = offer.host
        if self._proxy:
            data.use(await self._proxy.connect(host, offer.port, DataConnectionError))
        else:
            data.connect(host, offer.port)
        self._control.data, self._opened = data, time.monotonic()

    async def _listen(self) -> Reply:
        if self._proxy:
            raise FtpError("active mode cannot go through a proxy")
        control, data = self._control, self._new()
        own = control.transport.getHost().host
        port = data.listen(own)
        control.data = data
        commands = [f"EPRT |{2 if ':' in own else 1}|{own.partition('%')[0]}|{port}|"]  # RFC 2428
        if ":" not in own:
            commands.insert(0, f"PORT {own.replace('.', ',')},{port >> 8},{port & 255}")
        for command in commands:
            (reply,) = await control.ask(command.encode())
            if reply.code < 400:
                # Only now, since pyftpdlib loses a TLS handshake that comes before this reply.
                data.accept(lambda host: host == self._peer or self._may_hold_data(host))
                return reply
        self.drop()
        return reply

    def _may_hold_data(self, host: str) -> bool:
        return any(ipaddress.ip_address(host) in network for network in self._other_hosts)

    def _new(self) -> DataConnection[Any]:
        control, sink = self._control, RawListing(self._options.max_directory_entries)
        return DataConnection(self._loop, sink, self.secure, control.fail, control.data_ended)
