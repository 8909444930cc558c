"""Find the file that a line of a checksum list means. It has the name that its maker's disk had."""

import functools
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence

from ftpcrawl.model.checksums import Line, subject_of
from ftpcrawl.model.names import NameIndex


def loose_key(name: bytes) -> bytes:
    """Return what is the same for names that differ only in case, or in how accents are stored."""
    if name.isascii():
        return name.lower()
    text = unicodedata.normalize("NFC", name.decode(errors="surrogateescape"))
    return text.casefold().encode(errors="surrogateescape")


class FolderNames:
    """The names in a list's folder. That of a folder ends with a slash, and a link has both."""

    def __init__(self, names: Collection[bytes]) -> None:
        self.names = names

    def path_of(self, listed: bytes) -> tuple[bytes, bool] | None:
        """Return the relative path that a listed name means, and whether it says just that.

        Return None if nothing in the folder has, or leads to, any end of it.
        """
        path = listed.removeprefix(b"./")
        first, slash, _ = path.partition(b"/")
        if first + slash in self.names or first == b"..":
            return posixpath.normpath(path), True
        parts = path.strip().strip(b"\"'").replace(b"\\", b"/").split(b"/")
        last = len(parts) - 1
        for at, part in enumerate(parts):
            if found := self._find(part if at == last else part + b"/"):
                return posixpath.normpath(found + b"/".join(parts[at + 1 :])), False
        return None

    def about_subject(self, lines: Sequence[Line], own_name: bytes) -> Sequence[Line]:
        """Return all the lines of a file like `x.iso.md5`, with `x.iso` where they must mean it."""
        subject = subject_of(own_name)
        if not subject or subject not in self.names:
            return lines
        is_of_one = len({line.name for line in lines}) == 1

        def means_it(name: bytes) -> bool:
            last = posixpath.basename(name)
            # x.fa.gz.md5 may have the digest of what the file unpacks to.
            is_another = last in self.names or (last and subject.startswith(last + b"."))
            return last == subject or (is_of_one and not is_another)

        return [line._replace(name=subject) if means_it(line.name) else line for line in lines]

    def _find(self, name: bytes) -> bytes | None:
        if name in self.names:
            return name
        if alike := self._by_key.get(loose_key(name)):
            return alike[0] if len(alike) == 1 else None
        return None if name.isascii() else self._by_text.find(name)

    @functools.cached_property
    def _by_key(self) -> dict[bytes, list[bytes]]:
        by_key = defaultdict(list)
        for name in self.names:
            by_key[loose_key(name)].append(name)
        return by_key

    @functools.cached_property
    def _by_text(self) -> NameIndex:
        return NameIndex(self.names)
