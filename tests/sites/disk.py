"""A server's disk that changes at random, for the model-based test."""

import contextlib
import itertools
import os
import posixpath
import shutil
from pathlib import Path

from ftpcrawl.model.paths import is_below_any, is_within
from tests.support.trees import on_disk

FOLDERS = [b"share", b"private", b"new", b"Smith, John", "课件".encode("gbk"), "café".encode()]
ANCHOR = b"/anchor.txt"


class Disk:
    """Each file has a name of its own, and holds that name."""

    def __init__(self, root):
        self.root, self._top, self._names = root, os.fsencode(root), itertools.count()
        self.locked, self.ever_real = set(), {b"/"}

    @contextlib.contextmanager
    def unlocked(self):
        """Only root could otherwise change or read what is below a denied folder."""
        for path in sorted(self.locked):
            os.chmod(self._top + path, 0o755)
        yield
        self.entries = {b"/": ("dir", None), **on_disk(self.root)}
        self.ever_real |= self.entries.keys()
        self.locked &= set(self.folders())
        # ProFTPD leaves out a link that leads into a folder which it may not search.
        links = [path for path, (kind, _) in self.entries.items() if kind == "link"]
        ends = {path: os.path.realpath(self._top + path)[len(self._top) :] for path in links}
        self.unshown = {path for path, end in ends.items() if is_below_any(end, self.locked)}
        for path in sorted(self.locked, reverse=True):
            os.chmod(self._top + path, 0)

    def folders(self):
        return sorted(path for path, (kind, _) in self.entries.items() if kind == "dir")

    def reset(self):
        with self.unlocked():
            for child in self.root.iterdir():
                self._delete(os.fsencode(child))
            self.locked, self.ever_real = set(), {b"/"}
            Path(os.fsdecode(self._top + ANCHOR)).write_bytes(b"anchor.txt")
            for folder in (b"/share", b"/share/new", b"/private", b"/private/" + FOLDERS[4]):
                self._add_file(folder)

    def change(self, chance):
        folder, other = chance.choice(self.folders()), chance.choice(self.folders())
        free = posixpath.join(folder, chance.choice(FOLDERS))
        victim = chance.choice(sorted(self.entries.keys() - {b"/", ANCHOR}) or [None])
        action = chance.choice(
            ["add", "add", "delete", "link", "link", "move", "lock", "empty", "fill"]
        )
        with self.unlocked():
            if action in ("add", "fill") and self.entries.get(free, ("dir",))[0] == "dir":
                for _ in range(110 if action == "fill" and len(self.entries) < 150 else 1):
                    self._add_file(free)
            elif action in ("delete", "link") and victim:
                self._delete(self._top + victim)
                kind, parent = self.entries[victim][0], posixpath.dirname(victim)
                targets = [p for p, e in self.entries.items() if e[0] == kind and p != victim]
                targets = [p for p in sorted(targets) if not is_within(parent, p)] + [b"/nowhere"]
                if action == "link":
                    os.symlink(
                        posixpath.relpath(chance.choice(targets), parent), self._top + victim
                    )
            elif action == "move" and free not in self.entries and not is_within(free, other):
                os.rename(self._top + other, self._top + free)
            elif action == "lock" and folder != b"/":
                self.locked ^= {folder}
            elif action == "empty" and folder != b"/":
                self._delete(self._top + folder)
                os.mkdir(self._top + folder)

    def _add_file(self, folder):
        name = b"f%d.txt" % next(self._names)
        os.makedirs(self._top + folder, exist_ok=True)
        Path(os.fsdecode(self._top + folder + b"/" + name)).write_bytes(name)

    def _delete(self, path):
        is_folder = os.path.isdir(path) and not os.path.islink(path)
        (shutil.rmtree if is_folder else os.unlink)(path)
