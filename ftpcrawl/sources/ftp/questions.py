"""Ask a session about paths: where they lead, and their types, sizes, exact times and digests."""

import contextlib
import posixpath
import time
from collections.abc import Sequence

from ftpcrawl.model.checksums import Digest, digest_in
from ftpcrawl.model.entries import Entry, Version
from ftpcrawl.model.paths import is_plain
from ftpcrawl.model.urls import is_sendable
from ftpcrawl.sources.ftp.absence import missing_among
from ftpcrawl.sources.ftp.connection.abilities import LIST, LIST_ALL, MLSD, STAT_COMMANDS
from ftpcrawl.sources.ftp.connection.errors import FtpError
from ftpcrawl.sources.ftp.connection.pipeline import bursts
from ftpcrawl.sources.ftp.connection.replies import ENTERED, Reply, working_directory
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.formats.machine import read_facts
from ftpcrawl.sources.ftp.formats.parser import ListingParser
from ftpcrawl.sources.ftp.short_questions import ask_each
from ftpcrawl.sources.ftp.told_values import size_in, time_in
from ftpcrawl.sources.source import Question, Resolved, Stat

UNSENDABLE = "its name has a line break, which FTP cannot send"
_DIGEST_COMMANDS = (b"HASH", b"XSHA256", b"XSHA1", b"XMD5")
_HASHED_PER_SECOND = 10_000_000  # bytes, by a slow server


async def resolve(session: Session, folders: Sequence[bytes]) -> list[Resolved]:
    sendable = list(filter(is_sendable, folders))
    for folder in sendable:
        if not session.abilities.has_entered or 0xFF in folder:
            with contextlib.suppress(FtpError):  # the commands below will meet the same trouble
                await session.enter(folder)  # it learns how the site takes such a path
    session.contents = None
    asked = [_commands_to_resolve(session, folder) for folder in sendable]
    replies = iter(await bursts(session, [command for some in asked for command in some]))
    found = {
        folder: _resolved(folder, {command[:3]: next(replies) for command in commands})
        for folder, commands in zip(sendable, asked, strict=True)
    }
    return [found.get(folder, Resolved(refusal=UNSENDABLE)) for folder in folders]


def _commands_to_resolve(session: Session, folder: bytes) -> list[bytes]:
    commands = [] if session.abilities.lists_by_path else [session.cwd_command(folder), b"PWD"]
    if b"MLST" in session.abilities.features:
        commands.append(b"MLST " + session.argument(folder))
    return commands


def _resolved(folder: bytes, replies: dict[bytes, Reply]) -> Resolved:
    """`replies` are by the first three letters of their commands."""
    entered, here, facts = map(replies.get, (b"CWD", b"PWD", b"MLS"))
    if entered and entered.code >= 400:
        return Resolved(False if entered.code >= 500 else None, refusal=str(entered))
    lines = facts.text.splitlines() if facts and facts.code < 400 else []
    identities = (read_facts(line.lstrip()).get(b"unique") for line in lines)
    return Resolved(
        is_folder=True if entered and entered.code in ENTERED else None,
        real=working_directory(here, folder) if here else None,
        identity=next(filter(None, identities), None),
    )


async def entry(session: Session, path: bytes, method: str) -> Entry | None:
    """Return what the listing of its parent says of a path, if that can be had and shows it."""
    parent, name = posixpath.split(path)
    if not is_sendable(parent) or (await session.enter(parent)).code >= 400:
        return None
    # MLSD comes last, since some servers show a link there as what it leads to.
    for command in STAT_COMMANDS if method == "stat" else (LIST_ALL, LIST, MLSD):
        raw, parser = (await session.list_here(command)).raw, ListingParser(time.time())
        for block in raw.blocks() if raw else ():
            entries = parser.parse(block).entries if name in block else []
            if found := next((each for each in entries if each.name == name), None):
                return found
    return None


