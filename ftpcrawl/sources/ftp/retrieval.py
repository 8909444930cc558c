"""Fetch a file, or a range of one. Every file that the product reads comes this way."""

import re
import time
from collections.abc import Callable

from ftpcrawl.model.entries import Version
from ftpcrawl.model.source_errors import CannotResumeError, ChangedError, RefusedError
from ftpcrawl.sources.ftp import file_facts
from ftpcrawl.sources.ftp.connection import refusals
from ftpcrawl.sources.ftp.connection.errors import FtpError
from ftpcrawl.sources.ftp.connection.replies import OMITTED, Reply
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.listing.times import time_in

LEAST_PROGRESS = 16_384  # bytes, for a transfer that breaks off not to count as a failure
_READ_BYTES = 256 * 1024  # it stays in the processor's cache on its way to the disk
_CUT_SECONDS = 2
_SMALL_BYTES = 200_000  # too few to be split, or to outlast the patience with a queued command
_LONGEST_QUEUED = 500  # bytes of a command, so that it and those behind it are one packet
_NO_RESTART = re.compile(rb"(?i)^554|restart|resum|\bREST\b")
_CHANGED = "it changed while it was being fetched"


class Retrieval:
    """One RETR of one version of a file. It succeeds only if its bytes are of that version.

    A range that ends before the file does has nothing to vouch for it, so call `confirm` after it.
    """

    def __init__(
        self,
        path: bytes,
        version: Version,
        take: Callable[[bytes, int], object],
        start: int = 0,
        stop: int | None = None,
    ) -> None:
        """`take` is given each piece, and its place in the file."""
        self._path, self._version, self._take = path, version, take
        self.start = self.position = start
        self.stop = stop  # None for the end of the file. It may be lowered at any time.
        self.began: float | None = None  # when the first piece came
        self._session: Session | None = None
        self._error: Exception | None = None

    @property
    def size(self) -> int:
        """It is the number of bytes so far, as a data connection's sink must say."""
        return self.position - self.start

    @property
    def is_cut(self) -> bool:
        return self.stop is not None and self.position >= self.stop

    async def run(self, session: Session) -> None:
        """Raise FileError, FtpError, or what `take` raised."""
        self._session = session
        try:
            await self._run(session)
        except FtpError:
            if self._error:
                raise self._error from None
            if not self.is_cut:
                raise
        finally:
            self._session = session.control.patience = None

    def abort(self, error: Exception | None = None) -> None:
        self._error = self._error or error
        if self._session:
            self._session.control.fail(FtpError("the transfer was stopped"))

    def pause(self) -> None:
        if self._session and self._session.control.data:
            self._session.control.data.pause()

    def resume(self) -> None:
        if self._session and self._session.control.data:
            self._session.control.data.resume()

    def write(self, data: bytes) -> None:
        self.began = self.began or time.monotonic()
        if self.stop is not None:
            data = data[: self.stop - self.position]
        elif self._version.size is not None and self.position + len(data) > self._version.size:
            self.abort(ChangedError("it is longer than the server had said"))
            return
        try:
            self._take(data, self.position)
        except Exception as error:  # a full disk must not pass for a lost connection
            self.abort(error)
            return
        self.position += len(data)
        if self.is_cut and self._session:
            # Servers answer ABOR in too many ways. All notice that the data connection has closed.
            self._session.control.patience, self._session.control.was_cut = _CUT_SECONDS, True
            self._session.channel.drop()

    async def _run(self, session: Session) -> None:
        control, channel = session.control, session.channel
        await file_facts.go_binary(session)
        await channel.prepare()
        # RFC 3659, section 5.3: REST must come last before the transfer.
        if self.start and not await can_restart(session, self.start):
            raise CannotResumeError("the server cannot resume")
        data = control.data
        assert data
        data.sink, data.read_bytes, data.is_awaited = self, _READ_BYTES, True
        control.after_data = ahead = self._commands_ahead(session)
        reply = await self._request(session, ahead)
        if reply.code < 400 and not data.is_finished:
            await data.wait()
        if self.is_cut:
            (mark,) = await control.ask(b"PWD")
            if mark.code != 257:  # a second reply to the transfer
                control.quit()
            return
        if reply.code >= 400:
            channel.drop()
            await channel.follow_up()
            raise self._refusal(session, reply)
        control.data = None
        if data.error:
            raise data.error
        self._check_length(session, reply)
        channel.note_success()
        if ahead and session.abilities.may_queue and not control.sent_after_data:
            control.sent_after_data = control.pipeline(ahead)
        told = await channel.follow_up()
        if self._version.mtime is not None:
            (dated,) = told or await control.ask(self._time_request(session))
            if time_in(dated) not in (None, self._version.mtime):
                raise ChangedError(_CHANGED)

    async def _request(self, session: Session, ahead: list[bytes]) -> Reply:
        """Send RETR, and return its final reply."""
        control, channel = session.control, session.channel
        command, size = b"RETR " + session.argument(self._path), self._version.size or 0
        is_small = size <= _SMALL_BYTES and not self.start and self.stop is None
        is_direct = channel.is_plain and len(command) < _LONGEST_QUEUED
        if not (is_small and is_direct and ahead and session.abilities.waits_for_close):
            return (await control.ask(command))[0]
        # ProFTPD then need not wait a round trip for our close. It refuses commands that arrive
        # during a transfer, but not those that it has read along with RETR.
        assert control.data
        control.data.close_our_side()
        transfer, control.sent_after_data = control.pipeline_each([command], ahead)
        return (await control.replies(transfer))[0]

    def _commands_ahead(self, session: Session) -> list[bytes]:
        """Return what to send as the data ends, in the round trip that its final reply takes."""
        abilities, passive = session.abilities, session.channel.passive_commands
        # Some servers close the next data connection with the last, which only a size can reveal.
        if abilities.has_failed_early or self._version.size is None:
            return []
        if abilities.may_queue:
            return [self._time_request(session)] * (self._version.mtime is not None) + passive
        return passive if abilities.asks_early else []

    def _time_request(self, session: Session) -> bytes:
        return b"MDTM " + session.argument(self._path)

    def _check_length(self, session: Session, reply: Reply) -> None:
        size = self._version.size
        if size is None and reply is OMITTED:
            raise RefusedError("the server tells neither its size nor that it has sent it all")
        if size not in (None, self.position):
            if session.channel.is_early and not self.size:
                raise FtpError("its data connection was closed unused")
            session.control.quit()
            raise ChangedError("it is shorter than the server had said")

    def _refusal(self, session: Session, reply: Reply) -> Exception:
        session.check_data_connection(reply)
        if self.size:
            return FtpError(f"the transfer broke off ({reply})")
        if self.start and _NO_RESTART.search(reply.text.replace(self._path, b"")):
            return CannotResumeError(str(reply))
        is_final = reply.code >= 500 or refusals.is_denial(reply)
        return RefusedError(str(reply)) if is_final else FtpError(str(reply))


async def can_restart(session: Session, offset: int) -> bool:
    await file_facts.go_binary(session)  # or ProFTPD refuses
    (reply,) = await session.control.ask(b"REST %d" % offset)
    return reply.code == 350


async def confirm(session: Session, path: bytes, version: Version) -> None:
    """Raise ChangedError unless the server still has this version of the file."""
    (told,) = await file_facts.versions(session, [(path, None)])
    if told.mtime != version.mtime or told.size not in (None, version.size):
        raise ChangedError(_CHANGED)
