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

from ftpcrawl.ftp.data import DataConnection
from ftpcrawl.ftp.errors import DataConnectionError, FtpError, HungUpError, StalledError
from ftpcrawl.ftp.replies import ENTERED, PASSIVE, STATUS_CODES, Reply, ReplyParser
from ftpcrawl.listing.raw import LimitError
from ftpcrawl.model.urls import is_sendable

_LISTING_VERBS = (b"STAT", b"LIST", b"MLSD")
# A success code outside these is a second reply to an earlier command.
_SUCCESS_CODES = {
    b"AUTH": (234, 334),
    b"USER": (230, 232, 331, 332),
    b"PASS": (202, 230, 332),
    b"FEAT": (211,),
    b"CWD ": ENTERED,
    b"PWD": (257,),
    b"MDTM": (213,),
    b"SIZE": (213,),
    b"REST": (350,),
    b"MLST": (250,),
    b"STAT": STATUS_CODES,
    **dict.fromkeys([b"PBSZ", b"PROT", b"OPTS", b"TYPE"], (200, 202)),
    **dict.fromkeys([b"EPSV", b"PASV"], PASSIVE),
    **dict.fromkeys([b"LIST", b"MLSD", b"RETR"], (226,)),
}
_SLOWEST_BYTES_PER_SECOND = 4
_TICK_SECONDS = 0.5
_DATA_CONNECT_SECONDS = 8


class Exchange(FTPCommand):
    """Commands that belong together. Its Deferred fires on the last reply, or on a failure."""

    def __init__(self, lines: Sequence[bytes], is_pipelined: bool = False) -> None:
        self.lines = lines
        self.is_pipelined = is_pipelined
        self.sent = len(lines) if is_pipelined else 0
        self.replies: list[Reply] = []
        self.deferred: Deferred[None] = Deferred()


@implementer(IHandshakeListener)
class Control(FTPClientBasic):
    transport: Any

    def __init__(self, timeout: float, max_entries: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.parser = ReplyParser(max_entries)
        self.patience: float | None = None  # seconds, in place of the usual timeouts
        self.data: DataConnection[Any] | None = None
        self.error: Exception | None = None
        self.handshake: Deferred[None] | None = None
        self._timeout = timeout
        self._transfer_began = False
        self._has_queued = self._skipped_status = False
        self._received = 0
        self._idle_seconds = 0.0
        self._watchdog = LoopingCall(self._check_progress)
        self.greeting_exchange = Exchange([b""], is_pipelined=True)
        self.actionQueue: list[Exchange] = [self.greeting_exchange]

    async def ask(self, *lines: bytes) -> list[Reply]:
        """Send commands, each after the reply to the last, and return their final replies."""
        exchange = Exchange(lines)
        self.queueCommand(exchange)
        await exchange.deferred
        return self.require_all(exchange)

    def pipeline(self, lines: Sequence[bytes]) -> Exchange:
        """Send commands now, whatever is still unanswered. The caller must check the replies."""
        exchange = Exchange(lines, is_pipelined=True)
        self.queueCommand(exchange)
        return exchange

    def pipeline_each(self, lines: Sequence[bytes]) -> list[Exchange]:
        """As `pipeline`, in one write, but each reply can be awaited by itself."""
        if self.error:
            raise self.error
        exchanges = [Exchange([line], is_pipelined=True) for line in lines]
        self.actionQueue += exchanges
        self.sendLine(b"\r\n".join(lines))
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
            self.sendLine(b"\r\n".join(ftpCommand.lines))
        else:
            self.sendNextCommand()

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
        self._watchdog.start(_TICK_SECONDS, now=False)

    def handshakeCompleted(self) -> None:
        handshake, self.handshake = self.handshake, None
        if handshake:
            handshake.callback(None)

    def dataReceived(self, data: bytes) -> None:
        self._received += len(data)
        answered, trouble = [], None
        try:
            for reply in self.parser.feed(data):
                if exchange := self._take(reply):
                    answered.append(exchange)
        except (FtpError, LimitError, OSError) as error:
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
            raise HungUpError(str(reply))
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
            expected = _SUCCESS_CODES[head.lines[len(head.replies)][:4]]
            # 250 ends a transfer on some servers, and is a second reply to CWD on others.
            if code not in expected and not (code == 250 and self._transfer_began):
                self._skipped_status |= code in STATUS_CODES
                return None
        if self._skipped_status:
            reply, self._skipped_status = reply._replace(after_noise=True), False
        self._transfer_began = False
        self._idle_seconds = 0
        head.replies.append(reply)
        return self.actionQueue.pop(0) if len(head.replies) == len(head.lines) else None

    def _check_progress(self) -> None:
        # Counting ticks, not reading a clock, excuses the time that this process was held up.
        data = self.data if self.data and self.data.is_awaited else None
        if not (self.actionQueue or self.handshake or data) or (data and data.is_paused):
            self._idle_seconds = self._received = 0
            return
        if data:
            self._received += data.take_progress()
        patience = self.patience or self._usual_patience()
        if self._received >= patience * _SLOWEST_BYTES_PER_SECOND:
            self._idle_seconds = self._received = 0
            return
        self._idle_seconds += _TICK_SECONDS
        waited = self._idle_seconds
        if data and waited >= min(patience, _DATA_CONNECT_SECONDS) and not data.is_connected():
            self.fail(DataConnectionError("the data connection was not accepted"))
        elif waited > patience:
            self.fail(StalledError(f"the server sent next to nothing for {patience:.3g} seconds"))

    def _usual_patience(self) -> float:
        head = self.actionQueue[0] if self.actionQueue else None
        if self.handshake or head is self.greeting_exchange:
            return self._timeout / 3
        is_listing = not head or head.lines[len(head.replies)].startswith(_LISTING_VERBS)
        # Giving up on a pipeline costs little: its directories are tried again one at a time.
        if head and head.is_pipelined:
            return max(self._timeout / (3 if is_listing else 18), min(self._timeout, 1))
        return self._timeout / (1 if is_listing else 3)

    def fail(self, error: Exception) -> None:
        """Close the connection, and pass `error` to all that wait on it."""
        self.error = self.error or error
        if self._watchdog.running:
            self._watchdog.stop()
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
            self._watchdog.stop()
            self.sendLine(b"QUIT")
            self.transport.loseConnection()
        self.fail(FtpError("the connection was closed"))

    def connectionLost(self, reason: Failure = connectionDone) -> None:
        if self.handshake:
            self.fail(FtpError(f"the TLS handshake failed ({reason.getErrorMessage()})"))
        else:
            self.fail(HungUpError("the server closed the connection"))
