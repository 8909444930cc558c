"""Read a text file in whatever encoding its owner's editor chose."""

import re
from pathlib import Path

from ftpcrawl.errors import UsageError


def read_lines(path: Path) -> list[str]:
    """With their line ends."""
    import chardet

    try:
        data = path.expanduser().read_bytes()
        text = data.decode(chardet.detect(data)["encoding"] or "utf-8")
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot read {path}: {getattr(error, 'strerror', 'not text')}.") from None
    return re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)
