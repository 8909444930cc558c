"""Read as text the names in an archive, and descriptive files, which seldom say their charset."""

import re
from collections.abc import Sequence

from ftpcrawl.inside.limits import UnreadableError
from ftpcrawl.model.entries import Member
from ftpcrawl.model.names import CharsetGuess, is_utf8, valid_text

_DOS = "cp437"  # what the zip format says that an unflagged name is in
_DOS_LETTERS = bytes([*range(0x80, 0x9B), *range(0xA0, 0xA6), 0xE1])
# ANSI colours, and the ^Z that ends a DOS text, with the padding after it.
_DOS_CONTROLS = re.compile(rb"\x1b\[[0-9;]{0,32}[A-Za-z]|(?<![\0\x1a])\x1a[\0\x1a]*\Z")
_TIMES = range(2**33)  # that every reader of a time can hold


def members_of(
    items: Sequence[tuple[str | bytes, int, int | None]], charset: str | None, hint: str | None
) -> list[Member]:
    """`charset` is one that the operator has set, and `hint` one that the site's names are in."""
    legacy = [name for name, _, _ in items if isinstance(name, bytes) and not is_utf8(name)]
    charset, is_legacy = charset or _guess(legacy, hint), set(legacy).__contains__
    members = []
    for name, size, mtime in items:
        if isinstance(name, bytes):
            name = name.decode(charset if is_legacy(name) else "utf-8", "replace")
        # Only now: a backslash's byte is also half of some characters. Windows tools write them.
        parts = re.split(r"[/\\]", valid_text(name))
        path = "/".join(part for part in parts if part not in ("", ".")) or "_"
        members.append(Member(path, size, mtime if mtime and mtime in _TIMES else None))
    return members


def _guess(names: list[bytes], hint: str | None) -> str:
    """A few accented letters among plain ones are from DOS. A Chinese name has none of those."""
    letters = re.sub(rb"\.[^./]*$|[^A-Za-z\x80-\xff]", b"", b"\n".join(names), flags=re.MULTILINE)
    high = re.sub(rb"[A-Za-z]", b"", letters)
    if not high.translate(None, _DOS_LETTERS) and 3 * len(high) <= len(letters):
        return _DOS
    guess = CharsetGuess(hint=hint)
    for name in names:
        guess.add(name)
    return guess.charset or hint or "gb18030"  # names that are UTF-8 only by chance are GBK


def text_of(data: bytes) -> str:
    import chardet

    data = _DOS_CONTROLS.sub(b"", data)
    encoding = chardet.detect(data, max_bytes=len(data) + 1)["encoding"]
    if not encoding:
        raise UnreadableError("it is not text")
    return data.decode(encoding, "replace").replace("\0", " ").removeprefix("\ufeff")
