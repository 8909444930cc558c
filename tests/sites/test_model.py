"""Any sequence of changes, faults and operations, against a model that knows only the servers.

Add each new operation here. MODEL_EXAMPLES and MODEL_SEED ask for a longer or another run, as
`make bench ARGS=model` does. test_model_on_servers.py takes a few steps on real servers.
"""

import contextlib
import hashlib
import io
import json
import os
import re
import shutil
import sys
import time
import zipfile
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlencode

import pytest
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.watches.repository import all_watches
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.durations import DAY, MINUTE
from ftpcrawl.model.paths import is_within, join, quote_path
from ftpcrawl.model.source_errors import SourceError
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations.admin import database
from ftpcrawl.operations.changes import watches
from ftpcrawl.operations.files import getting, getting_manifest, reading, sides
from ftpcrawl.operations.files.comparing import differences
from ftpcrawl.operations.files.requests import OpenFile, ReadRange
from ftpcrawl.operations.past import exporting, importing, places
from ftpcrawl.operations.past.snapshot_tree import SnapshotTree
from ftpcrawl.operations.sites import checks, deletion, registry
from ftpcrawl.operations.sites.edits import Edit
from ftpcrawl.row_types import FileRow
from ftpcrawl.transfer.context import Progress
from ftpcrawl.transfer.request import Request
from tests.sites.in_process import product_with
from tests.sites.model import SITE, Model, described
from tests.sites.world import DISKS, FOREIGN, MARKER, Habits, with_other_greeting
from tests.support.memory import File, Link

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


def chosen(paths, pick):
    paths = sorted(paths)
    return paths[pick % len(paths)] if paths else None


