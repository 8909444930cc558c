"""Read a text file in whatever encoding its owner's editor chose."""

import re
from pathlib import Path
from typing import NamedTuple

from ftpcrawl.errors import UsageError


class TextFile(NamedTuple):
    lines: list[str]  # with their ends
    is_unicode: bool  # so its characters are certain, and not a guess


def read_text_file(path: Path) -> TextFile:
    import chardet

    try:
        data = path.expanduser().read_bytes()
        # All of it: the only character that is not ASCII may be on the last line.
        encoding = chardet.detect(data, max_bytes=len(data) + 1)["encoding"] or "utf-8"
        text = data.decode(encoding)
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', 'not text')}.") from None
    return TextFile(re.split(r"(?<=\n)|(?<=\r)(?!\n)", text), encoding.lower().startswith("utf"))
