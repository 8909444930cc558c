"""One logged-in connection, and the single steps that listing a directory is made of."""

import asyncio
import re
from typing import TYPE_CHECKING, NamedTuple

from ftpcrawl.config.options import AUTO, Options
from ftpcrawl.ftp.abilities import Abilities, is_stat
from ftpcrawl.ftp.data import DataConnection, Sink
from ftpcrawl.ftp.errors import DataConnectionError, FtpError, OutOfStepError
from ftpcrawl.ftp.replies import STATUS_CODES, Reply, passive_port
from ftpcrawl.ftp.tls import Tls
from ftpcrawl.listing.raw import RawListing
from ftpcrawl.listing.similarity import Similarity

if TYPE_CHECKING:
    from ftpcrawl.ftp.control import Control

_OTHER_MODE = {b"EPSV": b"PASV", b"PASV": b"EPSV"}
_NO_DATA_CONNECTION = 425
_DATA_NEEDS_TLS = (521, 522, 534)
# All that a server says of an empty directory. What else is "not found" may be a disk or a share.
_SAYS_EMPTY = re.compile(
    rb"""(?ix) \d{3}[ -] (?: (?:\S*|.*["']): \s* )?  # it may name the argument first
    (?: no\ (?:files?|entries|match(?:es|ing\ files)?) (?:\ found)?
      | no\ such\ file (?:\ or\ directory)? | (?:files?\ )? not\ found
      | (?:the\ )? (?:directory|folder)\ (?:is\ )? empty | empty (?:\ directory|\ folder)?
    ) \.? \s*"""
)


class Answer(NamedTuple):
    """What a listing command gave."""

    command: bytes
    reply: Reply
    raw: RawListing | None  # None if the command was refused
    is_proved: bool = True  # PWD has confirmed the directory


class Session:
    def __init__(
        self, control: "Control", tls: Tls | None, abilities: Abilities, options: Options
    ) -> None:
        self.control = control
        self._secure = tls.secure_data if tls else None
        self._abilities = abilities
        self._options = options
        self._loop = asyncio.get_running_loop()
        self._peer: str = control.transport.getPeer().host
        self.data_mode = abilities.data_mode
        self.contents: Similarity | None = None  # of the directory that it is in, if known
        self.has_served = False
        self.was_spent_on_probe = False

    @property
    def is_alive(self) -> bool:
        return self.control.error is None

    def argument(self, path: bytes) -> bytes:
        return _escaped(path, self._abilities.doubles_0xff)

    def cwd_command(self, path: bytes) -> bytes:
        return _cwd_command(path, self._abilities.doubles_0xff)

    async def enter(self, path: bytes) -> Reply:
        self.contents = None
        doubled = self._abilities.doubles_0xff
        (reply,) = await self.control.ask(_cwd_command(path, doubled))
        if reply.code >= 500 and 0xFF in path:
            (reply,) = await self.control.ask(_cwd_command(path, not doubled))
            if reply.code < 400:
                self._abilities.doubles_0xff = not doubled
        if 400 <= reply.code < 500:
            raise FtpError(str(reply))
        return reply

    async def list_here(self, command: bytes) -> Answer:
        return await (self._stat(command) if is_stat(command) else self._transfer(command))

    async def _stat(self, command: bytes) -> Answer:
        # PWD marks the end: a name with a line break in it can forge the last line of a reply.
        reply, mark = await self.control.ask(command, b"PWD")
        if mark.after_noise:
            raise OutOfStepError(f"STAT was followed by an unexpected reply ({mark})")
        return stat_answer(command, reply)

    async def prepare_data(self, sink: Sink | None = None) -> None:
        """Begin a data connection, unless one is waiting. It completes while we go on."""
        if self.control.data:
            return
        self.data_mode = self._abilities.data_mode
        (reply,) = await self.control.ask(self.data_mode)
        if not passive_port(reply) and self._options.data_mode == AUTO:
            self.data_mode = _OTHER_MODE[self.data_mode]
            (reply,) = await self.control.ask(self.data_mode)
            if passive_port(reply):
                self._abilities.data_mode = self.data_mode
        self.connect_data(reply, sink)

    def connect_data(self, reply: Reply, sink: Sink | None = None) -> None:
        port = passive_port(reply)
        if not port:
            raise FtpError(f"the server offers no data connection ({reply})")
        sink = sink or RawListing(self._options.max_directory_entries)
        control = self.control
        control.data = DataConnection(
            self._loop, self._peer, port, sink, self._secure, control.fail
        )

    def drop_data(self) -> None:
        data, self.control.data = self.control.data, None
        if data:
            data.finish()

    async def _transfer(self, command: bytes) -> Answer:
        await self.prepare_data()
        self.expect_data()
        (reply,) = await self.control.ask(command)
        return await self.finish_transfer(command, reply)

    def expect_data(self) -> None:
        assert self.control.data
        self.control.data.is_awaited = True

    async def finish_transfer(self, command: bytes, reply: Reply) -> Answer:
        """A listing is whole only after its final reply and the end of its data, in any order."""
        data = self.control.data
        assert data
        if reply.code >= 400:
            self.drop_data()
            return self._refused(command, reply, data.sink)
        if not data.is_finished:
            await data.wait()
        self.control.data = None
        if data.error:
            raise data.error
        return Answer(command, reply, data.sink)

    def _refused(self, command: bytes, reply: Reply, received: RawListing) -> Answer:
        if reply.code == _NO_DATA_CONNECTION:
            raise DataConnectionError(str(reply))
        abilities = self._abilities
        if reply.code in _DATA_NEEDS_TLS and not self._secure and abilities.offers_tls:
            abilities.uses_tls = True
            raise FtpError(str(reply))
        if received.size:
            raise FtpError(f"the listing broke off ({reply})")
        if reply.code in (450, 550) and _SAYS_EMPTY.fullmatch(reply.text):
            return Answer(command, reply, received)
        if reply.code < 500 and not re.search(rb"(?i)denied|permission", reply.text):
            raise FtpError(str(reply))
        return Answer(command, reply, None)

    def abandon(self, error: Exception) -> None:
        """After a failure, late replies could be taken for the next command's."""
        if isinstance(error, DataConnectionError) and self._options.data_mode == AUTO:
            self._abilities.data_mode = _OTHER_MODE[self.data_mode]
        self.control.fail(error)


def stat_answer(command: bytes, reply: Reply) -> Answer:
    return Answer(command, reply, reply.listing if reply.code in STATUS_CODES else None)


def _escaped(path: bytes, doubled: bool) -> bytes:
    # 0xFF is Telnet's escape to some servers, and a letter (я in CP1251) to the rest.
    return path.replace(b"\xff", b"\xff\xff") if doubled else path


def _cwd_command(path: bytes, doubled: bool) -> bytes:
    # The slash shields a last character that a server would strip, or take for an escape.
    return b"CWD " + _escaped(path, doubled) + (b"/" if path[-1] in b" \t\xff" else b"")
