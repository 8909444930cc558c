"""Stored passwords are encrypted, with a key that is never in the database."""

import contextlib
import os
import tempfile

from cryptography.fernet import Fernet, InvalidToken

from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.options import Options
from ftpcrawl.sites import to_bytes


def encrypt(options: Options, password: str) -> bytes:
    path = options.home_folder / "key"
    if not (options.key or path.exists()):
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        # Linked into place whole, so that two commands at once end up with one key.
        with (
            tempfile.NamedTemporaryFile(dir=path.parent) as new,
            contextlib.suppress(FileExistsError),
        ):
            new.write(Fernet.generate_key())
            new.flush()
            os.fsync(new.fileno())
            os.link(new.name, path)
    return _cipher(options).encrypt(to_bytes(password))


def decrypt(options: Options, token: bytes) -> str:
    try:
        return _cipher(options).decrypt(token).decode(errors="surrogateescape")
    except (InvalidToken, FileNotFoundError):
        raise FtpcrawlError(
            f"its password was stored with another key than {options.home_folder / 'key'}; set "
            "FTPCRAWL_KEY, or give the password again"
        ) from None


def _cipher(options: Options) -> Fernet:
    try:
        return Fernet(options.key or (options.home_folder / "key").read_bytes().strip())
    except ValueError:
        raise UsageError("FTPCRAWL_KEY, or the file `key` in the home, is not a key.") from None
