"""Read the JSON index of nginx, or of Caddy, one entry at a time."""

import codecs
import json
import re
from collections.abc import Callable
from typing import Any

from ftpcrawl.model.entries import LARGEST_SIZE
from ftpcrawl.sources.http.pages.evidence import NoIndexError
from ftpcrawl.sources.http.pages.rows import Row, is_name, read_time

_BETWEEN = re.compile(r"[\s,]*")
_LONGEST_ENTRY = 65_536  # characters
_NO_INDEX = "its JSON is no directory index"


class JsonIndex:
    def __init__(self, add: Callable[[Row], None]) -> None:
        self._add = add
        # nginx writes a name's bytes as they are, which need not be UTF-8.
        self._text_of = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode
        self._decode = json.JSONDecoder(strict=False).raw_decode
        self._rest = ""
        self._has_begun = False

    def feed(self, data: bytes) -> None:
        text = self._rest + self._text_of(data)
        if not self._has_begun and (text := text.lstrip()):
            if not text.startswith("["):
                raise NoIndexError(_NO_INDEX)
            text, self._has_begun = text[1:], True
        at = 0
        while gap := _BETWEEN.match(text, at):
            try:
                entry, at = self._decode(text, gap.end())
            except (ValueError, RecursionError):  # the rest of it is still to come
                break
            self._add(_row_of(entry))
        self._rest = text[at:]
        if len(self._rest) > _LONGEST_ENTRY:
            raise NoIndexError(_NO_INDEX)

    def close(self) -> None:
        if self._rest.strip() != "]":
            raise NoIndexError(_NO_INDEX)


def _row_of(entry: Any) -> Row:
    try:
        is_folder = entry["type"] == "directory" if "type" in entry else entry["is_dir"] is True
        name = entry["name"].removesuffix("/").encode(errors="surrogateescape")
        time, size = read_time(entry.get("mtime") or entry["mod_time"]), entry.get("size")
    except (TypeError, KeyError, AttributeError, UnicodeError):
        raise NoIndexError(_NO_INDEX) from None
    if not is_name(name):
        raise NoIndexError(_NO_INDEX)
    is_size = type(size) is int and 0 <= size <= LARGEST_SIZE
    return Row(name, is_folder, time, size if is_size else None)
