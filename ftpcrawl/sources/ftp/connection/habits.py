"""How a site's replies depart from RFC 959, as far as its sessions have shown.

Firmware misnumbers replies and leaves them out, while other servers send two to one command. Only
silence tells these apart, so each habit costs one short wait, and is then known to every session.
"""

import re
from collections import Counter

from ftpcrawl.sources.ftp.connection.replies import ENTERED, PASSIVE, STATUS_CODES, Reply

TRANSFER_VERBS = (b"LIST", b"MLSD", b"RETR")
# By a command's first four bytes. The first code is the one that a misnumbered reply stands for.
_SUCCESS_CODES = {
    b"AUTH": (234, 334),
    b"USER": (331, 230, 232, 332),
    b"PASS": (230, 202, 332),
    b"ACCT": (230, 202, 331),
    b"FEAT": (211,),
    b"CWD ": ENTERED,
    b"PWD": (257,),
    b"MDTM": (213,),
    b"SIZE": (213,),
    b"REST": (350,),
    b"MLST": (250,),
    b"STAT": STATUS_CODES,
    **dict.fromkeys([b"HASH", b"XMD5", b"XSHA"], (213, 250, 251, 200)),
    **dict.fromkeys([b"PBSZ", b"PROT", b"OPTS", b"TYPE", b"PORT", b"EPRT"], (200, 202)),
    **dict.fromkeys([b"EPSV", b"PASV"], PASSIVE),
    **dict.fromkeys(TRANSFER_VERBS, (226,)),
}
# A wrong guess at these would pass for TLS, a listing or a resumed file.
_NEVER_GUESSED = (b"AUTH", b"PROT", b"STAT", b"REST")
# Commands that can be done without, and how often each may cost a connection. One could be chance,
# which is of no harm where another command does as well.
_ABOUT_A_PATH = (b"MDTM", b"SIZE", b"MLST")
_STRIKES = {b"EPSV": 1, b"PASV": 1, **dict.fromkeys([b"FEAT", b"OPTS", *_ABOUT_A_PATH], 2)}
# These are the answer under any code. A 202 says that the command is not there (RFC 959).
_VALUES = {
    b"MDTM": re.compile(rb"2\d\d +\d{14,15}(?:\.\d+)?\s*|202 .*", re.DOTALL),
    b"SIZE": re.compile(rb"2\d\d +-?\d{1,13}\s*|202 .*", re.DOTALL),
}
_USUAL_SECOND_REPLIES = (226, 250)


class Habits:
    def __init__(self) -> None:
        self.closers: set[bytes] = set()  # see ReplyParser
        self.omits_final_reply = False  # of a transfer
        self.strikes = Counter[bytes]()
        self.most_fatal_paths = 2  # before the command is blamed, and not the paths
        self._fatal_lines = Counter[bytes]()  # commands about a path, which may be to blame
        self._answered: set[bytes] = set()  # verbs that have had a proper reply
        self._misnumbered: set[tuple[bytes, int]] = set()

    def answer_to(self, verb: bytes, reply: Reply, *, is_in_transfer: bool) -> Reply | None:
        """Return a success as the verb's own, or None if it seems meant for an earlier command."""
        expected = _SUCCESS_CODES[verb]
        # 250 ends a transfer on some servers, and is a second reply to CWD on others.
        if reply.code in expected or (reply.code == 250 and is_in_transfer):
            self._answered.add(verb)
            return reply
        is_a_value = verb in _VALUES and _VALUES[verb].fullmatch(reply.text)
        if is_a_value or (verb, reply.code) in self._misnumbered:
            return reply._replace(code=expected[0])
        return None

    def may_be_irregular(self, verb: bytes, skipped: Reply | None) -> bool:
        if verb in _VALUES and skipped and skipped.code not in _USUAL_SECOND_REPLIES:
            return True  # it may be so for some files only
        return verb not in self._answered and verb not in _NEVER_GUESSED

    def accept(self, verb: bytes, code: int) -> None:
        self._misnumbered.add((verb, code))

    def is_untried_option(self, verb: bytes) -> bool:
        return verb in _STRIKES and verb not in self._answered

    def pardon_passive_modes(self) -> None:
        del self.strikes[b"EPSV"], self.strikes[b"PASV"]

    def note_fatal(self, line: bytes) -> None:
        """Count a command that has cost a connection. One path is only one strike for its verb."""
        verb = line[:4]
        if verb in _ABOUT_A_PATH:
            self._fatal_lines[line] += 1
        if self._fatal_lines[line] <= 1:
            self.strikes[verb] += 1

    def avoids(self, line: bytes) -> bool:
        verb = line[:4]
        if not self.is_untried_option(verb):
            return False
        most = self.most_fatal_paths if verb in _ABOUT_A_PATH else _STRIKES[verb]
        return self.strikes[verb] >= most or self._fatal_lines[line] >= _STRIKES[verb]
