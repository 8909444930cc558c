"""What a site can do, as its behaviour has shown."""

import re
from dataclasses import dataclass, field
from typing import Any

MLSD, LIST_ALL, LIST = b"MLSD", b"LIST -a", b"LIST"
STAT_COMMANDS = (b"STAT -a", b"STAT .")

# Some listings are known from their server's source to have dot files and never to be cut. They
# are told by the wording of their replies, which, unlike a greeting, cannot be configured.
_VSFTPD = re.compile(rb"213-Status follows:\r\n213 End of status\r\n|226 Directory send OK\.\r\n")
_PYFTPDLIB = re.compile(rb'213-Status of ".*":\r\n213 End of status\.\r\n', re.DOTALL)
_PROFTPD = re.compile(rb"21[12]-Status of \.:\r\n21[12] End of status\r\n")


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
    tells_directory: bool = True  # PWD gives absolute paths
    data_mode: bytes = b"EPSV"
    doubles_0xff: bool = False
    shows_dots: set[bytes] = field(default_factory=set)  # commands that list `.` and `..`
    never_cut: set[bytes] = field(default_factory=set)  # verbs whose listings are always whole
    times_agree: bool = False  # MDTM uses the zone of the listings, so it cannot reveal it
    login_limit: int | None = None
    utc_offset: int | None = None  # seconds, at the latest time that was checked

    @property
    def command(self) -> bytes:
        return self.stat or self.transfer

    def recognize(self, reply_text: bytes) -> None:
        if _VSFTPD.fullmatch(reply_text):
            self.never_cut, self.times_agree = {b"STAT", LIST}, True
        elif _PYFTPDLIB.fullmatch(reply_text):
            self.never_cut = {b"STAT", LIST, MLSD}
        elif _PROFTPD.fullmatch(reply_text):
            self.never_cut = {MLSD}

    def summary(self) -> dict[str, Any]:
        """For the catalogue, and so for people."""
        return {
            "method": self.command.split()[0].decode().lower(),
            "pipelining": self.pipelining,
            "data_mode": self.data_mode.decode().lower(),
            "login_limit": self.login_limit,
            "tls": self.uses_tls,
            "utc_offset_minutes": None if self.utc_offset is None else self.utc_offset // 60,
        }