class Operating(Model, RuleBasedStateMachine):
    @initialize(
        habits=HABITS,
        start=st.sampled_from([b"/", b"/share"]),
        has_disks=st.booleans(),
        is_imported=st.booleans(),
        kept_back=st.sampled_from([None, "by publishing", "by excluding"]),
    )
    def begin(self, habits, start, has_disks, is_imported, kept_back):
        """A leak takes a link, something private, a crawl and a visit, which seldom meet."""
        self.set_up(habits, start, has_disks=has_disks, is_imported=is_imported)
        if is_imported:  # which only the first crawl can tell of
            self.world.add_file(b"/share/lab", 0)
            self.has_new_names = True
        if kept_back:
            (secret,) = (path for path in self.files() if is_within(path, b"/staff/private"))
            self.link_to(b"/staff")
            self.link_to(secret)
            self.crawl(follow_links=True)
            if kept_back == "by publishing":
                self.publish([b"/share"])
            else:
                self.exclude_path(b"/staff/private")
                self.crawl(follow_links=True)
            self.visit(pick=0, sets_a_trap=True)

    def teardown(self):
        if self.world and not sys.exc_info()[0]:
            self.recover()
            for past in self.pasts:
                self.check_past(past)
            self.export_and_import()
            self.visit(pick=0, sets_a_trap=False)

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
            self.link_to(target)

    def link_to(self, target):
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

    @rule(pick=PICK)
    def crawl_a_folder_that_is_new(self, pick):
        parent = chosen(filter(self.is_wanted, self.folders()), pick)
        folder = join(parent, b"new%d" % len(self.world.real_paths))
        self.world.add_file(folder, 0)
        self.has_new_names = True
        self.crawl(folder)

    @rule(pick=PICK)
    def crawl_around_a_rewrite(self, pick):
        """The two versions have one size and, most often, one minute."""
        for _ in range(2):
            self.rewrite_a_file(pick, is_longer=False)
            self.crawl()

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
            self.exclude_path(path)

    def exclude_path(self, path):
        registry.edit(self.catalog, self.site, Edit(options={"exclude": [quote_path(path)]}))
        deletion.finish_all(self.catalog)
        self.excluded.add(path)
        self.told = {each: file for each, file in self.told.items() if self.is_wanted(each)}
        self.has_new_names = True
        for key in self.catalog.tombstones.distinct("key"):
            assert not is_within(unquote_to_bytes(key), path)

    @rule(prunes=st.booleans())
    def get_a_copy(self, prunes):
        self.leave_no_lookalike()
        to, before = self.folder / "copy", self.local("copy")
        request = Request(to, prune=prunes, manifest=self.folder / "manifest")
        report = getting.get_urls(self.catalog.options, [self.url(b"/share")], request, Progress())
        lost = {str(path) for path in before.keys() - self.local("copy").keys()}
        rows = map(FileRow._make, report.rows())
        self.check_removals({self.path_of(row.url) for row in rows if row.file in lost})
        if prunes and not (report.failure() or self.owner.unmounted or self.owner.denied):
            current = {self.owner.tree[path].content for path in self.owner.paths(File)}
            assert set(self.local("copy").values()) <= current
        if self.is_foreign or self.owner.is_down:
            assert report.failure()
            assert self.local("copy") == before
        elif self.site.state.name != "replaced" and not self.owner.unmounted:
            files = {p: f for p, f in self.readable().items() if is_within(p, b"/share")}
            self.check_copies("copy", files)

    @precondition(lambda self: any(file.stat().st_size for file in self.folder.glob("manifest")))
    @rule()
    def get_from_the_manifest(self):
        """Whatever has happened since, a file has the bytes that were cited, or is not there."""
        self.leave_no_lookalike()
        manifest, to = self.folder / "manifest", self.folder / "cited"
        shutil.rmtree(to, ignore_errors=True)
        rows = [json.loads(line) for line in manifest.read_bytes().splitlines()]
        cited = {to / row["file"]: row["sha256"] for row in rows if not row["link"]}
        request = Request(to, options={"retries": 0})
        report = getting_manifest.get_from(self.catalog.options, manifest, request, Progress())
        found = {p: hashlib.sha256(each).hexdigest() for p, each in self.local("cited").items()}
        assert found.items() <= cited.items()
        assert report.failure() or found == cited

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

    @rule()
    def back_up_and_restore(self):
        """The database that it goes into has a watch of its own, and no site."""
        options, before = self.catalog.options, self.stored().keys()
        database.back_up(options, file := self.folder / "backup.zip")
        for name in ("sites", "files", "watches"):
            self.catalog.database[name].delete_many({})
        watches.add(self.catalog, own := Watch("own", folder=str(self.folder / "own")), None)
        database.restore(options, file)
        file.unlink()
        found = {watch.name: watch for watch in all_watches(self.catalog)}
        assert {name: each.paused for name, each in found.items()} == {"own": False, "mirror": True}
        assert self.stored().keys() == before
        watches.remove(self.catalog, own)
        watches.resume(self.catalog, found["mirror"])

    @rule(pick=PICK)
    def look_at_the_past(self, pick):
        """Reading only the folders that have changed finds all that reading everything does."""
        self.check_past(past := self.pasts[pick % len(self.pasts)])
        both = sides.pair(self.url(self.start), None, past.at, lambda: self.catalog)
        in_full = (side._replace(only=None) for side in both)
        assert list(differences(*both)) == list(differences(*in_full))

    @rule()
    def export_and_import(self):
        """The snapshot is loaded under another address, since its own has been crawled."""
        exporting.export(self.catalog, SITE, file := self.folder / "snapshot")
        before = self.tree_of(self.site)
        file.write_text(file.read_text().replace(f"//{SITE}/", "//copy.test/"))
        importing.load(self.catalog, SnapshotTree(file, self.catalog.options))
        copy = repository.get(self.catalog, "copy.test")
        assert self.tree_of(copy) == before
        assert described(places.as_of(self.catalog, copy.id, None).tree) == before
        registry.remove(self.catalog, copy)
        deletion.finish_all(self.catalog)

    # A visitor looks.

    @rule(pick=PICK, sets_a_trap=st.booleans())
    def visit(self, pick, sets_a_trap):
        self.leave_no_lookalike()
        self.product.catch_up()
        found = self.product.visit("/api/search?q=-zzz&limit=1000")
        seen = [found.content, self.product.visit("/api/changes?limit=1000").content]
        seen.append(self.product.visit(f"/browse/{SITE}/share").content)
        then = self.pasts[pick % len(self.pasts)]
        entered = (e.path for e in then.entries if e.type == "dir" and MARKER.search(e.path))
        for path in (b"/share", b"/staff/private", *sorted(entered)[:3]):
            query = urlencode({"as_of": then.at.isoformat()})
            page = self.product.visit(f"/browse/{SITE}{quote_path(path)}?{query}")
            seen += re.findall(rb"(?s)<tbody>.*</tbody>", page.content)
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
        held = {"$or": [{"status": "partial"}, {"empty_since": {"$exists": True}}]}
        if self.crawl() != 0 or self.catalog.directories.find_one(held):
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


@pytest.mark.parametrize("sequences", [3, pytest.param(44, marks=pytest.mark.long)])
def test_any_sequence_of_operations(sequences, ftpcrawl, catalog, tmp_path):
    with product_with(catalog, ftpcrawl.environment) as product:
        machine = seed(int(os.environ.get("MODEL_SEED", 1)))(
            lambda: Operating(product, Path(tmp_path, "files"))
        )
        limits = settings(
            max_examples=int(os.environ.get("MODEL_EXAMPLES", sequences)),
            stateful_step_count=50,
            deadline=None,
            database=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        )
        run_state_machine_as_test(machine, settings=limits)