async def stat(session: Session, questions: Sequence[Question]) -> list[Stat]:
    await session.learn_escaping(each.path for each in questions)
    doubtful = [each.path for each in questions if each.may_be_folder and is_sendable(each.path)]
    folders = await _folders_among(session, doubtful)
    usual = [each for each in questions if each.path not in folders and _is_usual(each.path)]
    told = dict(zip(usual, await _stats(session, usual), strict=True))
    stats = []
    for question in questions:
        path, listed_size = question.path, question.listed_size
        if path in folders:
            stats.append(Stat(is_folder=True))
            continue
        found = told[question] if question in told else await _stat_unusual(session, path)
        size, mtime = found.version
        if size is None:
            found = found._replace(version=Version(listed_size, mtime))
        elif listed_size not in (None, size) and await _is_another_file(session, path, size):
            found = Stat(refusal="the server takes its name for another file's")
        stats.append(found)
    return stats


def _is_usual(path: bytes) -> bool:
    return is_sendable(path) and not path[-1:].isspace() and 0xFF not in path


async def _folders_among(session: Session, paths: Sequence[bytes]) -> set[bytes]:
    if paths:
        session.contents = None
    replies = await bursts(session, list(map(session.cwd_command, paths)))
    return {path for path, reply in zip(paths, replies, strict=True) if reply.code < 400}


async def _stats(session: Session, questions: Sequence[Question]) -> list[Stat]:
    unsized = [each.path for each in questions if each.needs_size]
    if unsized:  # RFC 3659, section 4: the size depends on the type
        await session.go_binary()
    asked = [(b"MDTM", each.path) for each in questions] + [(b"SIZE", path) for path in unsized]
    replies = await ask_each(session, asked)
    sizes, versions, by_path = iter(replies[len(questions) :]), [], {}
    for each, dated in zip(questions, replies, strict=False):
        sized = next(sizes) if each.needs_size else None
        size = size_in(sized, each.path) if sized else each.listed_size
        versions.append(Version(size, time_in(dated)))
        by_path[each.path] = {b"MDTM": dated, b"SIZE": sized} if sized else {b"MDTM": dated}
    missing = await missing_among(session, by_path)
    pairs = zip(questions, versions, strict=True)
    return [Stat(version, is_missing=each.path in missing) for each, version in pairs]


async def _stat_alone(session: Session, path: bytes) -> Stat:
    return (await _stats(session, [Question(path)]))[0]


async def _stat_unusual(session: Session, path: bytes) -> Stat:
    if not is_sendable(path):
        return Stat(refusal=UNSENDABLE)
    told = await _stat_alone(session, path)
    if told.version == (None, None) and await _learn_doubling(session, path):
        told = await _stat_alone(session, path)
    is_told = path[-1:].isspace() and any(told.version)
    if is_told and await _stat_alone(session, path + b" ") == told:
        return Stat(refusal="the server drops the space that ends its name")
    # The server may have misread the name, and so have looked for another.
    if told.is_missing and await entry(session, path, "auto"):
        return Stat()
    return told


async def _learn_doubling(session: Session, path: bytes) -> bool:
    """True if this path has just shown that the site wants 0xFF twice. See `Session.enter`."""
    if session.abilities.doubles_0xff or 0xFF not in path:
        return False
    told = (await _stat_alone(session, path.replace(b"\xff", b"\xff\xff"))).version
    # Unless the path itself is listed, that answer is about a file with two in its name.
    if told == (None, None) or not await entry(session, path, "auto"):
        return False
    session.abilities.doubles_0xff = True
    return True


async def _is_another_file(session: Session, path: bytes, size: int) -> bool:
    """Return whether a size that is not the listed one is of some other file, and no change."""
    if is_plain(path):
        return False
    listed = await entry(session, path, "auto")
    return not listed or listed.size not in (None, size)


async def digest(session: Session, path: bytes, size: int, timeout: float) -> Digest | None:
    """Return the digest that the server computes, if it offers a command for that."""
    await session.learn_escaping([path])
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
                found := digest_in(last_line, f"the server's {verb.decode()}")
            ):
                return found
        return None
    finally:
        session.control.patience = None


def offers_digests(features: set[bytes]) -> bool:
    return not features.isdisjoint(_DIGEST_COMMANDS)
