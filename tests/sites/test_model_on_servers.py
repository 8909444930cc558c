"""Random changes on a real server's disk, mixed with operations, against a simple model.

It takes far fewer steps than test_model.py, and has those that need processes: kills, archives
and moves. MODEL_EXAMPLES and MODEL_SEED ask for a longer or another run.
"""

import contextlib
import itertools
import os
import posixpath
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.errors import UsageError
from ftpcrawl.model.clock import now
from ftpcrawl.model.globs import Inclusion
from ftpcrawl.model.paths import is_below_any, is_within, is_within_any, lineage, quote_path
from ftpcrawl.model.urls import parse_url
from ftpcrawl.model.watch import Watch
from ftpcrawl.operations.admin import database
from ftpcrawl.operations.changes import selection, watches
from ftpcrawl.operations.files import browsing, comparing
from ftpcrawl.operations.files.sides import local_side, side_at
from ftpcrawl.operations.search import sizes
from ftpcrawl.operations.sites import deletion, registry
from ftpcrawl.operations.sites.edits import Edit
from ftpcrawl.search.engine import Engine
from ftpcrawl.search.query.ast import Among
from ftpcrawl.search.ranking.results import Sort
from tests.sites.disk import ANCHOR, Disk
from tests.support.receivers import webhook
from tests.support.servers import PASSWORD, USER, FtpServer, free_port
from tests.support.trees import make_tree
from tests.support.website import Website, wait_until

CHANCE = st.integers(0, 2**32)


