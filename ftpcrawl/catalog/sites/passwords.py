"""Stored passwords are encrypted, with a key that is never in the database."""

import contextlib
import hmac
from dataclasses import replace

from cryptography.fernet import Fernet, InvalidToken

from ftpcrawl.catalog.db.connection import Catalog
from ftpcrawl.config.options import Options
from ftpcrawl.config.privatefile import write_private
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.urls import to_bytes


def key_of(options: Options) -> bytes:
    """Return the key, which is made when it is first needed."""
    path = options.home_folder / "key"
    if not (options.key or path.exists()):
        with contextlib.suppress(FileExistsError):  # another command has just made one
            write_private(path, Fernet.generate_key(), may_replace=False)
    return options.key.encode() or path.read_bytes().strip()


def derived_secret(options: Options, purpose: str) -> str:
    """Return a secret that is the same wherever the key is, and is no help in finding the key."""
    _cipher(options)
    return hmac.digest(key_of(options), purpose.encode(), "sha256").hex()


def encrypt(options: Options, password: str) -> bytes:
    return _cipher(options).encrypt(to_bytes(password))


def decrypt(options: Options, token: bytes) -> str:
    if options.key or (options.home_folder / "key").exists():
        with contextlib.suppress(InvalidToken):
            return _cipher(options).decrypt(token).decode(errors="surrogateescape")
    raise FtpcrawlError(
        f"its password was stored with another key than {options.home_folder / 'key'}; set "
        "FTPCRAWL_KEY, or give the password again"
    )


def encrypt_anew(catalog: Catalog, old_key: str) -> None:
    """Put the passwords that are under the old key under this home's. The others stay."""
    old = replace(catalog.options, key=old_key)
    for collection in (catalog.sites, catalog.database.proposals, catalog.database.watches):
        for each in collection.find({"password": {"$type": "binData"}}):
            try:
                password = decrypt(old, each["password"])
            except FtpcrawlError:
                continue
            token = encrypt(catalog.options, password)
            collection.update_one(
                {"_id": each["_id"]}, {"$set": {"password": token}, "$inc": {"version": 1}}
            )


def _cipher(options: Options) -> Fernet:
    try:
        return Fernet(key_of(options))
    except ValueError:
        raise UsageError("FTPCRAWL_KEY, or the file `key` in the home, is not a key.") from None
