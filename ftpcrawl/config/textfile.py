"""Read a text file in whatever encoding its owner's editor chose."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ftpcrawl.errors import UsageError
from ftpcrawl.model import names
from ftpcrawl.model.names import LEGACY_CHARSETS, CharsetGuess, decode

# Excel saves text in the last two for MS-DOS and for the Macintosh.
_CHARSETS = (*LEGACY_CHARSETS, "cp850", "mac-roman")
Judge = Callable[[str], float]  # scores a reading of a file; the right one scores highest


class TextFile(NamedTuple):
    lines: list[str]  # with their ends
    assumed: str | None  # the charset that it was guessed to have, unless it is Unicode


def read_text_file(path: Path, judge: Judge = lambda _: 0) -> TextFile:
    import chardet

    try:
        data = path.expanduser().read_bytes()
        # All of it: the only character that is not ASCII may be on the last line.
        encoding = (chardet.detect(data, max_bytes=len(data) + 1)["encoding"] or "utf-8").lower()
        if encoding.startswith("utf") or encoding == "ascii":
            text, assumed = data.decode(encoding), None
        else:
            text, assumed = _legacy_text(data, encoding, judge)
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', 'not text')}.") from None
    return TextFile(re.split(r"(?<=\n)|(?<=\r)(?!\n)", text), assumed)


def _legacy_text(data: bytes, detected: str, judge: Judge) -> tuple[str, str]:
    """Read each line as a name is, since a list that `ls` made may mix UTF-8 with another."""
    lines, guess = data.splitlines(keepends=True), CharsetGuess()
    for line in lines:
        guess.add(line)
    if not guess.charset:  # it is in seven bits, as ISO 2022 is
        return data.decode(detected), detected
    readings = []
    # Of those that the judge finds equal, the first is taken.
    for charset in dict.fromkeys([guess.charset, names.detected(lines), detected, *_CHARSETS]):
        text = "".join(decode(line, charset) for line in lines)
        if "\ufffd" not in text:
            readings.append((text, charset))
    return max(readings, key=lambda reading: judge(reading[0]))
