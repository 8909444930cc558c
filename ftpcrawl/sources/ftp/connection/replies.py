"""The control connection's replies (RFC 959, section 4.2), from bytes in any chunking."""

import re
import string
from typing import NamedTuple

from ftpcrawl.model.names import shown
from ftpcrawl.model.source_errors import LimitError
from ftpcrawl.sources.ftp.connection.errors import FtpError
from ftpcrawl.sources.ftp.formats.raw import MAX_LINE_BYTES, RawListing, check_lines

MAX_REPLY_BYTES = 1024 * 1024  # other than a listing
STATUS_CODES = (211, 212, 213)
ENTERED = (200, 250)
PASSIVE = (227, 229)

_FIRST_LINE = re.compile(
    rb"([1-5]\d\d)(?:([ \t-]|[A-Za-z][a-z]|OK)[^\n]*|\r?)\n"
)  # firmware may omit the space
_LAST_LINE = re.compile(rb"(?m)^([1-5]\d\d)(?: [^\n]*|\r?)\n\Z")
_OTHER_SERVICE = re.compile(rb"SSH-|HTTP/")
_TELNET_REFUSALS = (b"\xff\xfc", b"\xff\xfe")  # WONT and DONT, which no proper reply follows
_TOOK_FOR_TELNET = "the server takes part of the name for a Telnet command"
_EPSV_PORT = re.compile(rb"([!-/:-~])\1\1(\d{1,5})\1")  # RFC 2428, section 3
_PASV_NUMBERS = re.compile(rb"\s*[,.]\s*".join([rb"(\d{1,3})"] * 6))
_QUOTED_PATH = re.compile(rb'2\d\d[^"]*"(/.*)"', re.DOTALL)
_AFTER_LAST_CODE = b" \r\n\t" + string.ascii_letters.encode()


class Reply(NamedTuple):
    code: int
    text: bytes  # every line, but for those in `listing`
    listing: RawListing | None = None  # the middle lines of a status reply
    after_noise: bool = False  # lines with no code came before it

    def __str__(self) -> str:
        return shown(self.text)


OMITTED = Reply(226, b"226 (the server sent no reply)")


class ReplyParser:
    def __init__(self, max_entries: int, closers: set[bytes] | None = None) -> None:
        """`closers` are the pairs of codes that this site is known to open and close with."""
        self._max_entries = max_entries
        self._closers = set() if closers is None else closers
        self.listing_bytes = 0
        self.expect_listings = False
        self._rest = b""  # an unfinished line
        self._noise = 0  # bytes outside any reply, since the last one
        self._code = b""  # of the multi-line reply that is open
        self._text = b""
        self._listing: RawListing | None = None

    def feed(self, data: bytes) -> list[Reply]:
        data = self._rest + data
        if len(data) > MAX_LINE_BYTES:
            check_lines(data)
        replies: list[Reply] = []
        position, end = 0, data.rfind(b"\n") + 1
        while position < end:
            if self._code:
                position = self._continue_block(data, position, end, replies)
            elif line := _FIRST_LINE.match(data, position):
                position = line.end()
                if line[2] == b"-":
                    self._open_block(line[1], line[0])
                else:
                    replies.append(Reply(int(line[1]), line[0], None, self._noise > 0))
                    self._noise = 0
            else:
                position = self._skip_noise(data, position)
        self._rest = data[end:]
        if not self._code and self._rest.startswith(_TELNET_REFUSALS):
            raise FtpError(_TOOK_FOR_TELNET)
        return replies + self.close_block(only_if_usual=True) if self._closers else replies

    def close_block(self, *, only_if_usual: bool = False) -> list[Reply]:
        """End the open reply at its last line, if that has another code of the same class."""
        last = _LAST_LINE.search(self._text) if self._code and not self._listing else None
        if not last or self._rest or last[1][0] != self._code[0]:
            return []
        if only_if_usual and self._code + last[1] not in self._closers:
            return []
        self._closers.add(self._code + last[1])
        self._code, self._noise = b"", 0
        return [Reply(int(last[1]), self._text)]

    def _open_block(self, code: bytes, first_line: bytes) -> None:
        self._code, self._text = code, first_line
        is_listing = self.expect_listings and int(code) in STATUS_CODES
        self._listing = RawListing(self._max_entries) if is_listing else None

    def _continue_block(self, data: bytes, position: int, end: int, replies: list[Reply]) -> int:
        # Only the code that opened a block closes it: its lines may begin with any other.
        last, after_code = position, b" \r\n" if self._listing else _AFTER_LAST_CODE
        while not (data.startswith(self._code, last) and data[last + 3] in after_code):
            last = data.find(b"\n" + self._code, last, end) + 1
            if not last:
                self._add(data[position:end])
                return end
        self._add(data[position:last])
        position = data.index(b"\n", last) + 1
        text = self._text + data[last:position]
        replies.append(Reply(int(self._code), text, self._listing, self._noise > 0))
        self._code, self._listing, self._noise = b"", None, 0
        return position

    def _add(self, lines: bytes) -> None:
        if self._listing:
            prefix = self._code + b"-"  # some servers repeat the code on every line
            if prefix in lines:
                lines = (b"\n" + lines).replace(b"\n" + prefix, b"\n")[1:]
            self._listing.write(lines)
            self.listing_bytes += len(lines)
        else:
            self._text += lines
            _check_size(len(self._text))

    def _skip_noise(self, data: bytes, position: int) -> int:
        end = data.index(b"\n", position) + 1
        if data.startswith(_TELNET_REFUSALS, position):
            raise FtpError(_TOOK_FOR_TELNET)
        if _OTHER_SERVICE.match(data, position):
            raise FtpError(f"it is not an FTP server ({shown(data[position:end])})")
        self._noise += end - position
        _check_size(self._noise)
        return end


def _check_size(size: int) -> None:
    if size > MAX_REPLY_BYTES:
        raise LimitError(f"the server sent a reply of more than {MAX_REPLY_BYTES:,} bytes")


class Offer(NamedTuple):
    port: int
    host: str | None  # it is often wrong, and could be anyone's


def passive_offer(reply: Reply) -> Offer | None:
    """Read a reply to EPSV or PASV: servers answer either with the other's code, or with 200."""
    port, host = 0, None
    if reply.code >= 300:
        return None
    if found := _EPSV_PORT.search(reply.text):
        port = int(found[2])
    elif found := _PASV_NUMBERS.search(reply.text, 3):
        numbers = list(map(int, found.groups()))
        port = numbers[4] * 256 + numbers[5]
        host = ".".join(map(str, numbers[:4])) if numbers[0] and max(numbers) < 256 else None
    return Offer(port, host) if 0 < port < 65_536 else None


def working_directory(reply: Reply, expected: bytes) -> bytes | None:
    """The absolute path in a reply to PWD, if it has one."""
    found = _QUOTED_PATH.match(reply.text)
    if not found:
        return None
    if found[1] == expected:
        return expected
    # Some servers double a quote (RFC 959, appendix II) or a 0xFF (Telnet), and some do not.
    unquoted = found[1].replace(b'""', b'"')
    readings = [found[1], unquoted, unquoted.replace(b"\xff\xff", b"\xff")]
    readings = [path.rstrip(b"/") or b"/" for path in readings]
    # A remark after the path may have quotes of its own.
    is_remarked_on = found[1].startswith(expected.replace(b'"', b'""') + b'" ')
    return expected if expected in readings or is_remarked_on else readings[1]