class Operating(RuleBasedStateMachine):
    def __init__(self, ftpcrawl, catalog, visitor, disk, places, receiver):
        super().__init__()
        self.ftpcrawl, self.catalog, self.visitor, self.disk = ftpcrawl, catalog, visitor, disk
        self.places, self.stranger = places[:-1], places[-1]
        self.steps, (self.url, self.posts) = itertools.count(), receiver

    @initialize(chance=CHANCE)
    def begin(self, chance):
        self.disk.reset()
        self.read = []
        self.remove_and_add_again(chance)
        self.publish(chance)
        self.crawl_until_current(chance)

    def random(self, chance):
        return random.Random(f"{chance} {next(self.steps)}")

    @property
    def site(self):
        (site,) = registry.all_sites(self.catalog)
        return site

    def path_of(self, url):
        (top,) = (path for address, path in self.places if url.startswith(address.origin + "/"))
        return unquote_to_bytes(urlsplit(url).path).removeprefix(top.rstrip(b"/")) or b"/"

    def stored(self):
        """Where a link was followed, it hides the directory of the same path."""
        documents = [*self.catalog.directories.find(), *self.catalog.files.find()]
        return {raw_path(d): (d.get("type", "dir"), d.get("size")) for d in documents}

    def is_wanted(self, path):
        return is_within_any(path, self.starts) and not is_within_any(path, self.excluded)

    @rule(chance=CHANCE)
    def change_the_disk(self, chance):
        chance = self.random(chance)
        for _ in range(chance.randint(1, 4)):
            self.disk.change(chance)

    @rule(chance=CHANCE)
    def crawl_until_current(self, chance):
        self.change_the_disk(chance)
        is_resumed = bool(self.site.unfinished)
        self.crawl()
        with contextlib.suppress(UsageError):  # nothing is held
            registry.confirm(self.catalog, self.site)
            is_resumed = True
        if is_resumed:
            self.crawl()
            with contextlib.suppress(UsageError):
                registry.confirm(self.catalog, self.site)
                self.crawl()

        # A start that cannot be entered keeps what it had, as a denied folder does.
        unlistable = self.disk.locked | (self.starts - set(self.disk.folders()))
        linked = {path for path in self.entered_by_links if self.is_link(path)}

        def comparable(entries):
            known = (
                p
                for p in entries.keys() - self.disk.unshown
                if not is_below_any(p, unlistable | linked)
            )
            return {p: entries[p] for p in known if p not in self.starts or p not in unlistable}

        on_server = {p: e for p, e in self.disk.entries.items() if self.is_wanted(p)}
        assert comparable(self.stored()) == comparable(on_server)

    @rule(chance=CHANCE)
    def crawl_only_some_files(self, chance):
        self.change_the_disk(chance)
        glob, before = self.random(chance).choice(["f*1.txt", "/share/*/*.txt"]), self.stored()
        self.crawl(f"--include={glob}")
        matches, after = Inclusion([glob]).matches, self.stored()
        lost = [
            p for p in before.keys() - after.keys() if before[p][0] == "file" and not matches(p)
        ]
        assert all(
            is_within_any(path, self.named - {b"/"} | self.entered_by_links) for path in lost
        )
        assert all(matches(p) for p in after.keys() - before.keys() if after[p][0] == "file")

    @rule(chance=CHANCE)
    def look_inside_the_files(self, chance):
        self.change_the_disk(chance)
        self.crawl("--inside", "--inside-texts=f*.txt", "--retries=0")
        read = list(self.catalog.files.find({"inside.text": {"$exists": True}}))
        assert all(file["inside"]["text"] == file["name"] for file in read)
        if not self.site.unfinished:
            assert self.ftpcrawl.search("text:txt", "--all") == sorted(f["name"] for f in read)

    @rule()
    def get_the_files_and_compare(self):
        to = Path(self.ftpcrawl.environment["HOME"], f"copy{id(self)}")
        arguments = "--query=is:file", "--to", to, "--format=jsonl", "--retries=0"
        for row in self.ftpcrawl("get", *arguments, status=None).rows:
            path = self.path_of(row["url"])
            if self.disk.entries.get(path, ("",))[0] == "file":
                assert (row["result"] == "failed") == is_below_any(path, self.disk.locked)
                if row["result"] != "failed":
                    assert Path(row["file"]).read_bytes() == posixpath.basename(path)
        site = self.site
        if (to / site.id).exists() and not site.unfinished:
            sides = (
                side_at(site.id, lambda: self.catalog),
                local_side(to / site.id),
            )
            lacking = {row[0] for row in comparing.differences(*sides) if row[1] == "only_a"}
            assert not any((to / site.id / path).is_file() for path in lacking)

    @rule()
    def read_on_with_a_cursor(self):
        everything = selection.select(self.catalog)
        with selection.reading(self.catalog, everything, "model") as rows:
            self.read += rows
        if not self.site.lease:  # a killed crawl's last changes wait to be published
            with selection.reading(self.catalog, everything) as rows:
                kept, read = (Counter(row[:4] for row in each) for each in (rows, self.read))
            assert all(read[change] == count for change, count in kept.items())

    @rule(chance=CHANCE)
    def watch_a_crawl(self, chance):
        watches.add(self.catalog, watch := Watch("model"), self.url)
        before, sent = self.catalog.changes.count_documents({}), len(self.posts)
        self.crawl_until_current(chance)
        if not self.site.unfinished:
            assert len(self.posts) > sent or self.catalog.changes.count_documents({}) <= before
            assert not watches.due(self.catalog, [self.site], self.catalog.server_time())
        watches.remove(self.catalog, watch)

    @rule()
    def list_through_the_file_system(self):
        place = browsing.place_of(self.catalog, self.site.id)
        items = browsing.below(self.catalog, place, None, []) if place else ()
        names = {item.name.removeprefix(self.site.id) for item in items if item.type == "file"}
        files = {each["path"] for each in self.catalog.files.find({"type": "file"})}
        assert files <= names or self.site.unfinished

    def is_link(self, path):
        return self.disk.entries.get(path, ("",))[0] == "link"

    def crawl(self, *arguments):
        """Whatever a crawl does to a folder that was complete, its history tells, and no more."""
        before, since = self.stored(), now()
        complete = {raw_path(d) for d in self.catalog.directories.find({"status": "complete"})}
        was_cut_short = self.site.unfinished
        self.ftpcrawl("crawl", *arguments, status=None)
        with selection.reading(self.catalog, selection.select(self.catalog, since=since)) as rows:
            told = {(row.change, self.path_of(row.url)) for row in rows}
        after = self.stored()
        happened = {("added", path) for path in after.keys() - before.keys()}
        happened |= {("removed", path) for path in before.keys() - after.keys()}
        if not was_cut_short:
            assert {each for each in told if (each[1] in before) != (each[1] in after)} <= happened
            assert all(path in before or path in after for _, path in told)
            inside = {e for e in happened if posixpath.dirname(e[1]) in complete and e[1] != b"/"}
            assert {each for each in inside if each[1] not in self.named} <= told

    @rule(chance=CHANCE)
    def crawl_one_folder(self, chance):
        folder = self.random(chance).choice(self.disk.folders())
        self.named.add(folder)
        self.crawl(self.site.address.url_of(folder))
        if not is_within_any(folder, self.starts) and folder in self.site.starts:
            self.starts = {start for start in self.starts if not is_within(start, folder)} | {
                folder
            }

    @rule()
    def crawl_following_links(self):
        self.entered_by_links |= set(filter(self.is_link, self.disk.entries))
        self.crawl("--follow-links")
        self.entered_by_links |= {raw_path(d) for d in self.catalog.files.find({"type": "link"})}

    @rule(chance=CHANCE, writes=st.integers(2, 5))
    def kill_a_crawl(self, chance, writes):
        self.change_the_disk(chance)
        until = self.site.revision + writes
        process = self.ftpcrawl.start("ftpcrawl", "crawl", "--delay=0.01")
        while process.poll() is None and self.site.revision < until:
            pass
        process.kill()
        self.ftpcrawl.finish(process, status=None)
        writing = {
            "ns": {"$regex": rf"^{self.catalog.database.name}\."},
            "op": {"$in": ["insert", "update", "remove"]},
        }
        admin = self.catalog.database.client.admin
        wait_until(lambda: not admin.command({"currentOp": 1, **writing})["inprog"])

    @rule(chance=CHANCE)
    def publish(self, chance):
        chance = self.random(chance)
        folders = chance.choices(self.disk.folders(), k=chance.choice([0, 1, 1, 1, 2]))
        with contextlib.suppress(UsageError):  # the last crawl did not find one
            registry.publish(self.catalog, self.site, folders)
            self.published = set(folders)

    @rule(chance=CHANCE)
    def exclude(self, chance):
        path = self.random(chance).choice(
            sorted(self.disk.entries.keys() - {b"/", ANCHOR}) or [b"/x"]
        )
        glob, stored = quote_path(path), self.stored()
        outcome = registry.edit(self.catalog, self.site, Edit(options={"exclude": [glob]}))
        if outcome.excluded:
            assert bool(outcome.excluded[glob]) == any(is_within(each, path) for each in stored)
        self.excluded.add(path)

    @rule()
    def drop_the_excludes(self):
        registry.edit(self.catalog, self.site, Edit(unset=["exclude"]))
        self.excluded = set()

    @rule(chance=CHANCE)
    def change_the_starts(self, chance):
        chance = self.random(chance)
        starts = chance.choices([b"/", *self.disk.folders()], k=chance.randint(1, 2))
        with contextlib.suppress(UsageError):  # it would give up entries for an unknown folder
            registry.edit(self.catalog, self.site, Edit(starts=starts))
            self.starts = {start for start in starts if not is_below_any(start, starts)}
            self.named |= set(starts)

    @rule()
    def move(self):
        (other,) = (each for each in self.places if each.address.port != self.site.address.port)
        before = self.stored()
        registry.move(self.catalog, self.site, other)
        assert self.stored() == before

    @rule()
    def meet_another_server(self):
        site, before = self.site, self.stored()
        if ANCHOR in before and not site.accepts_server:
            registry.move(self.catalog, site, self.stranger)
            self.ftpcrawl("crawl", status=1)
            assert (self.site.state.name, self.stored()) == ("replaced", before)
            registry.move(self.catalog, self.site, parse_url(site.address.base_url))

    @rule()
    def back_up_and_restore(self):
        options, before = self.catalog.options, (self.stored(), replace(self.site, lease=None))
        database.back_up(options, file := options.home_folder / "backup.zip")
        self.catalog.sites.delete_many({})
        self.catalog.files.delete_many({})
        database.restore(options, file)
        file.unlink()
        assert self.stored() == before[0]
        assert before[1].unfinished or self.site == before[1]

    @rule(chance=CHANCE)
    def remove_and_add_again(self, chance):
        for site in registry.all_sites(self.catalog):
            registry.remove(self.catalog, site)
        start = self.random(chance).choice([b"/", b"/", b"/share"])
        registry.add(
            self.catalog, self.places[0].address, Edit(options={"charset": "gbk"}, starts=[start])
        )
        deletion.finish_all(self.catalog)
        assert (self.stored(), self.catalog.changes.find_one()) == ({}, None)
        self.starts, self.named = {start}, {start}
        self.published, self.excluded, self.entered_by_links = set(), set(), set()

    @invariant()
    def search_and_du_equal_the_catalogue(self):
        stored, site = self.stored(), self.site
        assert [path for path in stored if not self.is_wanted(path)] == []
        if site.unfinished:  # its last write is shown to readers only once it is made whole
            return
        index = Engine(self.catalog).view()
        hits = index.results.stream(Among("site", (site.id,)), Sort("name"))
        found = sorted((hit.raw_path, (hit.type, hit.size)) for hit in hits)
        assert found == sorted(each for each in stored.items() if each[0] != b"/")
        for folder in sizes.folders_at(self.catalog, []):
            files = [
                size or 0
                for p, (kind, size) in stored.items()
                if kind != "dir" and is_within(p, folder.path)
            ]
            if stored.get(folder.path, ("dir",))[0] == "dir":
                assert next(sizes.du(index.results, folder, 0))[:2] == (sum(files), len(files))

    @invariant()
    def the_tree_equals_the_catalogue(self):
        tree, stored = StoredTree(self.catalog, self.site), self.stored()
        listed = [entry for entry in tree.below(b"/") if not entry.is_implied]
        if not self.site.unfinished:
            assert {entry.path: (entry.type, entry.size) for entry in listed} == stored
        troubled = self.catalog.directories.find({"status": {"$ne": "complete"}})
        gaps = [gap.path for gap in tree.gaps(b"/") if not gap.is_implied]
        assert sorted(gaps) == sorted(map(raw_path, troubled))

    @invariant()
    def visitors_see_only_what_was_published(self):
        hits = self.visitor.search("-zzz", limit=1_000)["hits"]
        shown = {self.path_of(hit["url"]): hit for hit in hits}
        for path in shown:
            assert is_within_any(path, self.published)
            assert self.is_wanted(path)
            if path not in self.disk.ever_real:  # a link leads there, which must have been meant
                meant = self.published | self.starts
                assert b"/" in self.published or any(
                    is_within_any(folder, [link]) and is_within(path, folder)
                    for folder in meant
                    for link in lineage(folder)[1:]
                    if link in self.entered_by_links or self.is_link(link) or link in self.named
                ), path
        # A file that has been diverted is the likeliest to leak.
        files = [path for path, hit in shown.items() if hit["type"] == "file"]
        for path in sorted(
            files, key=lambda path: path in self.disk.entries and not self.is_link(path)
        )[:2]:
            response = self.visitor.get(shown[path]["download_url"])
            if response.status_code == 200:
                assert response.content == posixpath.basename(path)
                assert (
                    path in self.disk.entries
                    or path not in self.disk.ever_real
                    or self.entered_by_links
                )


