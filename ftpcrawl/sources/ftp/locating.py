"""Find a path on the server: how its names are spelled there, and which of them are links."""

import itertools
import posixpath
import time
from collections.abc import Sequence

from ftpcrawl.model.entries import LINK, Entry
from ftpcrawl.model.names import spellings
from ftpcrawl.model.paths import ROOT, Link, join, lineage
from ftpcrawl.model.sites.roots import ANY_TARGET
from ftpcrawl.sources.ftp.connection.abilities import LIST, LIST_ALL, MLSD, STAT_COMMANDS
from ftpcrawl.sources.ftp.connection.replies import working_directory
from ftpcrawl.sources.ftp.connection.session import Session
from ftpcrawl.sources.ftp.formats.parser import ListingParser
from ftpcrawl.sources.ftp.listing.lister import is_respelling


async def spelling_of(
    session: Session, typed: bytes, charsets: Sequence[str]
) -> tuple[bytes, str | None]:
    """Return the bytes of a folder that was typed as text, and the charset of its last such name.

    A folder that cannot be found in any spelling is returned as it was typed.
    """
    path, charset = ROOT, None
    if (await session.enter(typed)).code < 400:
        return typed, None
    for name in filter(None, typed.split(b"/")):
        for spelling, its_charset in spellings(name, charsets).items():
            if name.isascii() or (await session.enter(join(path, spelling))).code < 400:
                path, charset = join(path, spelling), its_charset or charset
                break
        else:
            return typed, None
    return (path, charset) if (await session.enter(path)).code < 400 else (typed, None)


async def links_to(session: Session, folder: bytes, method: str) -> set[Link]:
    """Return the links on the way to a folder, the folder itself included.

    Each parent's listing is asked first, since the PWD of some servers does not resolve links.
    """
    links = set()
    for parent, child in itertools.pairwise(lineage(folder)):
        if entry := await entry_at(session, child, method):
            if entry.type == LINK:
                links.add((child, entry.target or ANY_TARGET))
            continue
        expected = join(await _real_path(session, parent), posixpath.basename(child))
        real = await _real_path(session, child)
        if real != child and not is_respelling(real, expected):
            links.add((child, real))
    return links


async def entry_at(session: Session, path: bytes, method: str) -> Entry | None:
    """Return what the listing of its parent says of a path, if that can be had and shows it."""
    parent, name = posixpath.split(path)
    if (await session.enter(parent)).code >= 400:
        return None
    # MLSD comes last, since some servers show a link there as what it leads to.
    for command in STAT_COMMANDS if method == "stat" else (LIST_ALL, LIST, MLSD):
        raw, parser = (await session.list_here(command)).raw, ListingParser(time.time())
        for block in raw.blocks() if raw else ():
            entries = parser.parse(block).entries if name in block else []
            if found := next((entry for entry in entries if entry.name == name), None):
                return found
    return None


async def _real_path(session: Session, folder: bytes) -> bytes:
    if (await session.enter(folder)).code >= 400 or session.abilities.lists_by_path:
        return folder
    (reply,) = await session.control.ask(b"PWD")
    return working_directory(reply, folder) or folder
