"""Servers in memory that change, fail and lie, for the model-based test.

Each file is one server's, at one real path, in one version. Its name and its bytes hold a marker
that no other file has, so any leak of it can be found by looking for that.
"""

import itertools
import posixpath
import re
import time
from dataclasses import dataclass, field, replace

from ftpcrawl.model.entries import Version
from ftpcrawl.model.listings import MAYBE_UNREADABLE, UNENDED, Listing
from ftpcrawl.model.paths import is_below_any, is_within, is_within_any, join
from ftpcrawl.model.sites.state import Contact, Event
from ftpcrawl.model.sites.traits import Findings, Traits
from ftpcrawl.model.source_errors import RefusedError, SiteLostError
from tests.support.files import NOON
from tests.support.memory import File, Link, MemorySource, MemoryTransfer

MARKER = re.compile(rb"zq[g-p]+qz")
FOREIGN = b"FOREIGN"
UTF8_NAMES = ["report.txt", "Dvořák à Paris.pdf", "re\u0301sume\u0301.pdf", "笔记.txt"]
LEGACY_NAMES = {"gbk": "数据结构与算法讲义.doc", "cp1251": "Теория вероятностей.doc"}
DISKS = [b"/share/diskone", b"/share/disktwo", b"/share/disksix"]
_FILES_ON_A_DISK = 36  # too few to be held for one disk, and enough for all three
LARGER_THAN_ANY_DISK = 10**16


@dataclass(frozen=True)
class Habits:
    greeting: str = "Hello"
    shows_links: bool = True
    lists_seconds: bool = True  # or else only minutes
    lists_denied_as_empty: bool = False
    takes_offsets_late: bool = False  # for the transfer after the one that they were meant for
    charset: str = "gbk"


@dataclass
class Server:
    habits: Habits
    tag: bytes = b"ours"
    tree: dict = field(default_factory=lambda: {b"/": None})  # as a MemorySource has it
    # Faults, which leave `tree` as the truth.
    is_down: bool = False
    denied: set = field(default_factory=set)
    unmounted: set = field(default_factory=set)  # folders that show nothing
    cut: set = field(default_factory=set)  # entries that listings break off before
    unreadable: set = field(default_factory=set)  # files
    huge: set = field(default_factory=set)
    trap: tuple | None = None  # a file, and the link that it becomes once it is being opened

    def write(self, path, mtime, *, copies=4):
        """Make the file, or its next version, which has the same size unless `copies` differs."""
        marker, old = MARKER.search(path)[0], self.tree.get(path)
        version = int(old.content[-4:-1]) + 1 if old else 0
        line = b"%s %s %%d v%03d\n" % (self.tag, marker, version)
        self.tree[path] = File(b"".join(line % n for n in range(copies)), mtime)
        while (path := posixpath.dirname(path)) not in self.tree:
            self.tree[path] = None

    def delete(self, top):
        self.tree = {path: each for path, each in self.tree.items() if not is_within(path, top)}
        self.denied &= self.tree.keys()

    def paths(self, kind):
        return sorted(path for path, each in self.tree.items() if isinstance(each, kind))

    def as_shown(self):
        """Return the tree as a crawl that follows no link would find it, were there no faults."""
        if self.habits.shows_links:
            return dict(self.tree)
        shown = {path: each for path, each in self.tree.items() if not isinstance(each, Link)}
        for link in self.paths(Link):
            target = posixpath.normpath(join(posixpath.dirname(link), self.tree[link].target))
            behind = {p: each for p, each in self.tree.items() if is_within(p, target)}
            shown |= {link + path.removeprefix(target): each for path, each in behind.items()}
        return shown

    def heal(self):
        self.is_down, self.trap = False, None
        self.denied, self.unmounted, self.cut = set(), set(), set()


