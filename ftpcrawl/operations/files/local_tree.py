"""The local disk as a tree. Its paths are absolute, and it leaves out unfinished downloads."""

import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator

from ftpcrawl.model.entries import DIR, FILE, LINK, Entry
from ftpcrawl.model.listings import PARTIAL
from ftpcrawl.model.local_names import is_partial
from ftpcrawl.model.paths import join
from ftpcrawl.model.tree import Part, Tree, TreeEntry


class LocalTree(Tree):
    def resolve(self, link: TreeEntry, may_see: Callable[[bytes], bool] = bool) -> TreeEntry | None:
        """The system knows where every link leads, however it is written."""
        real = os.path.realpath(link.path)
        found = self.entry(real) if may_see(real) and os.path.exists(link.path) else None
        return found if found and found.type != LINK else None

    def _read_file(self, path: bytes) -> TreeEntry | None:
        folder, name = os.path.split(path)
        if os.path.islink(path):
            return _in_tree(folder, _link(name, path))
        return _in_tree(folder, _file(name, path)) if os.path.isfile(path) else None

    def _read_folders(self, paths: Collection[bytes]) -> Iterable[TreeEntry]:
        return [_listing(path)[0] for path in paths if os.path.isdir(path)]

    def _read_children(self, folders: Collection[bytes]) -> Iterator[TreeEntry]:
        for folder in folders:
            _, files, subfolders = _listing(folder)
            yield from self._read_folders(subfolders)
            yield from (_in_tree(folder, file) for file in files)

    def _read_subtree(self, top: bytes) -> Iterator[TreeEntry]:
        for path, folder, files in self._read_parts(top):
            yield from filter(None, [folder])
            yield from (_in_tree(path, file) for file in files)

    def _read_parts(self, top: bytes) -> Iterator[Part]:
        waiting = [top] if os.path.isdir(top) else []
        while waiting:
            folder, files, subfolders = _listing(waiting.pop())
            yield Part(folder.path, folder, files)
            waiting += subfolders


def _listing(path: bytes) -> tuple[TreeEntry, list[Entry], list[bytes]]:
    """Return a folder with its status, its files and links, and the paths of its subfolders."""
    folder, files, subfolders = TreeEntry(path, os.fsdecode(path), DIR), [], []
    try:
        with os.scandir(path) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    subfolders.append(entry.path)
                elif entry.is_symlink():
                    files.append(_link(entry.name, entry.path))
                elif not is_partial(entry.name):
                    files.append(_file(entry.name, entry.path))
    except OSError as error:
        folder = folder._replace(status=PARTIAL, reason=error.strerror)
    return folder, files, subfolders


def _in_tree(folder: bytes, file: Entry) -> TreeEntry:
    path = join(folder, file.name)
    return TreeEntry(path, path.decode(errors="replace"), file.type, file.size, target=file.target)


def _link(name: bytes, path: bytes) -> Entry:
    return Entry(name, LINK, None, None, None, os.readlink(path))


def _file(name: bytes, path: bytes) -> Entry:
    try:
        status = os.stat(path)
        size = status.st_size if stat.S_ISREG(status.st_mode) else None
    except OSError:
        size = None
    return Entry(name, FILE, size, None, None)
