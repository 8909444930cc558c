"""Find a path on the server: how its names are spelled there, and which of them are links."""

import itertools
import posixpath
from collections.abc import Sequence

from ftpcrawl.model.entries import LINK
from ftpcrawl.model.names import spellings
from ftpcrawl.model.paths import ROOT, Link, is_respelling, join, lineage
from ftpcrawl.model.sites.roots import ANY_TARGET
from ftpcrawl.sources.source import Source


async def refusal_of(source: Source, folder: bytes) -> str | None:
    """Return the server's words if a folder cannot be entered."""
    (found,) = await source.resolve([folder])
    return found.refusal


async def spelling_of(
    source: Source, typed: bytes, charsets: Sequence[str]
) -> tuple[bytes, str | None]:
    """Return the bytes of a folder that was typed as text, and the charset of its last such name.

    A folder that cannot be found in any spelling is returned as it was typed.
    """
    if typed.isascii() or not await refusal_of(source, typed):
        return typed, None
    path, charset = ROOT, None
    for name in filter(None, typed.split(b"/")):
        for spelling, its_charset in spellings(name, charsets).items():
            if name.isascii() or not await refusal_of(source, join(path, spelling)):
                path, charset = join(path, spelling), its_charset or charset
                break
        else:
            return typed, None
    return (typed, None) if await refusal_of(source, path) else (path, charset)


async def links_to(source: Source, folder: bytes) -> set[Link]:
    """Return the links on the way to a folder, the folder itself included.

    Each parent's listing is asked first, since some servers give a link as its own real path.
    """
    links = set()
    for parent, child in itertools.pairwise(lineage(folder)):
        if entry := await source.entry(child):
            if entry.type == LINK:
                links.add((child, entry.target or ANY_TARGET))
            continue
        above, itself = await source.resolve([parent, child])
        expected = join(above.real or parent, posixpath.basename(child))
        if itself.real and itself.real != child and not is_respelling(itself.real, expected):
            links.add((child, itself.real))
    return links
