"""The control connection's replies (RFC 959, section 4.2), from bytes in any chunking."""

import re
from typing import NamedTuple

from ftpcrawl.ftp.errors import FtpError
from ftpcrawl.listing.raw import MAX_LINE_BYTES, LimitError, RawListing, check_lines
from ftpcrawl.model.names import printable

MAX_REPLY_BYTES = 1024 * 1024  # other than a listing
STATUS_CODES = (211, 212, 213)
ENTERED = (200, 250)
PASSIVE = (227, 229)

_FIRST_LINE = re.compile(rb"([1-5]\d\d)(?:([ -])[^\n]*|\r?)\n")
_OTHER_SERVICE = re.compile(rb"SSH-|HTTP/")
_EPSV_PORT = re.compile(rb"([!-/:-~])\1\1(\d{1,5})\1")  # RFC 2428, section 3
_PASV_PORT = re.compile(rb"(?:\d{1,3}, ?){4}(\d{1,3}), ?(\d{1,3})")
_QUOTED_PATH = re.compile(rb'257[ -][^"]*"(/.*)"', re.DOTALL)
_SHOWN_CHARACTERS = 300


class Reply(NamedTuple):
    code: int
    text: bytes  # every line, but for those in `listing`
    listing: RawListing | None = None  # the middle lines of a status reply
    after_noise: bool = False  # lines with no code came before it

    def __str__(self) -> str:
        return shown(self.text)


def shown(text: bytes) -> str:
    """What a server said, as one short line that is safe to print."""
    return printable(" ".join(text[:4096].decode(errors="replace").split()))[:_SHOWN_CHARACTERS]


class ReplyParser:
    def __init__(self, max_entries: int) -> None:
        self._max_entries = max_entries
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
        return replies

    def _open_block(self, code: bytes, first_line: bytes) -> None:
        self._code, self._text = code, first_line
        is_listing = self.expect_listings and int(code) in STATUS_CODES
        self._listing = RawListing(self._max_entries) if is_listing else None

    def _continue_block(self, data: bytes, position: int, end: int, replies: list[Reply]) -> int:
        # Only the code that opened a block closes it: its lines may begin with any other.
        last = position
        while not (data.startswith(self._code, last) and data[last + 3] in b" \r\n"):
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
        else:
            self._text += lines
            _check_size(len(self._text))

    def _skip_noise(self, data: bytes, position: int) -> int:
        end = data.index(b"\n", position) + 1
        if _OTHER_SERVICE.match(data, position):
            raise FtpError(f"it is not an FTP server ({shown(data[position:end])})")
        self._noise += end - position
        _check_size(self._noise)
        return end


def _check_size(size: int) -> None:
    if size > MAX_REPLY_BYTES:
        raise LimitError(f"the server sent a reply of more than {MAX_REPLY_BYTES:,} bytes")


def passive_port(reply: Reply) -> int | None:
    """The port in a reply to EPSV or PASV: servers answer either with the other's code.

    The address in a 227 is ignored. It is often wrong, and could name another host.
    """
    port = 0
    if reply.code == 229 and (found := _EPSV_PORT.search(reply.text)):
        port = int(found[2])
    elif reply.code == 227 and (found := _PASV_PORT.search(reply.text, 4)):
        port = int(found[1]) * 256 + int(found[2])
    return port if 0 < port < 65_536 else None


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
