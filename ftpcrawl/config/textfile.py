"""Read a text file in whatever encoding its owner's editor chose."""

import re
from pathlib import Path
from typing import NamedTuple

from ftpcrawl.errors import UsageError
from ftpcrawl.model.names import CharsetGuess, decode


class TextFile(NamedTuple):
    lines: list[str]  # with their ends
    is_unicode: bool  # so its characters are certain, and not a guess


def read_text_file(path: Path) -> TextFile:
    import chardet

    try:
        data = path.expanduser().read_bytes()
        # All of it: the only character that is not ASCII may be on the last line.
        encoding = (chardet.detect(data, max_bytes=len(data) + 1)["encoding"] or "utf-8").lower()
        is_unicode = encoding.startswith("utf")
        text = data.decode(encoding) if is_unicode else _legacy_text(data, encoding)
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', 'not text')}.") from None
    return TextFile(re.split(r"(?<=\n)|(?<=\r)(?!\n)", text), is_unicode)


def _legacy_text(data: bytes, detected: str) -> str:
    """Read each line as a name is, since a list that `ls` made may mix UTF-8 with another."""
    lines, guess = data.splitlines(keepends=True), CharsetGuess()
    for line in lines:
        guess.add(line)
    text = "".join(decode(line, guess.charset) for line in lines)
    return text if guess.charset and "\ufffd" not in text else data.decode(detected)
