"""One logged-in connection, and the single steps that listing a directory is made of."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from ftpcrawl.model.paths import ROOT, join
from ftpcrawl.sources.ftp.connection import refusals
from ftpcrawl.sources.ftp.connection.abilities import LIST, MLSD, Abilities, is_stat
from ftpcrawl.sources.ftp.connection.data_channel import DataChannel
from ftpcrawl.sources.ftp.connection.errors import DataConnectionError, FtpError, OutOfStepError
from ftpcrawl.sources.ftp.connection.replies import OMITTED, STATUS_CODES, Reply
from ftpcrawl.sources.ftp.connection.similarity import Similarity
from ftpcrawl.sources.ftp.formats.raw import RawListing

if TYPE_CHECKING:
    from ftpcrawl.sources.ftp.connection.control import Control

_NO_DATA_CONNECTION = 425
_DATA_NEEDS_TLS = (521, 522, 534)
_NO_CWD_NEEDED = Reply(250, b"250")
NO_SUCH_NAME = b"ftpcrawl-no-such-name"
_TELNET_INTERRUPT = b"\xff\xf4"  # RFC 959, section 4.1.3, has clients send it
_GLOB = re.compile(rb"[*?\[{]")
_NOT_LITERAL = Reply(
    502, b"the server refuses CWD, and would misread this path in a listing command"
)


class ListAnswer(NamedTuple):
    """What a listing command gave."""

    command: bytes
    reply: Reply
    raw: RawListing | None  # None if the command was refused
    is_proved: bool = True  # PWD has confirmed the directory


class Session:
    def __init__(self, control: "Control", channel: DataChannel, abilities: Abilities) -> None:
        self.control = control
        self.channel = channel
        self.abilities = abilities
        self._place = ROOT  # what `enter` was last given
        self.contents: Similarity | None = None  # of the directory that it is in, if known
        self.has_served = self.is_binary = self.is_retrying = False
        self.has_offset = False  # its last REST named one
        self.asks_early = False  # as a trial, before the whole site does

    @property
    def is_alive(self) -> bool:
        return self.control.error is None

    @property
    def may_queue(self) -> bool:
        """A retry sends one command at a time, in case the queue was the cause."""
        return self.abilities.may_queue and not self.is_retrying

    def argument(self, path: bytes) -> bytes:
        return _escaped(path, self.abilities.doubles_0xff)

    def cwd_command(self, path: bytes) -> bytes:
        return _cwd_command(path, self.abilities.doubles_0xff)

    async def learn_escaping(self, paths: Iterable[bytes]) -> None:
        """Find out how the site takes 0xFF, before the first path that has one is sent.

        It is я in CP1251, and Telnet's escape to some servers. Those read the next letter as a
        command, and so go silent or answer for another file. Only they drop an "interrupt".
        """
        abilities = self.abilities
        if abilities.is_0xff_tried or not any(0xFF in path for path in paths):
            return
        same_type = b"I" if self.is_binary else b"A"
        escaped, garbled = await self.control.ask(
            b"TYPE " + _TELNET_INTERRUPT + same_type, b"TYPE ??" + same_type
        )
        abilities.doubles_0xff |= escaped.code < 400 <= garbled.code  # firmware may accept both
        abilities.is_0xff_tried = True

    async def enter(self, path: bytes) -> Reply:
        """Make this the directory that `list_here` lists."""
        await self.learn_escaping([path])
        self.contents, self._place = None, path
        abilities, doubled = self.abilities, self.abilities.doubles_0xff
        if abilities.lists_by_path:
            return _NO_CWD_NEEDED
        (reply,) = await self.control.ask(_cwd_command(path, doubled))
        if reply.code >= 500 and 0xFF in path and not doubled:
            # A server may undo the doubling, and know nothing else of Telnet.
            (reply,) = await self.control.ask(_cwd_command(path, True))
            abilities.doubles_0xff |= reply.code < 400
        if 400 <= reply.code < 500:
            raise FtpError(str(reply))
        abilities.has_entered |= reply.code < 400
        if not abilities.has_entered:
            abilities.has_entered |= (await self.control.ask(b"CWD ."))[0].code < 400
        if not abilities.has_entered and await self.try_listing_by_path(path):
            return _NO_CWD_NEEDED
        return reply

    async def go_binary(self) -> None:
        if not self.is_binary:
            (reply,) = await self.control.ask(b"TYPE I")
            if reply.code >= 400:
                raise FtpError(f"it will not send files unchanged ({reply})")
            self.is_binary = True

    async def return_to(self, path: bytes) -> None:
        if (reply := await self.enter(path)).code >= 400:
            raise FtpError(str(reply))

    async def try_listing_by_path(self, path: bytes) -> bool:
        """Make the whole site do without CWD, if LIST heeds this path and shows something."""
        real = await self._text_of(path)
        if real and real != await self._text_of(join(path, NO_SUCH_NAME)):
            self.abilities.do_without_cwd()
        return self.abilities.lists_by_path

    async def list_here(self, command: bytes) -> ListAnswer:
        if self.abilities.lists_by_path:
            return await self._list_by_path(command, self._place)
        if is_stat(command):
            return await self._stat(command)
        return (await self.transfer(command, self._place, command))[1]

    async def transfer(
        self, command: bytes, path: bytes, *lines: bytes
    ) -> tuple[Reply, ListAnswer]:
        """Send `lines` in turn, of which the last lists `path`. Return the first reply too."""
        channel = self.channel
        await channel.prepare()  # first, so that its handshake overlaps any CWD
        asks_early = self.asks_early or self.abilities.asks_early
        self.control.after_data = channel.passive_commands if asks_early else ()
        self.expect_data()
        replies = await self.control.ask(*lines)
        answer = await self.finish_transfer(
            command, path if lines[-1] == command else None, replies[-1]
        )
        is_doubtful = channel.is_early and answer.raw and not answer.raw.size
        await channel.follow_up()
        if is_doubtful:  # some servers close the next data connection along with the last
            channel.drop()
            first, answer = await self.transfer(command, path, *lines)
            if answer.raw and answer.raw.size:
                self.asks_early = self.abilities.asks_early = False
            return first, answer
        return replies[0], answer

    def expect_data(self) -> None:
        assert self.control.data
        self.control.data.is_awaited = True

    async def finish_transfer(
        self, command: bytes, entered: bytes | None, reply: Reply
    ) -> ListAnswer:
        """A listing is whole only after its final reply and the end of its data, in any order."""
        data = self.control.data
        assert data
        if reply.code >= 400:
            self.channel.drop()
            return self._refused(command, entered, reply, data.sink)
        if not data.is_finished:
            await data.wait()
        self.control.data = None
        if data.error:
            raise data.error
        if reply is OMITTED and data.sink.ends_in_a_line:
            raise FtpError("the listing broke off in a line")
        self.channel.note_success()
        return ListAnswer(command, reply, data.sink)

    def abandon(self, error: Exception) -> None:
        """After a failure, late replies could be taken for the next command's."""
        self.channel.note_failure(error)
        self.control.fail(error)

    async def _stat(self, command: bytes) -> ListAnswer:
        # PWD marks the end: a name with a line break in it can forge the last line of a reply.
        reply, mark = await self.control.ask(command, b"PWD")
        if mark.after_noise:
            raise OutOfStepError(f"STAT was followed by an unexpected reply ({mark})")
        return stat_answer(command, reply)

    async def _list_by_path(self, command: bytes, path: bytes) -> ListAnswer:
        # RFC 3659 makes MLSD take its argument as it is. LIST may glob it, or split it at spaces.
        is_misread = command != MLSD and (
            _GLOB.search(path) or (b" " in path and await self._text_of(path + NO_SUCH_NAME))
        )
        if is_misread or is_stat(command):
            return ListAnswer(command, _NOT_LITERAL, None)
        return (await self.transfer(command, path, b"%s %s" % (command, self.argument(path))))[1]

    async def _text_of(self, path: bytes) -> bytes:
        _, answer = await self.transfer(LIST, path, b"LIST " + self.argument(path))
        return next(answer.raw.blocks()) if answer.raw else b""

    def check_data_connection(self, reply: Reply) -> None:
        """Raise FtpError if a transfer was refused on account of its data connection."""
        if reply.code == _NO_DATA_CONNECTION:
            raise DataConnectionError(str(reply))
        abilities = self.abilities
        if reply.code in _DATA_NEEDS_TLS and not self.channel.secure and abilities.offers_tls:
            abilities.uses_tls = True
            raise FtpError(str(reply))

    def _refused(
        self, command: bytes, entered: bytes | None, reply: Reply, received: RawListing
    ) -> ListAnswer:
        self.check_data_connection(reply)
        if received.size:
            raise FtpError(f"the listing broke off ({reply})")
        if refusals.says_empty(reply, entered):
            return ListAnswer(command, reply, received)
        if reply.code < 500 and entered and not refusals.is_denial(reply):
            raise FtpError(str(reply))
        return ListAnswer(command, reply, None)


def stat_answer(command: bytes, reply: Reply) -> ListAnswer:
    return ListAnswer(command, reply, reply.listing if reply.code in STATUS_CODES else None)


def _escaped(path: bytes, doubled: bool) -> bytes:
    return path.replace(b"\xff", b"\xff\xff") if doubled else path


def _cwd_command(path: bytes, doubled: bool) -> bytes:
    # The slash shields a last character that a server would strip, or take for an escape.
    return b"CWD " + _escaped(path, doubled) + (b"/" if path[-1] in b" \t\xff" else b"")
