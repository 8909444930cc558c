"""Ask a server about files: their sizes, exact times and digests, and whether they are folders."""

import re
from collections.abc import Sequence

from ftpcrawl.model.checksums import Digest, digest_in
from ftpcrawl.model.entries import Version, read_size
from ftpcrawl.model.source_errors import RefusedError
from ftpcrawl.model.urls import is_sendable
from ftpcrawl.sources.ftp.connection.errors import FtpError, OutOfStepError
from ftpcrawl.sources.ftp.connection.pipeline import bursts
from ftpcrawl.sources.ftp.connection.replies import Reply
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.listing.lister import has_odd_name
from ftpcrawl.sources.ftp.listing.times import time_in
from ftpcrawl.sources.ftp.locating import entry_at

_SIZE = re.compile(rb"213 +(\d+)\b")
_DIGEST_COMMANDS = (b"HASH", b"XSHA256", b"XSHA1", b"XMD5")
_HASHED_PER_SECOND = 10_000_000  # bytes, by a slow server


def may_be_misread(path: bytes) -> bool:
    """Return whether some server would take this path for another."""
    return not path.isascii() or has_odd_name(path)


async def go_binary(session: Session) -> None:
    if not session.is_binary:
        (reply,) = await session.control.ask(b"TYPE I")
        if reply.code >= 400:
            raise FtpError(f"it will not send files unchanged ({reply})")
        session.is_binary = True


async def are_folders(session: Session, paths: Sequence[bytes]) -> list[bool]:
    session.contents = None
    replies = await bursts(session, list(map(session.cwd_command, paths)))
    return [reply.code < 400 for reply in replies]


async def versions(session: Session, files: Sequence[tuple[bytes, int | None]]) -> list[Version]:
    """`files` are paths, each with its size if a listing has just told that."""
    unsized = [path for path, size in files if size is None]
    if unsized:  # RFC 3659, section 4: the size depends on the type
        await go_binary(session)
    commands = [b"MDTM " + session.argument(path) for path, _ in files]
    commands += [b"SIZE " + session.argument(path) for path in unsized]
    replies = await bursts(session, commands)
    if odd := next((reply for reply in replies if reply.code < 400 and reply.code != 213), None):
        raise OutOfStepError(f"SIZE or MDTM got an unexpected reply ({odd})")
    sizes = map(_size_in, replies[len(files) :])
    return [
        Version(next(sizes) if size is None else size, time_in(reply))
        for (_, size), reply in zip(files, replies, strict=False)
    ]


async def version_of(session: Session, path: bytes, listed_size: int | None) -> Version:
    """Ask about one file with every precaution. Raise RefusedError if another would be sent."""
    if not is_sendable(path):
        raise RefusedError("its name has a line break, which FTP cannot send")
    abilities = session.abilities
    (told,) = await versions(session, [(path, None)])
    if told == (None, None) and 0xFF in path:  # see Session.enter
        abilities.doubles_0xff = not abilities.doubles_0xff
        (told,) = await versions(session, [(path, None)])
        abilities.doubles_0xff ^= told == (None, None)
    if (
        path[-1:].isspace()
        and await versions(session, [(path + b" ", None)]) == [told]
        and any(told)
    ):
        raise RefusedError("the server drops the space that ends its name")
    if may_be_misread(path) and None not in (listed_size, told.size) and told.size != listed_size:
        entry = await entry_at(session, path, "auto")
        if not entry or entry.size != told.size:
            raise RefusedError("the server takes its name for another file's")
    return told._replace(size=listed_size) if told.size is None else told


async def digest_of(session: Session, path: bytes, size: int, timeout: float) -> Digest | None:
    """Return the digest that the server computes, if it offers a command for that."""
    argument = session.argument(path)
    session.control.patience = timeout + size / _HASHED_PER_SECOND
    try:
        for verb in (each for each in _DIGEST_COMMANDS if each in session.abilities.features):
            # The older commands take a range after the path.
            is_quoted = verb != b"HASH" and b" " in argument
            line = b'%s "%s"' % (verb, argument) if is_quoted else b"%s %s" % (verb, argument)
            (reply,) = await session.control.ask(line)
            last_line = reply.text.splitlines()[-1].replace(path, b"")
            if reply.code < 400 and (
                digest := digest_in(last_line, f"the server's {verb.decode()}")
            ):
                return digest
        return None
    finally:
        session.control.patience = None


def offers_digests(features: set[bytes]) -> bool:
    return not features.isdisjoint(_DIGEST_COMMANDS)


def _size_in(reply: Reply) -> int | None:
    found = _SIZE.match(reply.text)
    return read_size(found[1]) if found else None
