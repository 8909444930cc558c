"""The control connection: Twisted's client, with pipelining, timeouts and whole listings.

Importing this module installs a reactor, so it is imported only once Scrapy's is running.
"""

from collections.abc import Sequence
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IHandshakeListener
from twisted.internet.protocol import connectionDone
from twisted.internet.task import LoopingCall
from twisted.protocols.ftp import FTPClientBasic, FTPCommand  # noqa: TID253
from twisted.python.failure import Failure
from zope.interface import implementer

from ftpcrawl.model.source_errors import LimitError
from ftpcrawl.model.urls import is_sendable
from ftpcrawl.sources.ftp.connection.abilities import NARROW_WINDOW
from ftpcrawl.sources.ftp.connection.data import DataConnection
from ftpcrawl.sources.ftp.connection.errors import (
    DataConnectionError,
    DismissedError,
    FtpError,
    HungUpError,
    StalledError,
)
from ftpcrawl.sources.ftp.connection.habits import TRANSFER_VERBS, Habits
from ftpcrawl.sources.ftp.connection.replies import OMITTED, STATUS_CODES, Reply, ReplyParser
from ftpcrawl.sources.ftp.connection.tls import handshake_error
from ftpcrawl.sources.ftp.connection.watchdog import TICK_SECONDS, Watchdog

_LISTING_VERBS = (b"STAT", b"LIST", b"MLSD")
_DATA_CONNECT_SECONDS = 8
_PACKET_BYTES = 1_200
_SILENCE_SECONDS = 2  # after which an irregular reply is taken for all that will come
_AVOIDED = Reply(502, b"502 (not sent, since the server does not survive it)")


class Exchange(FTPCommand):
    """Commands that belong together. Its Deferred fires on the last reply, or on a failure."""

    def __init__(self, lines: Sequence[bytes], is_pipelined: bool = False) -> None:
        self.lines = lines
        self.is_pipelined = is_pipelined
        self.sent = len(lines) if is_pipelined else 0
        self.replies: list[Reply] = []
        self.deferred: Deferred[None] = Deferred()

    @property
    def verb(self) -> bytes:
        """The first four bytes of the command whose reply is next."""
        return self.lines[len(self.replies)][:4]


