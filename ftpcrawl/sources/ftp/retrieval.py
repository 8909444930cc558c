"""Fetch a file, or a range of one, by RETR."""

import re

from ftpcrawl.model.entries import Version
from ftpcrawl.model.source_errors import (
    BusyError,
    CannotResumeError,
    ChangedError,
    RefusedError,
    TryAgainError,
)
from ftpcrawl.model.urls import is_sendable
from ftpcrawl.sources.ftp.connection import refusals
from ftpcrawl.sources.ftp.connection.errors import DismissedError, FtpError, NoPortError
from ftpcrawl.sources.ftp.connection.pool import Pool
from ftpcrawl.sources.ftp.connection.replies import OMITTED, Reply
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.questions import UNSENDABLE
from ftpcrawl.sources.ftp.told_values import time_in
from ftpcrawl.sources.source import Take, Transfer

_READ_BYTES = 256 * 1024  # it stays in the processor's cache on its way to the disk
_CUT_SECONDS = _EMPTY_SECONDS = 2
_SMALL_BYTES = 200_000  # too few to be split, or to outlast the patience with a queued command
_LONGEST_QUEUED = 500  # bytes of a command, so that it and those behind it are one packet
_NO_RESTART = re.compile(rb"(?i)^554|restart|resum|\bREST\b")
_BROKE_OFF = 426
_CHANGED = "it changed while it was being fetched"


class Retrieval(Transfer):
    """One RETR. It is also the sink of its data connection."""

    def __init__(
        self, pool: Pool, path: bytes, version: Version, take: Take, start: int, stop: int | None
    ) -> None:
        super().__init__(version, take, start, stop)
        self._pool, self._path = pool, path
        self._session: Session | None = None
        self._error: Exception | None = None  # that made us end it

    @property
    def size(self) -> int:
        """The number of bytes so far, by which the watchdog tells progress."""
        return self.position - self.start

    async def run(self) -> None:
        if not is_sendable(self._path):
            raise RefusedError(UNSENDABLE)
        try:
            await self._pool.attempt(self._run_on)
        except FtpError as error:
            cause = self._pool.abilities.with_advice(error)
            if isinstance(error, DismissedError | NoPortError) and not self.size:
                raise BusyError(cause, names_a_limit=False) from None
            raise TryAgainError(cause) from None

    def pause(self) -> None:
        if self._session and self._session.control.data:
            self._session.control.data.pause()

    def resume(self) -> None:
        if self._session and self._session.control.data:
            self._session.control.data.resume()

    def write(self, data: bytes) -> None:
        assert self._session
        control = self._session.control
        try:
            self.deliver(data)
        except Exception as error:  # a full disk must not pass for a lost connection
            self._error = error
            control.fail(FtpError("the transfer was stopped"))
            return
        if self.is_cut:
            # Servers answer ABOR in too many ways. All notice that the data connection has closed.
            control.patience, control.was_cut = _CUT_SECONDS, True
            self._session.channel.drop()

    async def _run_on(self, session: Session) -> None:
        self._session = session
        try:
            await self._retrieve(session)
        except FtpError:
            if self._error:
                raise self._error from None
            if not self.is_cut:
                raise
        finally:
            self._session = session.control.patience = None

    async def _retrieve(self, session: Session) -> None:
        control, channel = session.control, session.channel
        await session.go_binary()
        await session.learn_escaping([self._path])
        await channel.prepare()
        await self._set_offset(session)  # RFC 3659, section 5.3: it must come last before RETR
        data = control.data
        assert data
        data.sink, data.read_bytes, data.is_awaited = self, _READ_BYTES, True
        control.after_data = ahead = self._commands_ahead(session)
        reply = await self._request(session, ahead)
        if reply.code < 400 and not data.is_finished:
            if self.version.size == 0:
                control.patience = _EMPTY_SECONDS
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
        # A server with nothing to send may drop the connection in its handshake, or forget it.
        is_empty = self.version.size == 0 and not self._error
        if is_empty and control.error:
            return
        if data.error and not is_empty:
            raise data.error
        self._check_end(session, reply)
        channel.note_success()
        if ahead and session.abilities.may_queue and not control.sent_after_data:
            control.sent_after_data = control.pipeline(ahead)
        told = await channel.follow_up()
        if self.version.mtime is not None:
            (dated,) = told or await control.ask(self._time_request(session))
            if time_in(dated) not in (None, self.version.mtime):
                raise ChangedError(_CHANGED)

    async def _set_offset(self, session: Session) -> None:
        """Some servers keep an offset for the transfer after its own, so it is taken back."""
        if self.start or session.has_offset:
            (reply,) = await session.control.ask(b"REST %d" % self.start)
            if reply.code != 350 and self.start:
                if refusals.names_a_limit(reply, self._path) and reply.code < 500:
                    raise BusyError(str(reply))
                raise CannotResumeError("the server cannot resume")
            session.has_offset = bool(self.start)

    async def _request(self, session: Session, ahead: list[bytes]) -> Reply:
        """Send RETR, and return its final reply."""
        control, channel = session.control, session.channel
        command, size = b"RETR " + session.argument(self._path), self.version.size or 0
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
        if abilities.has_failed_early or self.version.size is None:
            return []
        if abilities.may_queue:
            has_time = self.version.mtime is not None
            return [self._time_request(session), *passive] if has_time else passive
        return passive if abilities.asks_early else []

    def _time_request(self, session: Session) -> bytes:
        return b"MDTM " + session.argument(self._path)

    def _check_end(self, session: Session, reply: Reply) -> None:
        size = self.version.size
        if size is None and reply is OMITTED:
            raise RefusedError("the server tells neither its size nor that it has sent it all")
        if size not in (None, self.position):
            if session.channel.is_early and not self.size:
                raise FtpError("its data connection was closed unused")
            session.control.quit()
        self.check_length()

    def _refusal(self, session: Session, reply: Reply) -> Exception:
        if not self.size and refusals.names_a_limit(reply, self._path):
            session.control.quit()  # Pure-FTPd goes by the load at the time of the login
            return BusyError(str(reply))
        session.check_data_connection(reply)
        if self.size:
            return FtpError(f"the transfer broke off ({reply})")
        if self.start and _NO_RESTART.search(reply.text.replace(self._path, b"")):
            return CannotResumeError(str(reply))
        if reply.code >= 500 or refusals.is_denial(reply):
            return RefusedError(str(reply))
        if reply.code == _BROKE_OFF:
            return FtpError(str(reply))
        session.control.quit()
        return BusyError(str(reply), names_a_limit=False)
