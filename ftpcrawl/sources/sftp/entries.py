"""Turn the server's paths and attributes into ours, and back."""

import stat

import asyncssh
from asyncssh import SFTPAttrs

from ftpcrawl.model.bases import Base
from ftpcrawl.model.entries import (
    DIR,
    FILE,
    LARGEST_SIZE,
    LINK,
    SECOND,
    Entry,
    EntryType,
    Version,
)
from ftpcrawl.model.urls import HOME
from ftpcrawl.sources.sftp.session import Session

SYSTEM_FOLDERS = (b"/proc", b"/sys", b"/dev")
SPECIAL = "it is a device, a socket or a pipe"
_TYPES: dict[int, EntryType] = {
    asyncssh.FILEXFER_TYPE_REGULAR: FILE,
    asyncssh.FILEXFER_TYPE_UNKNOWN: FILE,  # servers with no file system behind them give no type
    asyncssh.FILEXFER_TYPE_DIRECTORY: DIR,
    asyncssh.FILEXFER_TYPE_SYMLINK: LINK,
}


def on_server(session: Session, path: bytes) -> bytes:
    return Base(HOME, session.home).to_server(path) or path


def type_of(attributes: SFTPAttrs) -> EntryType | None:
    """Return None for a device, a socket or a pipe."""
    return _TYPES.get(attributes.type)


def is_open_folder(attributes: SFTPAttrs) -> bool:
    """Return whether it is a folder that anyone may write to."""
    return type_of(attributes) == DIR and bool((attributes.permissions or 0) & stat.S_IWOTH)


def version_of(attributes: SFTPAttrs) -> Version:
    size = attributes.size
    return Version(size if size is not None and size <= LARGEST_SIZE else None, attributes.mtime)


def entry_of(name: bytes, attributes: SFTPAttrs) -> Entry | None:
    if not (kind := type_of(attributes)):
        return None
    size, mtime = version_of(attributes)
    return Entry(
        name, kind, size if kind == FILE else None, mtime, None if mtime is None else SECOND
    )


async def with_target(session: Session, link: Entry, path: bytes) -> Entry:
    """From one place in the home to another, a target is given as `/~` names it."""
    target, home = await session.target(on_server(session, path)), Base(HOME, session.home)
    if target and home.to_server(path):
        target = home.to_site(target) or target
    return link._replace(target=target)
