"""Read as text the names in an archive, and descriptive files, which seldom say their charset."""

import functools
import re
from collections.abc import Callable, Sequence

from ftpcrawl.inside.limits import UnreadableError
from ftpcrawl.model import charsets
from ftpcrawl.model.entries import Member
from ftpcrawl.model.names import decode, detected, is_utf8, valid_text

# Zip tools on Windows write the code pages of DOS, of which the format itself names CP437.
_CHOICES = {**charsets.COMMON, "cp437": 0.5, "cp850": 2.5, "cp866": 2, "cp852": 4}
_WORTH_OF_HINT = 2  # it settles a close call, since archives come to a site from anywhere
_SAMPLE_NAMES = 64
_MOST_JUDGED = 2**17  # bytes of names, one by one, since this runs outside the parser's limits
# ANSI colours, and the ^Z that ends a DOS text, with the padding after it.
_DOS_CONTROLS = re.compile(rb"\x1b\[[0-9;]{0,32}[A-Za-z]|(?<![\0\x1a])\x1a[\0\x1a]*\Z")
# A line of descript.ion may end in ^D and a program's own data, which would pass for a binary file.
_PROGRAM_DATA = re.compile(rb"\x04[^\0\r\n]{1,64}(?=[\r\n]|\Z)")
_TIMES = range(2**33)  # that every reader of a time can hold


def members_of(
    items: Sequence[tuple[str | bytes, int, int | None]], charset: str | None, hint: str | None
) -> list[Member]:
    """`charset` is one that the operator has set, and `hint` one that the site's names are in."""
    read = _name_reader([name for name, _, _ in items if isinstance(name, bytes)], charset, hint)
    members = []
    for name, size, mtime in items:
        text = "/".join(map(read, name.split(b"/"))) if isinstance(name, bytes) else name
        # Only now: a backslash's byte is also half of some characters. Windows tools write them.
        parts = re.split(r"[/\\]", valid_text(text))
        path = "/".join(part for part in parts if part not in ("", ".")) or "_"
        members.append(Member(path, size, mtime if mtime and mtime in _TIMES else None))
    return members


def _name_reader(paths: list[bytes], given: str | None, hint: str | None) -> Callable[[bytes], str]:
    """Return a function that gives the text of any one name in these paths."""
    if given:
        return functools.partial(decode, charset=given)
    names = (name for path in paths if not path.isascii() for name in path.split(b"/"))
    legacy = [name for name in dict.fromkeys(names) if not is_utf8(name)]
    if not legacy:
        return bytes.decode
    sample = legacy[:: len(legacy) // _SAMPLE_NAMES + 1]
    choices = charsets.favouring(_CHOICES, hint, _WORTH_OF_HINT)
    if charsets.is_single_byte(found := detected(sample)):  # chardet knows more of those
        choices = {**charsets.favouring(_CHOICES, found, 1), **choices}
    usual = charsets.likeliest(sample, choices)
    texts, judged = {}, 0
    for name in legacy:
        judged += len(name)
        own = charsets.own_charset(name, usual, choices) if judged <= _MOST_JUDGED else usual
        texts[name] = name.decode(own, "replace")
    return lambda name: texts.get(name) or name.decode()


def text_of(data: bytes) -> str:
    import chardet

    data = _DOS_CONTROLS.sub(b"", data)
    encoding = chardet.detect(_PROGRAM_DATA.sub(b"", data), max_bytes=len(data) + 1)["encoding"]
    if not encoding:
        raise UnreadableError("it is not text")
    return data.decode(encoding, "replace").replace("\0", " ").removeprefix("\ufeff")
