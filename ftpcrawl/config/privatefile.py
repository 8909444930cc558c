"""Write a file that only its owner can read, whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO


@contextlib.contextmanager
def writing_private(path: Path, *, may_replace: bool = True) -> Iterator[IO[bytes]]:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as new:
        try:
            yield new
            new.flush()
            os.fsync(new.fileno())
            (os.replace if may_replace else os.link)(new.name, path)
        finally:
            Path(new.name).unlink(missing_ok=True)


def write_private(path: Path, data: bytes, *, may_replace: bool = True) -> None:
    with writing_private(path, may_replace=may_replace) as file:
        file.write(data)
