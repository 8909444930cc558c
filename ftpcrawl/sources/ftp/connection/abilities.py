"""What a site can do, as its behaviour has shown."""

import re
from dataclasses import dataclass, field
from typing import Self

from ftpcrawl.config.options import AUTO, Options
from ftpcrawl.model.sites.traits import Traits
from ftpcrawl.sources.ftp.connection.habits import Habits

MLSD, LIST_ALL, LIST = b"MLSD", b"LIST -a", b"LIST"
STAT_COMMANDS = (b"STAT -a", b"STAT .")
EPSV, PASV, ACTIVE = b"EPSV", b"PASV", b"ACTIVE"
# Bytes of commands in flight. ProFTPD merges commands when much more than 4 KB is unread, and too
# seldom for a trial to show it.
NARROW_WINDOW, _WIDE_WINDOW = 3_000, 64_000

# Some listings are known from their server's source to have dot files and never to be cut. They
# are told by the wording of their replies, which, unlike a greeting, cannot be configured.
_VSFTPD = re.compile(rb"213-Status follows:\r\n213 End of status\r\n|226 Directory send OK\.\r\n")
_PYFTPDLIB = re.compile(rb'213-Status of ".*":\r\n213 End of status\.\r\n', re.DOTALL)
_PROFTPD = re.compile(rb"21[12]-Status of \.:\r\n21[12] End of status\r\n")
# These show a link as what it leads to, in every kind of listing: aioftp, GridFTP and Twisted.
_AIOFTP = re.compile(rb"2\d\d (?:list|mlsd) transfer done\r\n")
_GREETING_THAT_HIDES_LINKS = re.compile(r"^welcome$|GridFTP|^Twisted ")
_GREETING_WITH_STAT = re.compile(r"vsFTPd|ProFTPD")

_MODE_NAMES = {EPSV: "passive, by EPSV", PASV: "passive, by PASV", ACTIVE: "active"}


def is_stat(command: bytes) -> bool:
    return command.startswith(b"STAT")