@pytest.mark.long
def test_any_sequence_of_operations(ftpcrawl, catalog, root):
    catalog.options = replace(catalog.options, home=ftpcrawl.environment["FTPCRAWL_HOME"])
    disk, other = Disk(make_tree(root / "ours", {})), make_tree(root / "other", {"pay/roll.xls": 1})
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(FtpServer("proftpd", r)) for r in (disk.root, root, other)]
        places = [
            parse_url(f"ftp://{USER}:{PASSWORD}@{server.site}{base}")
            for server, base in zip(servers, ["/", "/ours", "/"], strict=True)
        ]
        visitor = stack.enter_context(Website(ftpcrawl, "--no-manager")).visitor
        posts = stack.enter_context(webhook(port := free_port()))
        url = f"json://127.0.0.1:{port}"
        machine = seed(int(os.environ.get("MODEL_SEED", 1)))(
            lambda: Operating(ftpcrawl, catalog, visitor, disk, places, (url, posts))
        )
        limits = settings(
            max_examples=int(os.environ.get("MODEL_EXAMPLES", 4)),
            stateful_step_count=20,
            phases=[Phase.generate],  # a step takes most of a second, so shrinking would take hours
            suppress_health_check=list(HealthCheck),
        )
        run_state_machine_as_test(machine, settings=limits)