class World:
    """The site's own server, and whichever server has its address now."""

    def __init__(self, habits, *, has_disks):
        self.owner = self.at_address = Server(habits)
        self.real_paths = {}  # by marker
        self._numbers = itertools.count()
        self.anchors = [self.add_file(b"/share", 0, NOON) for _ in range(3)]
        for folder in (b"/share/lab", b"/staff", b"/staff/private"):
            self.add_file(folder, 1, NOON)
        for disk, _ in itertools.product(DISKS if has_disks else (), range(_FILES_ON_A_DISK)):
            self.add_file(disk, 0, NOON)

    def new_path(self, folder, kind):
        """The marker has no digit, since names that differ only in those are taken for a series."""
        letters = bytes(ord("g") + int(digit) for digit in str(next(self._numbers)))
        charset = self.owner.habits.charset
        names = [*(name.encode() for name in UTF8_NAMES), LEGACY_NAMES[charset].encode(charset)]
        marker = b"zq%sqz" % letters
        self.real_paths[marker] = path = join(folder, b"%s %s" % (marker, names[kind % len(names)]))
        return path

    def add_file(self, folder, kind, mtime=None):
        self.owner.write(path := self.new_path(folder, kind), mtime or int(time.time()))
        return path

    def hand_address_on(self, habits, names_in_common):
        self.at_address = stranger = Server(habits, FOREIGN)
        own = [self.new_path(folder, 0) for folder in (b"/", b"/share", b"/share/payroll")]
        for path in own:
            del self.real_paths[MARKER.search(path)[0]]
        for path in (*own, *names_in_common):
            stranger.write(path, int(time.time()), copies=3)

    def open_source(self, login, known, *, for_files):
        return _Source(self)


class _Source(MemorySource):
    """Its connections reach whichever server has the address at the moment."""

    def __init__(self, world):
        self._world, self._late_offset = world, 0
        self.error, self.findings, self.listed, self.fetched = None, Findings(), [], []

    @property
    def server(self):
        return self._world.at_address

    @property
    def shows_links(self):
        return self.server.habits.shows_links

    @property
    def tree(self):
        server = self.server
        return {p: e for p, e in server.tree.items() if not is_below_any(p, server.unmounted)}

    def version(self, path):
        version = super().version(path)
        is_huge = self.real(path) in self.server.huge
        return Version(LARGER_THAN_ANY_DISK, version.mtime) if is_huge else version

    def _entry(self, path):
        entry = super()._entry(path)
        if self.server.habits.lists_seconds or entry.mtime is None:
            return entry
        return entry._replace(mtime=entry.mtime // 60 * 60, precision="minute")

    def children(self, folder):
        return [
            entry
            for entry in super().children(folder)
            if self.real(join(folder, entry.name)) or self.shows_links
        ]

    async def check(self):
        if self.server.is_down and not self.error:
            self.error = SiteLostError("it is down", Event.UNREACHABLE)
            self.findings = self.findings._replace(contact=self.error.contact)
        await super().check()
        self.findings = Findings(
            Contact(Event.LOGGED_IN),
            has_logged_in=True,
            greeting=self.server.habits.greeting,
            tells_sizes=True,
            hides_links=not self.shows_links,
            traits=Traits(method="list"),
        )

    async def list(self, directories, max_entries):
        try:
            return await super().list(directories, max_entries)
        except SiteLostError:
            return await super().list(directories, max_entries)  # which now fails each of them

    def _listing(self, directory, max_entries):
        server, real = self.server, self.real(directory.path) or directory.path
        if is_within_any(real, server.denied):
            if server.habits.lists_denied_as_empty and not is_below_any(real, server.denied):
                return Listing(directory, doubt=MAYBE_UNREADABLE)
            return Listing(directory, "denied", "it may not be read")
        whole = super()._listing(directory, max_entries)
        kept = [entry for entry in whole.entries if join(real, entry.name) not in server.cut]
        if len(kept) == len(whole.entries):
            return whole
        (listing := Listing(directory, doubt=UNENDED, real=whole.real)).add(kept, max_entries)
        return listing

    def fetch(self, path, version, take, start=0, stop=None):
        server = self.server
        if server.trap and server.trap[0] == path:
            server.tree[path], server.trap = server.trap[1], None
        return _Transfer(self, path, version, take, start, stop)

    def pieces(self, content, start):
        if self.server.habits.takes_offsets_late:
            # A source that has sent an offset sends 0 before a transfer that needs none.
            start, self._late_offset = start and self._late_offset, start
        yield from (content[at : at + 30] for at in range(start, len(content), 30))


class _Transfer(MemoryTransfer):
    async def run(self):
        server, real = self._source.server, self._source.real(self._path) or self._path
        if real in server.unreadable or is_below_any(real, server.denied):
            raise RefusedError("it may not be read")
        await super().run()


def with_other_greeting(habits):
    return replace(habits, greeting="Other software")
