"""What the model-based test knows of its servers and its operator, and what must hold."""

import contextlib
import posixpath
import shutil
import time
import unicodedata
from datetime import datetime, timedelta
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.model.clock import now
from ftpcrawl.model.durations import DAY
from ftpcrawl.model.paths import is_below_any, is_within, is_within_any, quote_path
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations.changes import selection, watches
from ftpcrawl.operations.files.range_serving import RangeServer
from ftpcrawl.operations.past import places
from ftpcrawl.operations.sites import registry
from tests.sites.world import DISKS, FOREIGN, LARGER_THAN_ANY_DISK, MARKER, World
from tests.support.memory import File, Link

SITE, URL = "127.0.0.1:9", "ftp://127.0.0.1:9"  # nothing connects to it
_HOLD, _DAYS_IN_HAND = 7 * DAY, 80


class Past(NamedTuple):
    at: datetime
    entries: set
    sizes: dict | None  # of the files on the disk


def described(tree):
    """Return its entries. Their text is left out, since a later crawl may find the charset."""
    return {each._replace(text="", reason=None) for each in tree.below(b"/")}


def text_if_utf8(name):
    with contextlib.suppress(UnicodeDecodeError):
        return unicodedata.normalize("NFC", name.decode())
    return None


class Model:
    def __init__(self, product, folder):
        super().__init__()
        self.product, self.catalog, self.folder = product, product.catalog, folder
        self.world = None

    def set_up(self, habits, start, *, has_disks, is_imported):
        for name in self.catalog.database.list_collection_names():
            if name != "meta":
                self.catalog.database[name].delete_many({})
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        self.product.seconds_ahead = -_DAYS_IN_HAND * DAY
        self.world, self.start = World(habits, has_disks=has_disks), start
        self.product.open_source, self.owner = self.world.open_source, self.world.owner
        if is_imported:
            assert self.product.crawl(sites=[self.url(start)], _ls_lr=self.ls_lr()) == 0
        else:
            assert self.product.crawl(sites=[self.url(start)]) == 0
        self.published, self.excluded, self.has_confirmed = {b"/"}, set(), False
        self.told = self.files_wanted()  # as a reader of the changes knows them
        self.news, self.cut_before, self.faulty_since = set(), set(), {}
        self.has_new_names, self.pasts = False, []
        self.remember(is_as_the_disk=not is_imported)
        self.ranges, self.handle = RangeServer(self.catalog), None
        watches.add(self.catalog, Watch("mirror", folder=str(self.folder / "watch")), None)

    @property
    def site(self):
        (site,) = registry.all_sites(self.catalog)
        return site

    @property
    def is_foreign(self):
        return self.world.at_address is not self.owner

    def url(self, path):
        return URL + quote_path(path)

    def path_of(self, url):
        return unquote_to_bytes(urlsplit(url).path).rstrip(b"/") or b"/"

    def folders(self):
        return [p for p in self.owner.paths(type(None)) if not is_within_any(p, DISKS)]

    def files(self):
        return [p for p in self.owner.paths(File) if not is_within_any(p, DISKS)]

    def movable(self):
        fixed = {b"/", b"/share", *self.world.anchors}
        return {p for p in self.owner.tree.keys() - fixed if not is_within_any(p, DISKS)}

    def is_wanted(self, path):
        return is_within(path, self.start) and not is_within_any(path, self.excluded)

    def is_behind_a_link(self, path):
        """Each link has a marker for its name. Only a crawl that follows them stores these."""
        return self.owner.habits.shows_links and bool(MARKER.search(posixpath.dirname(path)))

    def files_wanted(self):
        shown = self.owner.as_shown().items()
        return {p: each for p, each in shown if isinstance(each, File) and self.is_wanted(p)}

    def readable(self):
        owner = self.owner
        paths = set(owner.paths(File)) - owner.huge - owner.unreadable
        return {p: owner.tree[p] for p in paths if not is_below_any(p, owner.denied)}

    def stored(self):
        documents = [*self.catalog.directories.find(), *self.catalog.files.find()]
        return {raw_path(each): each for each in documents}

    def local(self, name):
        files = (path for path in (self.folder / name).rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files}

    def ls_lr(self):
        lines = []
        for folder in (p for p in self.owner.paths(type(None)) if is_within(p, self.start)):
            lines += [b"", b"." + folder.removeprefix(self.start.rstrip(b"/")).rstrip(b"/") + b":"]
            for path, each in self.owner.tree.items():
                if path != folder and posixpath.dirname(path) == folder:
                    kind, size = (b"-", len(each.content)) if each else (b"d", 0)
                    day = time.strftime(
                        "%b %d  %Y", time.gmtime(each.mtime if each else 0)
                    ).encode()
                    name = posixpath.basename(path)
                    lines.append(b"%srwxr-xr-x 1 ftp ftp %d %s %s" % (kind, size, day, name))
        (file := self.folder / "ls-lR").write_bytes(b"\n".join(lines[1:]) + b"\n")
        return str(file)

    def note_fault(self, folder):
        self.faulty_since.setdefault(folder, time.time())
        self.has_new_names = True

    def set_trap(self, path):
        size = len(self.owner.tree[path].content)
        secrets = [p for p in self.files() if self.is_private(p) and is_within(p, b"/staff")]
        twins = [p for p in secrets if len(self.owner.tree[p].content) == size]
        if twins and is_within(path, b"/share"):
            link = Link(posixpath.relpath(twins[0], posixpath.dirname(path)))
            self.owner.trap, self.has_new_names = (path, link), True

    def is_private(self, path):
        return not is_within_any(path, self.published) or is_within_any(path, self.excluded)

    def leave_no_lookalike(self):
        """A server with most of a site's names cannot be told from that site rewritten."""
        if not self.is_foreign:
            return
        stranger, stored = self.world.at_address, self.stored()
        common = (stored.keys() & stranger.tree.keys()) - {b"/", b"/share"}
        if self.site.greeting in (None, stranger.habits.greeting):
            files = [path for path, each in stored.items() if each.get("type") == "file"]
            has_folder = any(stranger.tree[path] is None for path in common)
            is_lookalike = has_folder or 2 * len(common) >= len(files)
        else:
            is_lookalike = len(common) >= 3
        if is_lookalike:
            self.world.at_address = self.owner

    # What must hold.

    def crawl(self, folder=None, **options):
        self.leave_no_lookalike()
        before, site = self.stored(), self.site
        where = {"sites": [self.url(folder)]} if folder else {}
        status = self.product.crawl(**where, **options)
        after, owner = self.stored(), self.owner
        had_faults = self.faulty_since or self.cut_before or owner.is_down or self.is_foreign
        self.remember(is_as_the_disk=status == 0 and not (folder or had_faults))
        with selection.reading(self.catalog, selection.select(self.catalog), "model") as rows:
            changes = list(rows)
        if self.is_foreign or self.owner.is_down:
            assert (status, changes) == (1, [])
            assert after.keys() - {folder} == before.keys() - {folder}
            return status
        if not (self.has_new_names or site.state.name == "replaced"):
            assert self.site.state.name == "online", "rewritten files need no operator"
        self.check_removals(before.keys() - after.keys())
        self.check_names(after)
        self.check_changes(changes)
        if status == 0:
            self.check_equal(after, folder or self.start)
            self.has_new_names &= bool(folder or self.owner.denied or self.owner.unmounted)
        return status

    def remember(self, *, is_as_the_disk):
        """Note what the catalogue holds after a crawl and, if all was well, what the disk does."""
        if not self.site.unfinished:
            sizes = {path: len(file.content) for path, file in self.files_wanted().items()}
            sizes |= {p: LARGER_THAN_ANY_DISK for p in sizes if self.real(p) in self.owner.huge}
            at = now() + timedelta(microseconds=1)  # a whole second would mean all of that second
            self.pasts.append(Past(at, self.tree_of(self.site), sizes if is_as_the_disk else None))

    def tree_of(self, site):
        return described(StoredTree(self.catalog, site))

    def check_past(self, past):
        def is_comparable(path):
            """An exclude reaches behind links too."""
            return self.is_wanted(path) and not (self.excluded and self.is_behind_a_link(path))

        found = described(places.as_of(self.catalog, SITE, past.at).tree)
        assert not [each for each in found if is_within_any(each.path, self.excluded)]
        found = {each for each in found if is_comparable(each.path)}
        assert found == {each for each in past.entries if is_comparable(each.path)}
        if past.sizes is not None:
            files = (e for e in found if e.type == "file" and not self.is_behind_a_link(e.path))
            on_disk = {path: size for path, size in past.sizes.items() if is_comparable(path)}
            assert {each.path: each.size for each in files} == on_disk

    def is_believed_gone(self, path):
        """A fault that has lasted a week is taken for the truth."""
        old = [f for f, since in self.faulty_since.items() if time.time() - since >= _HOLD]
        return is_below_any(self.real(path), old)

    def real(self, path):
        """Return the path of the file that has its marker, or of a folder the path itself."""
        marker = MARKER.match(posixpath.basename(path))
        return self.world.real_paths[marker[0]] if marker else path

    def check_removals(self, removed):
        there = removed & self.owner.as_shown().keys()
        assert [path for path in there if not self.is_believed_gone(path)] == []

    def check_names(self, stored):
        for path, document in stored.items():
            if text := text_if_utf8(posixpath.basename(path)):
                assert unicodedata.normalize("NFC", document["name"]) == text

    def check_changes(self, changes):
        truth = self.files_wanted()
        for row in changes:
            path = self.path_of(row.url)
            if self.is_behind_a_link(path):
                continue
            if row.change == "removed" or row.type != "file":
                assert path in self.told or row.type != "file"
                self.told.pop(path, None)
                continue
            assert self.told.get(path) != truth[path], f"{row.change}: {path}"
            self.told[path] = truth[path]
            self.news.add(path)

    def check_equal(self, stored, top):
        """Exit 0 allows only what the server denies to differ, and what is said to be held."""
        held = [path for path, each in stored.items() if "empty_since" in each]
        shown, denied = self.owner.as_shown(), self.owner.denied
        stored = {path for path in stored if path in shown or not is_within_any(path, held)}

        def is_comparable(path):
            is_known = not (is_below_any(self.real(path), denied) or self.is_believed_gone(path))
            is_plain = not MARKER.search(posixpath.dirname(path))
            return is_within(path, top) and self.is_wanted(path) and is_known and is_plain

        assert set(filter(is_comparable, stored)) == set(filter(is_comparable, shown))
        for path, file in self.files_wanted().items():
            if is_comparable(path) and path not in self.owner.cut:
                assert self.told.get(path) == file

    def check_copies(self, name, files):
        local = self.local(name)
        assert FOREIGN not in b"".join(local.values())
        by_content = {
            (content, unicodedata.normalize("NFC", p.name)) for p, content in local.items()
        }
        for path, file in files.items():
            assert file.content in local.values(), path
            text = text_if_utf8(posixpath.basename(path))
            assert not text or (file.content, text) in by_content

    def check_nothing_leaks(self, seen):
        assert FOREIGN not in seen
        paths = [self.world.real_paths.get(marker) for marker in set(MARKER.findall(seen))]
        assert None not in paths, "a name from another server"
        if self.owner.habits.shows_links or not self.has_confirmed:
            assert list(filter(self.is_private, paths)) == []
