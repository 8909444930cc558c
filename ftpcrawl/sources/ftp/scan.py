"""Find FTP servers among many addresses, at a steady rate.

A probe connects, reads the greeting and tries one anonymous login. It sends nothing else, and
nothing at all to a service that does not greet as FTP does.
"""

import asyncio
import errno
import resource
import socket
from collections import deque
from collections.abc import Callable, Iterable

from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.sites.state import Event
from ftpcrawl.model.source_errors import LimitError
from ftpcrawl.sources.ftp.connection.errors import FtpError
from ftpcrawl.sources.ftp.connection.login import ANONYMOUS_PASSWORD, BUSY, WANTS_TLS
from ftpcrawl.sources.ftp.connection.replies import Reply, ReplyParser

_TICK_SECONDS = 0.005
_LONGEST_CATCH_UP_SECONDS = 0.1  # after a hold-up, no more than this goes out in a burst
_CONVERSATION_SECONDS = 20  # servers look up our name, and delay refusals
_DESCRIPTORS_FOR_THE_CRAWL = 2_000
_OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)

Found = Callable[[str, int, Event], None]  # an address, a port and what came of the login


class Scan:
    def __init__(self, rate: int, timeout: float, found: Found) -> None:
        self._rate = rate
        self._timeout = timeout
        self._found = found
        self._loop = asyncio.get_running_loop()
        self._connecting: set[socket.socket] = set()
        self._deadlines: deque[tuple[float, socket.socket]] = deque()
        self._conversations: set[asyncio.Task[None]] = set()
        self.probes = 0
        self.greetings: dict[tuple[str, int], bytes] = {}  # of the servers found, for the taking

    async def run(self, targets: Iterable[tuple[str, int]]) -> None:
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        descriptors = limit - min(limit // 2, _DESCRIPTORS_FOR_THE_CRAWL)
        clock, due = self._loop.time, self._loop.time()
        try:
            for host, port in targets:
                while (
                    clock() < due or len(self._connecting) + len(self._conversations) >= descriptors
                ):
                    await self._tick()
                due = max(due, clock() - _LONGEST_CATCH_UP_SECONDS) + 1 / self._rate
                self._connect(host, port)
                if self.probes % 64 == 0:  # when behind, the crawl still gets its turn
                    await asyncio.sleep(0)
                    self._expire()
            while self._connecting or self._conversations:
                await self._tick()
        finally:
            for each in list(self._connecting):
                self._forget(each).close()
            for conversation in self._conversations:
                conversation.cancel()

    async def _tick(self) -> None:
        await asyncio.sleep(_TICK_SECONDS)
        self._expire()

    def _expire(self) -> None:
        deadlines, now = self._deadlines, self._loop.time()
        while deadlines and (deadlines[0][0] < now or deadlines[0][1] not in self._connecting):
            probe = deadlines.popleft()[1]
            if probe in self._connecting:
                self._on_writable(probe)

    def _connect(self, host: str, port: int) -> None:
        self.probes += 1
        try:
            probe = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            raise FtpcrawlError(f"The scan stopped at {host}: {error.strerror}.") from error
        probe.setblocking(False)
        status = probe.connect_ex((host, port))
        if status not in (0, errno.EINPROGRESS):
            probe.close()
            if status in _OUT_OF_RESOURCES:  # passing on would miss servers without a word
                raise FtpcrawlError(f"The scan stopped at {host}: lower FTPCRAWL_SCAN_RATE.")
            return
        self._connecting.add(probe)
        self._deadlines.append((self._loop.time() + self._timeout, probe))
        self._loop.add_writer(probe.fileno(), self._on_writable, probe)

    def _forget(self, probe: socket.socket) -> socket.socket:
        self._connecting.remove(probe)
        self._loop.remove_writer(probe.fileno())
        return probe

    def _on_writable(self, probe: socket.socket) -> None:
        try:
            host, port = self._forget(probe).getpeername()[:2]
        except OSError:
            probe.close()
            return
        conversation = asyncio.create_task(self._converse(probe, host, port))
        self._conversations.add(conversation)
        conversation.add_done_callback(self._conversations.discard)

    async def _converse(self, probe: socket.socket, host: str, port: int) -> None:
        greetings: list[bytes] = []
        with probe:
            verdict = await knock(probe, greetings.append)
        if verdict:
            self.greetings[host, port] = greetings[0]
            self._found(host, port, verdict)


async def knock(
    connection: socket.socket, greeted: Callable[[bytes], None] | None = None
) -> Event | None:
    """Try an anonymous login. Return None for what is not an FTP server."""
    loop, parser = asyncio.get_running_loop(), ReplyParser(0)
    replies: deque[Reply] = deque()
    verdict = None

    async def ask(command: str | None, codes: range = range(200, 600)) -> Reply:
        if command:
            replies.clear()
            await loop.sock_sendall(connection, f"{command}\r\n".encode())
        while not replies or replies[0].code not in codes:
            if replies:
                replies.popleft()
            elif data := await loop.sock_recv(connection, 4096):
                replies.extend(parser.feed(data))
            else:
                raise FtpError("closed")
        return replies.popleft()

    try:
        async with asyncio.timeout(_CONVERSATION_SECONDS):
            reply = await ask(None)
            if greeted:
                greeted(reply.text)
            if b"SMTP" in reply.text.upper():
                return None
            if reply.code == 220:
                reply = await ask("USER anonymous", range(230, 600))
                # Mail and news servers greet alike, but do not know USER.
                verdict = Event.ANONYMOUS_REFUSED if reply.code not in (500, 502) else None
                if reply.code == 331:
                    reply = await ask(f"PASS {ANONYMOUS_PASSWORD}")
            elif reply.code != 421:
                return None
    except (OSError, FtpError, LimitError):
        return verdict
    # A full server, or one that wants TLS, may well be open: the crawl will see.
    may_be_open = BUSY.search(reply.text) or WANTS_TLS.search(f"({reply})")
    return Event.LOGGED_IN if reply.code < 300 else Event.BUSY if may_be_open else verdict
