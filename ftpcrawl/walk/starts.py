"""Find a walk's starts on the server, where they may be spelled otherwise, or be files."""

import contextlib
import posixpath
from collections import defaultdict

from ftpcrawl.model.entries import DIR, FILE, SECOND, Entry
from ftpcrawl.model.listings import DENIED, FAILED, START, Directory, Listing
from ftpcrawl.model.names import spellings
from ftpcrawl.model.paths import ROOT, is_within_any, join
from ftpcrawl.model.source_errors import SourceError
from ftpcrawl.sources.source import Question, giving_up_on_failure
from ftpcrawl.walk.listing_queue import ListingQueue, listings_of
from ftpcrawl.walk.locating import spelling_of
from ftpcrawl.walk.site_walk import SiteWalk


async def respell_starts(walk: SiteWalk) -> dict[bytes, bytes]:
    """Replace each start that was typed as text by the server's bytes, and return those pairs."""
    found = {typed: await _respelled(walk, typed) for typed in walk.starts}
    walk.starts = list(dict.fromkeys(found.values()))
    return {typed: path for typed, path in found.items() if path != typed}


async def _respelled(walk: SiteWalk, typed: bytes) -> bytes:
    path = typed
    with giving_up_on_failure(walk.source):
        path, charset = await spelling_of(walk.source, typed, walk.likely_charsets)
        walk.guess.hint = walk.guess.hint or charset
    return path


async def settle_starts(walk: SiteWalk) -> None:
    """List the starts ahead. With no catalogue one may be a file, which its folder then holds."""
    await respell_starts(walk)
    refused = []
    async for listings in ListingQueue(walk.lister, map(_start, walk.starts)):
        for listing in listings:
            walk.lister.keep_ready(listing)
            if listing.status in (DENIED, FAILED) and listing.directory.path != ROOT:
                refused.append(listing.directory.path)
    if not refused or walk.source.error:
        return
    files = await find_files(walk, refused)
    walk.starts = [start for start in walk.starts if start not in files]
    held: dict[bytes, dict[bytes, Entry]] = defaultdict(dict)
    for folder, entry in files.values():
        if not is_within_any(folder, walk.starts):  # or else the walk gives it
            held[folder][entry.name] = entry
    for folder, entries in held.items():
        walk.lister.keep_ready(Listing(_start(folder), entries=list(entries.values())))
    walk.starts, walk.holders = [*walk.starts, *held], set(held)


async def find_files(walk: SiteWalk, paths: list[bytes]) -> dict[bytes, tuple[bytes, Entry]]:
    """Return the folder and the entry of each of these paths that is listed as no directory."""
    folders = {p: await _respelled(walk, p) for p in set(map(posixpath.dirname, paths))}
    typed_as = {
        join(folders[folder], spelling): (path, charset)
        for path in paths
        for folder, name in [posixpath.split(path)]
        for spelling, charset in spellings(name, walk.likely_charsets).items()
    }
    found: dict[bytes, tuple[bytes, Entry]] = {}
    unshown: set[bytes] = set()  # folders that may have files which they do not list
    async for listing in listings_of(walk.lister, map(_start, set(folders.values()))):
        folder = listing.directory.path
        if listing.status in (DENIED, FAILED) or listing.hides_dot_files:
            unshown.add(folder)
        for entry in listing.entries:
            if not entry.name.isascii():  # one name alone is little to guess a charset from
                walk.guess.add(entry.name)
            path, charset = typed_as.get(join(folder, entry.name), (None, None))
            is_exact = path and posixpath.basename(path) == entry.name
            if path and entry.type != DIR and (is_exact or path not in found):
                found[path] = folder, entry
                walk.guess.hint = walk.guess.hint or charset
    rest = [p for p in paths if p not in found and folders[posixpath.dirname(p)] in unshown]
    return found | await _told_files(walk, rest)


async def _told_files(walk: SiteWalk, paths: list[bytes]) -> dict[bytes, tuple[bytes, Entry]]:
    """Return the same of those that the server, when it is asked, tells of as files."""
    found = {}
    with contextlib.suppress(SourceError):
        asked = [Question(path, may_be_folder=True) for path in paths]
        for path, stat in zip(paths, await walk.source.stat(asked) if asked else (), strict=True):
            (folder, name), (size, mtime) = posixpath.split(path), stat.version
            if size is not None and not stat.is_folder:
                entry = Entry(name, FILE, size, mtime, None if mtime is None else SECOND)
                found[path] = folder, entry
    return found


def _start(path: bytes) -> Directory:
    return Directory(path, origin=START)
