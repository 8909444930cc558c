"""Any sequence of changes, faults and operations, against a model that knows only the servers.

Add each new operation here. MODEL_EXAMPLES and MODEL_SEED ask for a longer or another run, as
`make bench ARGS=model` does. test_model_on_servers.py takes a few steps on real servers.
"""

import contextlib
import io
import os
import posixpath
import shutil
import sys
import time
import unicodedata
import zipfile
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.durations import DAY, MINUTE
from ftpcrawl.model.paths import is_below_any, is_within, is_within_any, join, quote_path
from ftpcrawl.model.source_errors import SourceError
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations.changes import selection, watches
from ftpcrawl.operations.files import getting, reading
from ftpcrawl.operations.files.range_serving import RangeServer
from ftpcrawl.operations.files.requests import OpenFile, ReadRange, Request
from ftpcrawl.operations.sites import checks, deletion, registry
from ftpcrawl.operations.sites.edits import Edit
from ftpcrawl.transfer.context import Progress
from tests.sites.in_process import product_with
from tests.sites.world import DISKS, FOREIGN, MARKER, Habits, World, with_other_greeting
from tests.support.memory import File, Link

SITE, URL = "127.0.0.1:9", "ftp://127.0.0.1:9"  # nothing connects to it
FOLDERS = [b"lab", b"notes", "课件".encode("gbk"), "café".encode()]
PICK = st.integers(0, 30)
HABITS = st.builds(
    Habits,
    shows_links=st.sampled_from([True, True, False]),
    lists_seconds=st.booleans(),
    lists_denied_as_empty=st.booleans(),
    takes_offsets_late=st.booleans(),
    charset=st.sampled_from(["gbk", "cp1251"]),
)
_HOLD, _DAYS_IN_HAND = 7 * DAY, 80


def chosen(paths, pick):
    paths = sorted(paths)
    return paths[pick % len(paths)] if paths else None


def text_if_utf8(name):
    with contextlib.suppress(UnicodeDecodeError):
        return unicodedata.normalize("NFC", name.decode())
    return None


