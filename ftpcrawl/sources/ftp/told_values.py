"""Read the replies to SIZE and MDTM. One that cannot be read means "not known", and no failure."""

import re

from ftpcrawl.model.entries import read_size
from ftpcrawl.sources.ftp.connection.refusals import without_echo
from ftpcrawl.sources.ftp.connection.replies import Reply
from ftpcrawl.sources.ftp.formats.dates import machine_stamp

_PLAIN_SIZE = re.compile(rb"2\d\d +(\d+)(?: bytes?\b.*)?\s*")
_CODES = re.compile(rb"(?m)^2\d\d[ -]")
_NUMBER = re.compile(rb"[(\[]?(?:\w+[=:])?(\d+)[)\];.]?")
_UNIT = re.compile(rb"(?i)\b(?:[kmgt]i?b?|[kmgt]bytes?|(?:kilo|mega|giga)bytes?|blocks?)\b")
# Servers with a year-2000 fault print 19 and then the years since 1900.
_DIGITS = rb"(\d{14}|191\d{12})(?!\d)"
_PLAIN_TIME = re.compile(rb"(?i)(?:^2\d\d[ -]\s*|modify=)" + _DIGITS)
_TIME_AMONG_WORDS = re.compile(rb"\s" + _DIGITS + rb"(?:\.\d+)?(?!\S)")


def size_in(reply: Reply, path: bytes) -> int | None:
    """Return the size, if the reply has just one number, which is whole and counts bytes."""
    if reply.code >= 400:
        return None
    if plain := _PLAIN_SIZE.fullmatch(reply.text):
        return read_size(plain[1])
    words = without_echo(reply._replace(text=_CODES.sub(b"", reply.text)), path)
    numbers = [word for word in words.split() if re.search(rb"\d", word)]
    found = _NUMBER.fullmatch(numbers[0]) if len(numbers) == 1 else None
    return read_size(found[1]) if found and not _UNIT.search(words) else None


def time_in(reply: Reply) -> int | None:
    """Return the time in a reply to MDTM or MLST."""
    if reply.code >= 400:
        return None
    if plain := _PLAIN_TIME.search(reply.text):
        digits = plain[1]
    elif len(found := _TIME_AMONG_WORDS.findall(reply.text)) == 1 and b"=" not in reply.text:
        digits = found[0]
    else:
        return None
    if len(digits) == 15:
        digits = b"%d" % (1900 + int(digits[2:5])) + digits[5:]
    return machine_stamp(digits)[0]
