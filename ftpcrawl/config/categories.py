"""A file's ending and its category."""

import re
import tomllib
from importlib.resources import files
from pathlib import Path

from xxhash import xxh3_128_intdigest

from ftpcrawl.errors import UsageError

OTHER = "other"
_COMPRESSED = {"gz", "bgz", "bz2", "xz", "zst", "lz", "lz4", "lzma", "z"}
_MOST_PARTS = 3
_LONGEST_ENDING = 10
_ENDING = re.compile(r"[^\s./*]+(?:\.[^\s./*]+){0,2}")
_VERSION = re.compile(r"(?:\.\d{1,4}){1,3}$|;\d+$")  # libssl.so.3, film.7z.001, VMS's A.TXT;2


class Categories:
    def __init__(self, home: Path) -> None:
        self.table = _read(files(__package__).joinpath("categories.toml").read_text(), "")
        path = home / "categories.toml"
        try:
            self.table |= _read(path.read_text("utf-8-sig"), str(path))
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            raise UsageError(f"Cannot read {path}: {error}.") from None
        self.names = {*self.table.values(), OTHER}
        # Most names end in one of these, which tells all that there is to tell.
        inner = _COMPRESSED | {ending.rpartition(".")[2] for ending in self.table if "." in ending}
        self._plain = {e: (e, category) for e, category in self.table.items() if e not in inner}
        self.digest = xxh3_128_intdigest(repr(sorted(self.table.items())).encode())

    def classify(self, name: str) -> tuple[str, str]:
        """Return the ending, in lower case and without its first dot, and the category."""
        if name[:1] != "." and (last := name.rpartition("."))[0] and last[2] in self._plain:
            return self._plain[last[2]]
        name = name.lower().lstrip(".")
        if name[-1:].isdigit() and name.rpartition(".")[2] not in self.table:
            unversioned = self._classify(_VERSION.sub("", name))
            if unversioned[0] in self.table or ";" in name:
                return unversioned
        return self._classify(name)

    def _classify(self, name: str) -> tuple[str, str]:
        parts = name.rsplit(".", _MOST_PARTS)[1:]
        if not parts:
            return "", OTHER
        table, last = self.table, parts[-1]
        for start in range(len(parts) - 1):
            ending = ".".join(parts[start:])
            if ending in table:
                return ending, table[ending]
            if last in _COMPRESSED and (inner := ".".join(parts[start:-1])) in table:
                return ending, table[inner]
        if last in table:
            return last, table[last]
        return last if len(last) <= _LONGEST_ENDING and last.isalnum() else "", OTHER


def _read(text: str, path: str) -> dict[str, str]:
    table: dict[str, str] = {}
    for category, endings in tomllib.loads(text).items():
        if not isinstance(endings, list):
            raise UsageError(f'In {path}, {category} must be a list, such as ["pdf", "tar.gz"].')
        category = category.strip().lower()
        category = "documents" if category == "courseware" else category
        for given in endings:
            ending = str(given).strip().lower().lstrip("*.")
            if not _ENDING.fullmatch(ending):
                raise UsageError(f"In {path}, {given!r} is not a file ending.")
            if table.setdefault(ending, category) != category:
                raise UsageError(f"In {path}, {ending} is in both {table[ending]} and {category}.")
    return table
