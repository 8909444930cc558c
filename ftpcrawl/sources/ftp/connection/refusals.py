"""What a refusal means: an empty directory, a missing path, a denial, a limit or a fault."""

import posixpath
import re

from ftpcrawl.model.listings import DENIED, FAILED, LISTED, Directory, Status
from ftpcrawl.sources.ftp.connection.replies import Reply

NOT_UNDERSTOOD = (500, 501, 502, 504)
_FAULT_CODES = (500, 502, 503, 504, 551, 552)
_DENIAL = re.compile(
    rb"(?i)denied|permission|forbidden|prohibited|privilege|not (?:allowed|permitted)"
)
_FAULT = re.compile(
    rb"""(?ix) internal | (?:server|local)\ error | (?:unknown|i/o|output)\ error | exception
    | unexpected | stale | timed?\ ?out | too\ many\ open | memory | not\ ready | try\ again | busy
    | network | endpoint | host\ is\ down"""
)
_MISSING = rb"no\ such\ file (?:\ or\ directory)? | (?:files?\ )? not\ found"
# All that a server says of an empty directory. What else is "not found" may be a disk or a share.
_SAYS_EMPTY = re.compile(
    rb"""(?ix) \d{3}[ -] (?: (?P<named>.*): \s* )?
    (?: no\ (?:files?|entries|match(?:es|ing\ files)?) (?:\ found)? | (?P<missing>%s)
      | (?:the\ )? (?:directory|folder)\ (?:is\ )? empty | empty (?:\ directory|\ folder)?
    ) \.? \s*"""
    % _MISSING
)
_SAYS_MISSING = re.compile(rb"(?ix)" + _MISSING)
_SAYS_GONE = re.compile(
    rb"(?i)no such|not found|not exist|n't exist|non-?existent|can(?:no|')t find"
)
_LIMIT = re.compile(
    rb"""(?ix) too\ (?:many|high) | maximum | \blimit | exceed | quota | \b(?:over)?load(?:ed)?\b
    | simultaneous | concurrent | at\ a\ time | (?:server|system)\ (?:is\ )? (?:too\ )? busy"""
)
# BSD's servers say "not a plain file" of a missing one too.
_SAYS_THERE = re.compile(
    rb"""(?ix) is\ a\ directory | too\ (?:large|big) | ascii
    | later | temporar | \bin\ use | locked | another\ process"""
)
_SAYS_FAILED = re.compile(rb"(?i)error|abort|fail")  # but vsftpd denies a CWD with "Failed"


def is_denial(reply: Reply) -> bool:
    return bool(_DENIAL.search(reply.text))


def names_a_limit(reply: Reply, path: bytes) -> bool:
    """Return whether it speaks of too many transfers, or of the server's load."""
    return bool(_LIMIT.search(without_echo(reply, path)))


def may_mean_missing(reply: Reply, path: bytes) -> bool:
    """Return whether it is a 550 that gives no other cause than that nothing is there."""
    words = without_echo(reply, path)
    other_causes = (_DENIAL, _FAULT, _LIMIT, _SAYS_THERE)
    return reply.code == 550 and not any(cause.search(words) for cause in other_causes)


def says_missing(reply: Reply, path: bytes) -> bool:
    return may_mean_missing(reply, path) and bool(_SAYS_GONE.search(without_echo(reply, path)))


def without_echo(reply: Reply, path: bytes) -> bytes:
    """Return the server's own words, since a path may hold any."""
    name = posixpath.basename(path)
    echoes = rb"%s|\b%s\b" % (re.escape(path), re.escape(name))
    return re.sub(echoes, b"", reply.text) if name else reply.text


def says_empty(reply: Reply, entered: bytes | None) -> bool:
    """Return whether it says only that there are no entries. Without CWD, "not found" does not."""
    said = _SAYS_EMPTY.fullmatch(reply.text) if reply.code in (450, 550) else None
    if not said or not said["missing"]:
        return bool(said)
    # Twisted names the broken link at which it gave up.
    named = (said["named"] or b"").strip(b"\"'").rstrip(b"*").rstrip(b"/")
    return entered is not None and named in (b"", b".", b"-a", entered.rstrip(b"/"))


def status_after(command: bytes, reply: Reply, directory: Directory) -> Status:
    """Return the status of a directory for which CWD, or a listing command, was refused."""
    if is_denial(reply):
        return DENIED
    name, words = posixpath.basename(directory.path), without_echo(reply, directory.path)
    # After CWD, what is missing is something in it, or the disk under it. And a server may fail to
    # find a foreign name that it has just listed.
    should_exist = command != b"CWD" or (directory.origin == LISTED and not name.isascii())
    is_broken = should_exist and _SAYS_MISSING.search(words)
    is_broken = is_broken or (command != b"CWD" and _SAYS_FAILED.search(words))
    return FAILED if reply.code in _FAULT_CODES or is_broken or _FAULT.search(words) else DENIED
