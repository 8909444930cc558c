"""The folder that files go to. No step below it follows a link, so nothing is written outside."""

import contextlib
import errno
import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ftpcrawl.errors import UsageError

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Destination:
    def __init__(self, path: Path) -> None:
        """Nothing is made until a file needs it."""
        self.path = path.expanduser().resolve()
        if not self._nearest().is_dir():
            raise UsageError(f"{self._nearest()} is not a folder.")

    def open_folder(self, folder: bytes, *, is_made: bool = False) -> int:
        """Return a descriptor of a folder below it, which the caller closes."""
        if is_made:
            os.makedirs(self.path, exist_ok=True)
        descriptor = os.open(self.path, _FOLDER)
        for name in filter(None, folder.split(b"/")):
            parent = descriptor
            try:
                if is_made:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(name, dir_fd=parent)
                descriptor = os.open(name, _FOLDER, dir_fd=parent)
            except NotADirectoryError:
                cause = f"{os.fsdecode(name)} is a link or a file here, and not a folder"
                raise OSError(errno.ENOTDIR, cause) from None
            finally:
                os.close(parent)
        return descriptor

    @contextlib.contextmanager
    def folder_of(self, local: bytes) -> Iterator[int]:
        descriptor = self.open_folder(posixpath.dirname(local))
        try:
            yield descriptor
        finally:
            os.close(descriptor)

    def statuses(self, folder: bytes, names: Sequence[bytes]) -> list[os.stat_result | None]:
        try:
            descriptor = self.open_folder(folder)
        except FileNotFoundError:
            return [None] * len(names)
        try:
            return [status_in(descriptor, name) for name in names]
        finally:
            os.close(descriptor)

    def status(self, local: bytes) -> os.stat_result | None:
        """Return None if nothing is there, or the way there is barred."""
        with contextlib.suppress(OSError), self.folder_of(local) as folder:
            return status_in(folder, posixpath.basename(local))
        return None

    def target_of(self, local: bytes) -> bytes:
        with self.folder_of(local) as folder:
            return os.readlink(posixpath.basename(local), dir_fd=folder)

    def has_folder(self, folder: bytes) -> bool:
        with contextlib.suppress(OSError):
            os.close(self.open_folder(folder))
            return True
        return False

    def remove_empty_folders(self, local: bytes) -> None:
        """Remove those above a path, until one that is not empty raises OSError."""
        while local := posixpath.dirname(local):
            with self.folder_of(local) as parent:
                os.rmdir(posixpath.basename(local), dir_fd=parent)

    def open_file(self, local: bytes) -> int:
        with self.folder_of(local) as folder:
            return os.open(posixpath.basename(local), os.O_RDONLY | os.O_NOFOLLOW, dir_fd=folder)

    def has_nothing_in(self, folder: bytes) -> bool:
        """Return whether a folder below it is known to be missing or empty."""
        try:
            with os.scandir(os.path.join(bytes(self.path), folder)) as entries:
                return not any(entries)
        except OSError as error:
            return isinstance(error, FileNotFoundError)

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._nearest()).free

    def ignores_case(self) -> bool:
        with tempfile.NamedTemporaryFile(dir=self._nearest(), prefix=".ftpcrawl-") as probe:
            path = Path(probe.name)
            return path.with_name(path.name.upper()).exists()

    def _nearest(self) -> Path:
        return next(each for each in (self.path, *self.path.parents) if each.exists())


def status_in(folder: int, name: bytes) -> os.stat_result | None:
    try:
        return os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return None
