"""Keep the files that a `get` replaces or prunes, under their own paths in another folder."""

import errno
import itertools
import os
import posixpath
import shutil
import time
from pathlib import Path

from ftpcrawl.model.local_names import partial_name, with_mark
from ftpcrawl.transfer.destination import Destination, status_in


class Backups:
    def __init__(self, folder: Path | None) -> None:
        self._destination = folder and Destination(folder)

    def keep(self, folder: int, local: bytes) -> Path | None:
        """Give a file that is about to go a second name, and return that. Raise OSError otherwise.

        `folder` is a descriptor of the one that it is in. An earlier backup is never replaced.
        """
        if not self._destination:
            return None
        parent, name = posixpath.split(local)
        try:
            target = self._destination.open_folder(parent, is_made=True)
            try:
                kept = _free_name(target, name, os.stat(name, dir_fd=folder, follow_symlinks=False))
                _copy(folder, name, target, kept)
            finally:
                os.close(target)
        except OSError as error:
            raise OSError(errno.EIO, f"no backup could be made: {error.strerror}") from None
        return self._destination.path / os.fsdecode(posixpath.join(parent, kept))


def _free_name(folder: int, name: bytes, status: os.stat_result) -> bytes:
    dated = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(status.st_mtime)).encode()
    numbered = (with_mark(name, b"%s-%d" % (dated, n)) for n in itertools.count(2))
    names = itertools.chain([name, with_mark(name, dated)], numbered)
    return next(each for each in names if not status_in(folder, each))


def _copy(folder: int, name: bytes, target: int, kept: bytes) -> None:
    try:
        os.link(name, kept, src_dir_fd=folder, dst_dir_fd=target, follow_symlinks=False)
    except OSError:  # it is on another disk, or on one without hard links
        hidden = partial_name(kept)
        copy = b"/proc/self/fd/%d/%s" % (target, hidden)
        try:
            shutil.copy2(b"/proc/self/fd/%d/%s" % (folder, name), copy, follow_symlinks=False)
            os.rename(hidden, kept, src_dir_fd=target, dst_dir_fd=target)
        finally:
            Path(os.fsdecode(copy)).unlink(missing_ok=True)
