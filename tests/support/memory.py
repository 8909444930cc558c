"""A source whose tree is a dict, for testing what stands on the seam with no protocol at all."""

import asyncio
import posixpath
from typing import NamedTuple

from ftpcrawl.model.entries import Entry, Version
from ftpcrawl.model.listings import Listing
from ftpcrawl.model.paths import join, resolved
from ftpcrawl.model.sites.state import Contact, Event
from ftpcrawl.model.sites.traits import Findings
from ftpcrawl.model.source_errors import ChangedError, RefusedError, StoppedError
from ftpcrawl.sources.source import Resolved, Stat, Transfer
from tests.support.files import NOON

_PIECE = 20_000


class File(NamedTuple):
    content: bytes
    mtime: int = NOON


class Link(NamedTuple):
    target: bytes


class MemorySource:
    """`tree` maps each path to a File, a Link or, for a folder, None."""

    slots = connections = 4
    shows_links = True  # or else it shows each as what it leads to, and tells no real paths

    def __init__(self, files):
        """`files` are as `write_files` takes them."""
        self.tree, self.error, self.findings = {b"/": None}, None, Findings()
        self.listed, self.fetched = [], []  # paths, and offsets
        for name, content in files.items():
            self.put(b"/" + name.encode(errors="surrogateescape"), content)

    def put(self, path, content):
        if isinstance(content, str):
            self.tree[path] = Link(content.removeprefix("-> ").encode())
        else:
            self.tree[path] = None if content is None else File(content)
        while (path := posixpath.dirname(path)) not in self.tree:
            self.tree[path] = None

    def real(self, path):
        """Return None if nothing is there."""
        real = b"/"
        for name in filter(None, path.split(b"/")):
            if (child := join(real, name)) not in self.tree:
                return None
            if isinstance(link := self.tree[child], Link):
                child = self.real(resolved(real, link.target))
            if not (real := child):
                return None
        return real

    def is_folder(self, path):
        return self.tree.get(self.real(path), False) is None

    def version(self, path):
        file = self.tree.get(self.real(path))
        return Version(len(file.content), file.mtime) if file else Version(None, None)

    def children(self, folder):
        real = self.real(folder)
        paths = [path for path in self.tree if path != real and posixpath.dirname(path) == real]
        return list(map(self._entry, paths))

    def _entry(self, path):
        name, found = posixpath.basename(path), self.tree[path]
        if isinstance(found, Link) and self.shows_links:
            return Entry(name, "link", None, NOON, "second", found.target)
        if self.is_folder(path):
            return Entry(name, "dir", None, NOON, "second")
        return Entry(name, "file", *self.version(path), "second")

    def batch_size(self, queued, at_least):
        return 50

    def explanation(self):
        return []

    async def check(self):
        await asyncio.sleep(0)
        if self.error:
            raise self.error
        self.findings = Findings(Contact(Event.LOGGED_IN), has_logged_in=True)

    async def has_credential(self):
        return False

    async def list(self, directories, max_entries):
        if self.error:
            return [Listing(each, "failed", str(self.error)) for each in directories], []
        await self.check()
        return [self._listing(each, max_entries) for each in directories], []

    def _listing(self, directory, max_entries):
        self.listed.append(path := directory.path)
        if not self.is_folder(path):
            return Listing(directory, "denied", "no such folder")
        listing = Listing(directory)
        listing.add(self.children(path), max_entries)
        if self.shows_links and self.real(path) != path:
            listing.real = self.real(path)
        return listing

    async def resolve(self, folders):
        await self.check()
        return [
            Resolved(True, self.real(each) if self.shows_links else None)
            if self.is_folder(each)
            else Resolved(False, refusal="no such folder")
            for each in folders
        ]

    async def entry(self, path):
        await self.check()
        folder, name = posixpath.split(path)
        entries = self.children(folder) if self.is_folder(folder) else []
        return next((each for each in entries if each.name == name), None)

    async def stat(self, asked):
        await self.check()
        return [
            Stat(self.version(path), self.is_folder(path), is_missing=not self.real(path))
            for path, *_ in asked
        ]

    async def digest(self, path, size):
        return None

    def fetch(self, path, version, take, start=0, stop=None):
        return MemoryTransfer(self, path, version, take, start, stop)

    def pieces(self, content, start):
        """Yield what it sends. A test overrides this to misbehave."""
        for at in range(start, len(content), _PIECE):
            yield content[at : at + _PIECE]

    def hang_up(self):
        pass

    def close(self, cause=None):
        self.error = self.error or cause or StoppedError("it was closed")


class MemoryTransfer(Transfer):
    def __init__(self, source, path, *arguments):
        super().__init__(*arguments)
        self._source, self._path, self._may_send = source, path, asyncio.Event()
        self.resume()

    async def run(self):
        source = self._source
        await source.check()
        if not (file := source.tree.get(source.real(self._path))):
            raise RefusedError("no such file")
        source.fetched.append(self.start)
        for piece in source.pieces(file.content, self.start):
            await self._may_send.wait()
            await source.check()
            self.deliver(piece)
            if self.is_cut:
                return
        self.check_length()
        if self.version.mtime not in (None, source.version(self._path).mtime):
            raise ChangedError("it changed while it was being fetched")

    def pause(self):
        self._may_send.clear()

    def resume(self):
        self._may_send.set()