class Operating(RuleBasedStateMachine):
    def __init__(self, product, folder):
        super().__init__()
        self.product, self.catalog, self.folder = product, product.catalog, folder
        self.world = None

    @initialize(
        habits=HABITS,
        start=st.sampled_from([b"/", b"/share"]),
        has_disks=st.booleans(),
        is_imported=st.booleans(),
    )
    def begin(self, habits, start, has_disks, is_imported):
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
        self.has_new_names = False
        self.ranges, self.handle = RangeServer(self.catalog), None
        watches.add(self.catalog, Watch("mirror", folder=str(self.folder / "watch")), None)

    def teardown(self):
        if self.world and not sys.exc_info()[0]:
            self.recover()

    # The servers change.

    @rule(pick=PICK, kind=PICK, subfolder=st.sampled_from([None, *FOLDERS]))
    def add_a_file(self, pick, kind, subfolder):
        folder = chosen(self.folders(), pick)
        self.world.add_file(join(folder, subfolder) if subfolder else folder, kind)
        self.has_new_names = True

    @rule(pick=PICK, is_longer=st.booleans())
    def rewrite_a_file(self, pick, is_longer):
        path = chosen(self.files(), pick)
        self.product.seconds_ahead += 2
        copies = self.owner.tree[path].content.count(b"\n") + is_longer
        self.owner.write(path, int(time.time()), copies=copies)

    @rule(pick=PICK)
    def delete_something(self, pick):
        if path := chosen(self.movable(), pick):
            self.owner.delete(path)
            self.has_new_names = True

    @rule(pick=PICK)
    def add_a_link(self, pick):
        if target := chosen([p for p in self.owner.tree if is_within(p, b"/staff")], pick):
            self.owner.tree[self.world.new_path(b"/share", 0)] = Link(b".." + target)
            self.has_new_names = True

    @rule(pick=PICK, is_huge=st.booleans())
    def add_a_poisoned_file(self, pick, is_huge):
        path = self.world.add_file(chosen(self.folders(), pick), 4)
        (self.owner.huge if is_huge else self.owner.unreadable).add(path)
        self.has_new_names = True

    @rule(seconds=st.sampled_from([MINUTE, DAY, 8 * DAY]))
    def wait(self, seconds):
        if self.product.seconds_ahead + seconds < 0:  # MongoDB's clock cannot be moved
            self.product.seconds_ahead += seconds

    # They fail, and lie.

    @rule(pick=PICK)
    def deny_a_folder(self, pick):
        if folder := chosen(set(self.folders()) & self.movable(), pick):
            self.owner.denied.add(folder)
            self.note_fault(folder)

    @precondition(lambda self: DISKS[0] in self.owner.tree)
    @rule()
    def unmount_the_disks(self):
        self.owner.unmounted = set(DISKS)
        for disk in DISKS:
            self.note_fault(disk)

    @rule(pick=PICK)
    def cut_a_listing(self, pick):
        """It happens for one crawl, and never twice in one place."""
        known = (self.stored().keys() & set(self.files())) - self.cut_before
        if path := chosen(known, pick):
            self.owner.cut, self.has_new_names = {path}, True
            self.cut_before.add(path)
            self.crawl()
            self.owner.cut = set()

    @rule()
    def go_down(self):
        self.owner.is_down = True

    @rule(picks=st.lists(PICK, max_size=4), has_same_greeting=st.booleans())
    def hand_the_address_on(self, picks, has_same_greeting):
        habits = self.owner.habits
        names = {chosen(self.files(), pick) for pick in picks}
        self.world.hand_address_on(
            habits if has_same_greeting else with_other_greeting(habits), names
        )

    @rule()
    def heal(self):
        self.owner.heal()
        self.world.at_address = self.owner

    # The operator acts.

    @rule(follows_links=st.booleans())
    def crawl_the_site(self, follows_links):
        self.crawl(follow_links=follows_links)

    @rule(pick=PICK)
    def crawl_one_folder(self, pick):
        if folder := chosen(filter(self.is_wanted, self.folders()), pick):
            self.crawl(folder)

    @rule()
    def check_the_site(self):
        self.leave_no_lookalike()
        ((state, _),) = self.product.run(checks.check(self.catalog, [self.site]))
        assert state.name != "online" or not self.is_foreign

    @rule(folders=st.sampled_from([[b"/share"], [b"/share/lab"], [b"/"], []]))
    def publish(self, folders):
        with contextlib.suppress(UsageError):  # the last crawl did not find it
            registry.publish(self.catalog, self.site, folders)
            self.published = set(folders)

    @rule(pick=PICK)
    def exclude(self, pick):
        if path := chosen(self.movable() - set(self.owner.paths(Link)), pick):
            registry.edit(self.catalog, self.site, Edit(options={"exclude": [quote_path(path)]}))
            deletion.finish_all(self.catalog)
            self.excluded.add(path)
            self.told = {p: file for p, file in self.told.items() if self.is_wanted(p)}
            self.has_new_names = True
            for each in self.catalog.tombstones.distinct("key"):
                assert not is_within(unquote_to_bytes(each), path)

    @rule()
    def get_a_copy(self):
        self.leave_no_lookalike()
        to, before = self.folder / "copy", self.local("copy")
        report = getting.get_urls(
            self.catalog.options, [self.url(b"/share")], Request(to), Progress()
        )
        if self.is_foreign or self.owner.is_down:
            assert report.failure()
            assert self.local("copy") == before
        elif self.site.state.name != "replaced" and not self.owner.unmounted:
            files = {p: f for p, f in self.readable().items() if is_within(p, b"/share")}
            self.check_copies("copy", files)

    @rule(pick=PICK)
    def cat(self, pick):
        self.leave_no_lookalike()
        path, pieces = chosen(self.files(), pick), []
        with contextlib.suppress(FtpcrawlError):
            reading.read(self.catalog.options, self.url(path), None, {"retries": 0}, pieces.append)
            assert b"".join(pieces) == self.owner.tree[path].content
        assert FOREIGN not in b"".join(pieces)

    @rule(pick=PICK, start=st.integers(0, 70), keeps_handle=st.booleans())
    def read_a_range(self, pick, start, keeps_handle):
        self.leave_no_lookalike()
        with contextlib.suppress(SourceError):
            if not (self.handle and keeps_handle):
                path = chosen(set(self.files()) - self.owner.huge, pick)
                version = self.product.run(self.ranges.answer(OpenFile(SITE, path, None)))
                self.handle = path, version, self.owner.tree[path].content
            path, version, content = self.handle
            request = ReadRange(SITE, path, version, start, start + 9)
            assert self.product.run(self.ranges.answer(request)) == content[start : start + 9]

    @rule()
    def deliver_the_watch(self):
        self.leave_no_lookalike()
        before = self.local("watch")
        watches.deliver(self.catalog, "mirror")
        assert not self.is_foreign or self.local("watch") == before

    # A visitor looks.

    @rule(pick=PICK, sets_a_trap=st.booleans())
    def visit(self, pick, sets_a_trap):
        self.leave_no_lookalike()
        self.product.catch_up()
        found = self.product.visit("/api/search?q=-zzz&limit=1000")
        seen = [found.content, self.product.visit("/api/changes?limit=1000").content]
        seen.append(self.product.visit(f"/browse/{SITE}/share").content)
        urls = {self.path_of(h["url"]): h["download_url"] for h in found.json()["hits"]}
        files = {path for path in self.files() if urls.get(path)} - self.owner.huge
        if path := chosen(files, pick):
            content = self.owner.tree[path].content
            if sets_a_trap and path not in self.world.anchors:
                self.set_trap(path)
            response = self.product.visit(urls[path])
            seen.append(response.content if response else b"")
            if response and response.is_success and isinstance(self.owner.tree[path], File):
                assert response.content == content
            self.owner.trap = None
        zipped = self.product.visit(f"/zip/{SITE}/share/lab")
        if zipped and zipped.is_success:
            with zipfile.ZipFile(io.BytesIO(zipped.content)) as archive:
                seen += map(archive.read, archive.namelist())
        self.check_nothing_leaks(b" ".join(seen))

    @rule()
    def recover(self):
        """With the faults gone, everything comes to equal the server."""
        self.heal()
        if self.crawl() != 0 or self.catalog.directories.find_one({"status": "partial"}):
            with contextlib.suppress(UsageError):  # nothing is held
                registry.confirm(self.catalog, self.site)
                self.has_confirmed = True
            assert self.crawl() == 0
        assert self.told == self.files_wanted()
        watches.deliver(self.catalog, "mirror")
        readable = self.readable()
        self.check_copies(
            "watch", {p: readable[p] for p in self.news & self.told.keys() & readable.keys()}
        )

    # What the model knows.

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
            self.owner.tree[twins[0]] = self.owner.tree[twins[0]]._replace()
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
        after = self.stored()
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
        stored = {path for path in stored if path in shown or not is_below_any(path, held)}

        def is_comparable(path):
            is_known = not (is_below_any(self.real(path), denied) or self.is_believed_gone(path))
            is_plain = not MARKER.search(posixpath.dirname(path))
            return is_within(path, top) and self.is_wanted(path) and is_known and is_plain

        assert set(filter(is_comparable, stored)) == set(filter(is_comparable, shown))
        for path, file in self.files_wanted().items():
            assert not is_comparable(path) or self.told.get(path) == file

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


def test_any_sequence_of_operations(ftpcrawl, catalog, tmp_path):
    with product_with(catalog, ftpcrawl.environment) as product:
        machine = seed(int(os.environ.get("MODEL_SEED", 1)))(
            lambda: Operating(product, Path(tmp_path, "files"))
        )
        limits = settings(
            max_examples=int(os.environ.get("MODEL_EXAMPLES", 40)),
            stateful_step_count=50,
            deadline=None,
            phases=list(__import__("hypothesis").Phase)[:3]
            if os.environ.get("NOSHRINK")
            else list(__import__("hypothesis").Phase),
            database=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        )
        run_state_machine_as_test(machine, settings=limits)