@implementer(IHandshakeListener)
class Control(FTPClientBasic):
    transport: Any

    def __init__(self, timeout: float, max_entries: int, habits: Habits) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.parser = ReplyParser(max_entries, habits.closers)
        self.patience: float | None = None  # seconds, in place of the usual timeouts
        self.data: DataConnection[Any] | None = None
        self.error: Exception | None = None
        self.was_spent_on_trial = False  # it was lost in finding out what the server can do
        self.was_cut = False  # we have closed the data connection of the current transfer
        self.handshake: Deferred[None] | None = None
        self.after_data: Sequence[bytes] = ()  # commands for when data ends before its final reply
        self.sent_after_data: Exchange | None = None
        self._habits = habits
        self._transfer_began = False
        self._has_queued = self._skipped_status = False
        self._skipped: Reply | None = None  # a success that did not fit the command
        self._nudge: Exchange | None = None
        self._silent_seconds = 0.0
        self._watchdog = Watchdog(timeout)
        self._ticker = LoopingCall(self._tick)
        self.greeting_exchange = Exchange([b""], is_pipelined=True)
        self.actionQueue: list[Exchange] = [self.greeting_exchange]

    async def ask(self, *lines: bytes) -> list[Reply]:
        """Send commands, each after the reply to the last, and return their final replies."""
        if self._habits.strikes and (avoided := [x for x in lines if self._habits.avoids(x)]):
            rest = [line for line in lines if line not in avoided]
            replies = iter(await self.ask(*rest) if rest else ())
            return [_AVOIDED if line in avoided else next(replies) for line in lines]
        exchange = Exchange(lines)
        self.queueCommand(exchange)
        await exchange.deferred
        return self.require_all(exchange)

    def pipeline(self, lines: Sequence[bytes]) -> Exchange:
        """Send commands now, whatever is still unanswered. The caller must check the replies."""
        exchange = Exchange(lines, is_pipelined=True)
        self.queueCommand(exchange)
        return exchange

    def pipeline_each(self, *groups: Sequence[bytes]) -> list[Exchange]:
        """As `pipeline`, in one write, but each group's replies can be awaited by themselves."""
        if self.error:
            raise self.error
        exchanges = [Exchange(lines, is_pipelined=True) for lines in groups]
        self.actionQueue += exchanges
        self.sendLine(b"\r\n".join(line for lines in groups for line in lines))
        return exchanges

    async def replies(self, exchange: Exchange) -> list[Reply]:
        await exchange.deferred
        return self.require_all(exchange)

    def require_all(self, exchange: Exchange) -> list[Reply]:
        if self.error and len(exchange.replies) < len(exchange.lines):
            raise self.error
        return exchange.replies

    def queueCommand(self, ftpCommand: Exchange) -> None:
        if not is_sendable(b"".join(ftpCommand.lines)):
            raise ValueError("a command holds a line break")
        if self.error:
            ftpCommand.deferred.callback(None)
            return
        self.actionQueue.append(ftpCommand)
        if ftpCommand.sent:
            self._send_together(ftpCommand.lines)
        else:
            self.sendNextCommand()

    def _send_together(self, lines: Sequence[bytes]) -> None:
        # ProFTPD merges two commands if one read ends between CR and LF, as a full packet may.
        text = b"\r\n".join(lines)
        while _PACKET_BYTES < len(text) <= NARROW_WINDOW and b"\r" in text[:_PACKET_BYTES]:
            end = text.rindex(b"\r", 0, _PACKET_BYTES)
            self.sendLine(text[:end])
            text = text[end + 2 :]
        self.sendLine(text)

    def sendNextCommand(self) -> None:
        head = self.actionQueue[0]
        if head.sent == len(head.replies):
            head.sent += 1
            self.sendLine(head.lines[head.sent - 1])

    def sendLine(self, line: bytes) -> None:
        transport, data = self.transport, line + b"\r\n"
        # write() only queues, at the cost of three more system calls and a turn of the loop.
        if not (transport.TLS or self._has_queued):
            sent = transport.writeSomeData(data)
            data = data[sent:] if isinstance(sent, int) else data
        if data:
            self._has_queued = True
            transport.write(data)

    def connectionMade(self) -> None:
        self.transport.setTcpNoDelay(True)
        self._ticker.start(TICK_SECONDS, now=False)

    def handshakeCompleted(self) -> None:
        handshake, self.handshake = self.handshake, None
        if handshake:
            handshake.callback(None)

    def dataReceived(self, data: bytes) -> None:
        self._silent_seconds = 0
        try:
            replies = self.parser.feed(data)
        except (FtpError, LimitError, OSError) as error:
            self.fail(error)
        else:
            self._deliver(replies)

    def data_ended(self) -> None:
        """Use the round trip that the final reply to a transfer may still take."""
        head = self.actionQueue[0] if len(self.actionQueue) == 1 else None
        if not head or head.is_pipelined or head.verb not in TRANSFER_VERBS:
            return
        if self._habits.omits_final_reply:
            self._nudge = self.pipeline([b"PWD"])
        elif self.after_data:
            self.sent_after_data = self.pipeline(self.after_data)

    def _deliver(self, replies: list[Reply]) -> None:
        answered: list[Exchange] = []
        trouble = None
        try:
            for reply in replies:
                if self._nudge and reply.code == 257 and self.actionQueue[1:] == [self._nudge]:
                    self._habits.omits_final_reply = True  # or it would have come first
                    answered += filter(None, [self._take(OMITTED)])
                if exchange := self._take(reply):
                    answered.append(exchange)
        except FtpError as error:
            trouble = error
        # Only now may new commands go out: nothing in this read can be their answer.
        if trouble:
            self.fail(trouble)
        elif self.actionQueue:
            self.sendNextCommand()
        for exchange in answered:
            exchange.deferred.callback(None)

    def _take(self, reply: Reply) -> Exchange | None:
        """Give a reply to the command that it answers, and return the exchange that it ends."""
        code = reply.code
        if code == 421:
            raise DismissedError(str(reply))
        if code < 200 and self._transfer_began and self.was_cut:
            reply, code = OMITTED, OMITTED.code  # Pure-FTPd ends such a transfer with another 150
        if code < 200:
            self._transfer_began = True
            return None
        head = self.actionQueue[0] if self.actionQueue else None
        if head is None or head.sent == len(head.replies):
            if code >= 400:
                raise FtpError(str(reply))
            self._skipped_status |= code in STATUS_CODES
            return None
        if code < 400 and not head.is_pipelined:
            own = self._habits.answer_to(head.verb, reply, is_in_transfer=self._transfer_began)
            if not own:
                self._skipped = reply
                self._skipped_status |= code in STATUS_CODES
                return None
            reply = own
        if self._skipped_status:
            reply, self._skipped_status = reply._replace(after_noise=True), False
        self._transfer_began, self.was_cut, self._skipped = False, False, None
        self._watchdog.reset()
        head.replies.append(reply)
        return self.actionQueue.pop(0) if len(head.replies) == len(head.lines) else None

    def _tick(self) -> None:
        data = self.data if self.data and self.data.is_awaited else None
        received, self.parser.listing_bytes = self.parser.listing_bytes, 0
        if not (self.actionQueue or self.handshake or data) or (data and data.is_paused):
            self._watchdog.reset()
            return
        head = self.actionQueue[0] if self.actionQueue else None
        is_login = bool(self.handshake) or head is self.greeting_exchange
        is_listing = not is_login and (not head or head.verb in _LISTING_VERBS)
        patience = self.patience or self._watchdog.patience(
            is_listing=is_listing,
            is_pipelined=bool(head and head.is_pipelined and not is_login),
            is_optional=bool(head and self._habits.is_untried_option(head.verb)),
        )
        received += data.take_progress() if data else 0
        self._watchdog.tick(received, patience, is_listing=is_listing)
        waited = self._watchdog.waited
        if data and waited >= min(patience, _DATA_CONNECT_SECONDS) and not data.is_connected():
            self.fail(DataConnectionError("the data connection was not made"))
        elif waited > patience:
            self.fail(StalledError(f"the server sent next to nothing for {patience:.3g} seconds"))
        elif head:
            self._note_silence(head)

    def _note_silence(self, head: Exchange) -> None:
        """Make do with what has come, if no proper reply has followed it."""
        verb, data = head.verb, self.data
        is_transfer = verb in TRANSFER_VERBS
        is_under_way = is_transfer and not (data and data.is_finished and not data.error)
        self._silent_seconds = 0 if is_under_way else self._silent_seconds + TICK_SECONDS
        if self._silent_seconds < _SILENCE_SECONDS:
            return
        if closed := self.parser.close_block():
            self._deliver(closed)
        elif head.is_pipelined or not self._habits.may_be_irregular(verb, self._skipped):
            return
        elif self._skipped:
            self._habits.accept(verb, self._skipped.code)
            self._skipped_status = False
            self._deliver([self._skipped])
        elif is_transfer and len(self.actionQueue) == 1:
            self._nudge = self.pipeline([b"PWD"])

    def fail(self, error: Exception) -> None:
        """Close the connection, and pass `error` to all that wait on it."""
        head = self.actionQueue[0] if self.actionQueue else None
        is_its_doing = (
            head and not head.is_pipelined and isinstance(error, HungUpError | StalledError)
        )
        if head and is_its_doing and self._habits.is_untried_option(head.verb):
            self._habits.note_fatal(head.lines[len(head.replies)])
            self.was_spent_on_trial = True
        self.error = self.error or error
        if self._ticker.running:
            self._ticker.stop()
            self.transport.abortConnection()
        waiting, self.actionQueue = self.actionQueue, []
        handshake, self.handshake = self.handshake, None
        if self.data:
            self.data.finish(self.error)
        if handshake:
            handshake.errback(self.error)
        for exchange in waiting:
            exchange.deferred.callback(None)

    def quit(self) -> None:
        if not self.error and not self.actionQueue:
            self._ticker.stop()
            self.sendLine(b"QUIT")
            self.transport.loseConnection()
        self.fail(FtpError("the connection was closed"))

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        if self.handshake:
            self.fail(handshake_error(reason.value))
        else:
            self.fail(HungUpError("the server closed the connection"))
