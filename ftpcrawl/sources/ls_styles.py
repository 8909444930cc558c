"""Undo what GNU ls does to names for a terminal: quotes, escapes, colours and marks of type.

A name may itself have quotes, so a style is believed only if it fits every name of the listing.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import quote_from_bytes, unquote_to_bytes

from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import Entry
from ftpcrawl.model.names import shown
from ftpcrawl.sources.ftp.formats import unix

_ESCAPE = rb"\\(?:[0-3][0-7]{2}|[abfnrtv \\\"'?:*=>@|])"
_PIECE = rb"""'[^']*+'|\$'(?:[^'\\]|%s)*+'|"(?:[^"\\]|%s)*+"|\\'""" % (_ESCAPE, _ESCAPE)
_QUOTED = rb"(?:%s)++" % _PIECE
# The patterns of a name under each style.
_ALWAYS_QUOTED = _QUOTED  # -Q
_FOR_A_TERMINAL = rb"""(?!'[\w.,+-]*'(?: |$))%s|[^ '"\\]++""" % _QUOTED  # only where needed
_ESCAPED = rb"(?:[^ \\]|%s)++" % _ESCAPE  # -b
_SIGN_OF_QUOTES = re.compile(rb"""['"][/*|=]?$|['"] -> """)
_SIGN_OF_ESCAPES = re.compile(rb"\\(?: |[0-3][0-7]{2})")
_COLOUR = re.compile(rb"\x1b\[[0-9;]*[mK]")
_END_OF_COLOUR = re.compile(rb"\x1b\[0*m")
_CONTROLS = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
_MARKED_FOLDER = re.compile(rb" *d[-rwxsStT]{9}.*/$")
_EXECUTABLE = re.compile(rb" *-[-rwST]*[xst]")
_MARKS = {b"d": b"/", b"l": b"/*|=", b"p": b"|", b"s": b"="}  # of -F, by the mode's first letter


class Style(NamedTuple):
    names: bytes | None = None  # the pattern of a name, unless names are as they are
    has_marks: bool = False

    def header(self, text: bytes) -> bytes:
        """Return the path in a folder's header, which has lost its colon."""
        if self.names == _ESCAPED:
            return _unescaped(text)
        return _unquoted(text) if self.names and re.fullmatch(_QUOTED, text) else text

    def line(self, line: bytes) -> bytes:
        """Return an entry's line as a parser can read it. `entries` must then be applied."""
        line = self.unmarked(line)
        if not (self.names and (parts := _split(line)) and (names := self.match(*parts))):
            return line
        read = _unescaped if self.names == _ESCAPED else _unquoted
        # A slash and a NUL stay, for the parser to judge.
        plain = (quote_from_bytes(read(name), b"/\0").encode() for name in names.groups() if name)
        return parts[0] + b" -> ".join(plain)

    def entries(self, parsed: list[Entry]) -> list[Entry]:
        if not self.names:
            return parsed
        return [
            each._replace(
                name=unquote_to_bytes(each.name),
                target=each.target and unquote_to_bytes(each.target),
            )
            for each in parsed
        ]

    def unmarked(self, line: bytes) -> bytes:
        if not self.has_marks:
            return line
        marks = b"*" if _EXECUTABLE.match(line) else _MARKS.get(line.lstrip()[:1], b"")
        return line[:-1] if line and line[-1] in marks else line

    def match(self, columns: bytes, names: bytes) -> re.Match[bytes] | None:
        """Match a name and any target. A space before them makes up for other names' quotes."""
        target = rb"(?: -> (%s))?" % self.names if columns.lstrip().startswith(b"l") else b""
        return re.fullmatch(rb" ?(%s)%s" % (self.names, target), names)


def without_colours(line: bytes) -> bytes:
    return _COLOUR.sub(b"", line) if 0x1B in line and _END_OF_COLOUR.search(line) else line


def style_of(lines: Callable[[], Iterator[bytes]]) -> Style:
    """Return a listing's style, from its lines without their ends. They may be read again."""
    has_marks = has_quotes = has_escapes = False
    for line in lines():
        has_marks = has_marks or (line.endswith(b"/") and bool(_MARKED_FOLDER.match(line)))
        if 0x27 in line or 0x22 in line:
            has_quotes = has_quotes or bool(_SIGN_OF_QUOTES.search(line) and _split(line))
        if 0x5C in line:
            has_escapes = has_escapes or bool(_SIGN_OF_ESCAPES.search(line))
    patterns = [_ALWAYS_QUOTED, _FOR_A_TERMINAL] * has_quotes + [_ESCAPED] * has_escapes
    for style in (Style(pattern, has_marks) for pattern in patterns):
        entries = filter(None, map(_split, map(style.unmarked, lines())))
        if all(style.match(*parts) for parts in entries):
            if style.names == _FOR_A_TERMINAL:
                _check_alignment(lines())
            return style
    return Style(None, has_marks)


def _check_alignment(lines: Iterable[bytes]) -> None:
    """Where ls quotes some of a folder's names, it puts a space before each of the others."""
    quoted = bare = None
    for line in lines:
        if not line:
            quoted = bare = None
        elif parts := _split(line):
            is_quoted = parts[1].startswith((b"'", b'"'))
            quoted = parts[1] if is_quoted else quoted
            bare = bare or not (is_quoted or parts[1].startswith(b" "))
            if quoted and bare:
                raise UsageError(
                    f"The quotes of {shown(quoted)} may be ls's or the name's own. Make the "
                    "listing again with `ls -lR --quoting-style=c`."
                )


def _split(line: bytes) -> tuple[bytes, bytes] | None:
    """Return an entry's columns, and the rest of its line."""
    if not (found := unix.parse_line(line, 0)):
        return None
    name, target = found[1].name, found[1].target
    start = len(line) - len(name) - (len(b" -> " + target) if target else 0)
    return line[:start], line[start:]


def _unquoted(text: bytes) -> bytes:
    def piece(found: re.Match[bytes]) -> bytes:
        quoted = found[0].removeprefix(b"$")
        if found[0].startswith(b"'"):
            return quoted[1:-1]
        return b"'" if quoted == b"\\'" else _unescaped(quoted[1:-1])

    return re.sub(_PIECE, piece, text)


def _unescaped(text: bytes) -> bytes:
    def byte(found: re.Match[bytes]) -> bytes:
        code = found[0][1:]
        return bytes([int(code, 8) if code.isdigit() else _CONTROLS.get(code[0], code[0])])

    return re.sub(_ESCAPE, byte, text)
