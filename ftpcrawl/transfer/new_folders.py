"""The files that a dry run finds for folders which are empty here. They are kept on disk.

One look at such a folder decides all its files, so they need not pass through the table of wanted
files one by one.
"""

import marshal
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

from ftpcrawl.model.entries import FILE, SECOND, Entry
from ftpcrawl.model.local_names import keep_their_names


class NewFolder(NamedTuple):
    site: str
    path: bytes
    local: bytes
    names: list[bytes]
    sizes: list[int]
    times: list[int | None]  # only those that are exact


class NewFolders:
    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(2**20)  # noqa: SIM115
        self.files = self.bytes = 0

    def take(
        self, site: str, path: bytes, local: bytes, entries: list[Entry], most_bytes: int
    ) -> list[Entry]:
        """Keep the plain files, unless any needs another name or more room. Return the rest."""
        files = [entry for entry in entries if entry[1] == FILE and entry[2] is not None]
        names, sizes = [entry[0] for entry in files], [entry[2] or 0 for entry in files]
        if not files or max(sizes) > most_bytes or not keep_their_names(names):
            return entries
        times = [entry[3] if entry[4] == SECOND else None for entry in files]
        packed = marshal.dumps((site, path, local, names, sizes, times))
        self._file.write(len(packed).to_bytes(4) + packed)
        self.files += len(files)
        self.bytes += sum(sizes)
        return [entry for entry in entries if entry[1] != FILE or entry[2] is None]

    def __iter__(self) -> Iterator[NewFolder]:
        self._file.seek(0)
        while length := int.from_bytes(self._file.read(4)):
            yield NewFolder(*marshal.loads(self._file.read(length)))