@dataclass
class Abilities:
    is_probed: bool = False
    features: set[bytes] = field(default_factory=set)  # what FEAT claims
    offers_tls: bool = False
    uses_tls: bool = False
    transfer: bytes = LIST_ALL  # the ordinary listing command, over a data connection
    stat: bytes | None = None  # a STAT command that gives the same answer
    pipelining: bool = False
    keeps_queue: bool | None = None  # it passed the first step of the trial of pipelining
    tells_directory: bool = True  # PWD gives absolute paths
    window: int = NARROW_WINDOW
    has_entered: bool = False  # some CWD has worked
    lists_by_path: bool = False  # since CWD is refused
    mlsd_is_whole: bool = False  # it shows dot files, or no other command would
    data_mode: bytes = EPSV
    has_passive_data: bool = False
    asks_early: bool = False  # EPSV may be sent as the data ends, before the final reply
    waits_for_close: bool = False  # it ends a transfer only when we close our side too
    has_failed_early: bool = False  # a connection was lost where that had been done
    named_host: str | None = None  # by PASV, where that is not the server
    habits: Habits = field(default_factory=Habits)
    reasons: dict[str, str] = field(default_factory=dict)  # for what the probe chose, by subject
    doubles_0xff: bool = False  # as Telnet does, so a path must have each twice
    is_0xff_tried: bool = False  # `doubles_0xff` is more than a default
    enters_foreign_names: bool = False  # PWD has shown that CWD keeps bytes that are not ASCII
    shows_dots: set[bytes] = field(default_factory=set)  # commands that list `.` and `..`
    never_cut: set[bytes] = field(default_factory=set)  # verbs whose listings are always whole
    times_agree: bool = False  # MDTM uses the zone of the listings, so it cannot reveal it
    checks_times: bool = True  # a job that asks for each file's time has no need to
    tries_stat_first: bool = False  # its greeting names a server whose STAT can be recognised
    hides_links: bool = False  # in any listing
    mlsd_shows_links: bool = False  # RFC 3659 has no type for them
    prints_years: bool = False  # of old entries
    tells_of_files: dict[bytes, bool] = field(default_factory=dict)  # for SIZE and MDTM, if known
    listed_file: bytes | None = None  # one that those can be tried on
    login_limit: int | None = None
    utc_offset: int | None = None  # seconds, at the latest time that was checked

    @classmethod
    def presumed(cls, options: Options, known: Traits) -> Self:
        """Return what to assume before any contact, given what an earlier crawl found."""
        usual = known.data_mode or ("pasv" if options.data_hosts else "epsv")
        mode = usual if options.data_mode == AUTO else options.data_mode
        return cls(data_mode=mode.upper().encode(), lists_by_path=bool(known.by_path))

    @property
    def is_fast(self) -> bool:
        """Return whether one connection can list dozens of directories in a round trip."""
        return bool(self.stat and self.pipelining)

    @property
    def may_queue(self) -> bool:
        """Return whether commands that need no data connection may be sent together."""
        return self.pipelining or bool(self.keeps_queue and not self.is_probed)

    @property
    def is_recognized(self) -> bool:
        """True if its replies have shown it to be vsftpd, pyftpdlib or ProFTPD."""
        return bool(self.never_cut)

    @property
    def command(self) -> bytes:
        return self.stat or self.transfer

    def do_without_cwd(self) -> None:
        self.lists_by_path, self.stat = True, None
        self.tells_directory = self.pipelining = False

    def recognize(self, reply_text: bytes) -> None:
        if _VSFTPD.fullmatch(reply_text):
            self.never_cut, self.times_agree, self.window = {b"STAT", LIST}, True, _WIDE_WINDOW
        elif _PYFTPDLIB.fullmatch(reply_text):
            self.never_cut, self.window = {b"STAT", LIST, MLSD}, _WIDE_WINDOW
            self.mlsd_is_whole = self.prints_years = True
        elif _PROFTPD.fullmatch(reply_text):
            self.never_cut, self.waits_for_close = {MLSD}, True
            self.mlsd_is_whole = self.prints_years = self.mlsd_shows_links = True
        elif _AIOFTP.fullmatch(reply_text):
            self.hides_links = True

    def recognize_greeting(self, mark: str) -> None:
        self.hides_links |= bool(_GREETING_THAT_HIDES_LINKS.search(mark))
        self.tries_stat_first = bool(_GREETING_WITH_STAT.search(mark))

    @property
    def may_hide_links(self) -> bool:
        return self.hides_links or (self.command == MLSD and not self.mlsd_shows_links)

    def explanation(self) -> list[str]:
        """Return sentences that say how the site was listed, and why."""
        way = "by path, since CWD is refused" if self.lists_by_path else "after CWD"
        lines = [f"It was listed with `{self.command.decode()}`, {way}.", *self.reasons.values()]
        if self.pipelining:
            lines.append(f"Commands are pipelined, with up to {self.window:,} bytes in flight.")
        if not self.stat:
            early = ", asked for as the last listing ends" if self.asks_early else ""
            lines.append(f"Data connections are {_MODE_NAMES[self.data_mode]}{early}.")
        if self.command == MLSD and not self.mlsd_is_whole:
            lines.append("No dot file has shown whether MLSD hides them, so `LIST -a` checks it.")
        if self.login_limit:
            lines.append(f"The server refused more than {self.login_limit} logins.")
        return lines

    def with_advice(self, error: Exception) -> str:
        """Return the cause of a failure, and what to do if data connections may be to blame."""
        host = self.named_host
        if not host or self.has_passive_data:
            return str(error)
        return (
            f"{error}; the server says that its data is at {host}, so if you trust that host, add "
            f"--data-hosts {host} (under Scrapy, -a data_hosts={host})"
        )

    def traits(self) -> Traits:
        """Return what can be said of any kind of server. There is no method before the probe."""
        return Traits(
            method=self.command.split()[0].decode().lower() if self.is_probed else None,
            pipelining=self.may_queue,
            data_mode=self.data_mode.decode().lower(),
            login_limit=self.login_limit,
            tls=self.uses_tls,
            utc_offset_minutes=None if self.utc_offset is None else self.utc_offset // 60,
            by_path=self.lists_by_path,
        )
