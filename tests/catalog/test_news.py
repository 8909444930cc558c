"""News is any difference from what was known, however it was learnt."""

import asyncio
import os
import subprocess
import time

import pytest

from ftpcrawl.model.entries import Entry
from ftpcrawl.model.listings import Directory
from ftpcrawl.model.source_errors import TryAgainError
from ftpcrawl.model.times import agree_but_for_zone
from ftpcrawl.walk.rewrites import Rewrites
from tests.support.files import NOON, WithFiles, sent, serving
from tests.support.memory import File, MemorySource
from tests.support.scripted import Uneven, scripted
from tests.support.servers import FtpServer
from tests.support.stored import store, store_files
from tests.support.trees import make_tree

HOUR, DAY = 3_600, 86_400


def history(catalog):
    return sorted((change["change"], change["path"]) for change in catalog.changes.find())


def listed(name):
    return [Entry(name, "file", 1, None, None)]


@pytest.mark.parametrize("folder", ["/pub/new", "/pub/new/deep"])
def test_a_new_folder_is_news_once_if_it_is_first_crawled_by_its_own_path(folder, catalog):
    store_files(catalog, "site", {"/pub/a": 1})
    store(catalog, "site", {folder.encode(): listed(b"b")})
    assert history(catalog) == [("added", folder), ("added", f"{folder}/b")]
    store_files(catalog, "site", {"/pub/a": 1, f"{folder}/b": 1})
    assert history(catalog) == [("added", p) for p in sorted({"/pub/new", folder, f"{folder}/b"})]


def test_a_folder_whose_parent_was_never_listed_is_no_news(catalog):
    store(catalog, "site", {b"/pub": [Entry(b"unlisted", "dir", None, None, None)]})
    for folder in (b"/other", b"/pub/unlisted/deep"):
        store(catalog, "site", {folder: listed(b"b")})
    assert history(catalog) == []


def test_what_is_behind_a_link_is_news_if_the_link_is(ftpcrawl, catalog):
    with scripted(Uneven, {"pub/a": 1, "old/b": 1, "new/c": 1}) as server:
        server.links = {b"/pub/old": b"/old"}
        ftpcrawl("crawl", f"{server.url}/pub")
        server.links[b"/pub/new"] = b"/new"
        ftpcrawl("crawl", "--follow-links")
    assert history(catalog) == [("added", "/pub/new"), ("added", "/pub/new/c")]


@pytest.mark.parametrize(("zone", "flags"), [("NPT-5:45", "-alR"), ("PST8", "-alhR")])
def test_a_crawl_tells_what_has_changed_since_an_import(
    zone, flags, root, ftpcrawl, catalog, tmp_path
):
    make_tree(root, {"d/same": 5_000, "d/old": 1, "d/touched": 1, "d/grown": 1, "d/gone": 1})
    at = time.time() // DAY * DAY - 5 * DAY + 12 * HOUR
    for path in (root / "d").iterdir():
        os.utime(path, (NOON // DAY * DAY + HOUR if path.name == "old" else at,) * 2)
    environment = os.environ | {"TZ": zone}
    (tmp_path / "ls").write_bytes(subprocess.check_output(["ls", flags], cwd=root, env=environment))
    (root / "d/gone").unlink()
    os.utime(root / "d/touched", (at + HOUR,) * 2)
    make_tree(root, {"d/grown": 2, "new/f": 1})
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("import", server.site, "ls")
        ftpcrawl("crawl", server.url, "--include=/d/grown")
        ftpcrawl("crawl")
    assert history(catalog) == [
        *(("added", "/new"), ("added", "/new/f")),
        *(("changed", "/d/grown"), ("changed", "/d/touched"), ("removed", "/d/gone")),
    ]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ([(0, -8 * HOUR + 59)], [True]),
        ([(0, -8 * HOUR + 60)], [False]),
        ([(0, 15 * HOUR)], [False]),
        ([(0, 0), (60, 60 + HOUR)], [True, False]),
        ([(0, 0), (90 * DAY, 90 * DAY - HOUR)], [True, True]),
        ([(0, 0), (90 * DAY, 90 * DAY + 2 * HOUR)], [True, False]),
    ],
    ids=["a zone", "no zone's", "too far", "not its neighbour's", "summer time", "beyond that"],
)
def test_a_difference_of_zone_is_common_to_a_folder(times, expected):
    pairs = [
        (Entry(b"f", "file", 1, NOON + old, "minute"), Entry(b"f", "file", 1, NOON + new, "second"))
        for old, new in times
    ]
    assert agree_but_for_zone(pairs) == expected


class ToTheMinute(WithFiles):
    def line(self, name, size):
        _, mtime = self.server.files.get(b"/" + name, (None, NOON))
        date = time.strftime("%b %d %H:%M", time.gmtime(mtime)).encode()
        return super().line(name, size).replace(b"Mar 05  2020", date)

    def do_STAT(self, _):
        """As vsftpd words it, so that no question is spent on the zone or the year."""
        self.reply("213-Status follows:", *self.lines(), "213 End of status")

    def transfer(self, lines):
        self.reply("150 Here it comes")
        self.send_data(lines)
        self.reply("226 Directory send OK.")


def test_a_rewrite_within_the_minute_reaches_a_watch(ftpcrawl, catalog, tmp_path):
    minute = int(time.time()) // 60 * 60
    with serving(ToTheMinute, dict.fromkeys(["older", "same", "twice"], b"")) as server:
        server.show({"older": 3})
        server.files = {b"/older": (b"old", minute - HOUR), b"/same": (b"one", minute + 50)}
        ftpcrawl("crawl", server.url)
        ftpcrawl("watch", "add", "w", "twice", "--get", tmp_path / "copy")
        server.show({"older": 3, "same": 3, "twice": 3})
        for content, second in ((b"one", 5), (b"two", 40), (b"two", 40)):
            server.files[b"/twice"] = content, minute + second
            ftpcrawl("crawl")
            assert (tmp_path / "copy" / server.site / "twice").read_bytes() == content
    assert history(catalog) == [("added", "/same"), ("added", "/twice"), ("changed", "/twice")]
    assert set(sent(server, b"MDTM")) == {b"/same", b"/twice"}


class Rough(MemorySource):
    """Lists times to the minute, and counts the questions that it is asked."""

    asked, is_down = 0, False

    def children(self, folder):
        entries = super().children(folder)
        return [each._replace(mtime=each.mtime // 60 * 60, precision="minute") for each in entries]

    async def stat(self, asked):
        if self.is_down:
            raise TryAgainError("it is busy")
        self.asked += len(asked)
        return await super().stat(asked)


@pytest.mark.parametrize(("ahead", "asked_at_once"), [(0, 100), (HOUR, 1_500)])
def test_a_fresh_tree_is_asked_about_only_until_its_minute_is_over(ahead, asked_at_once):
    source, notes = Rough({}), {}
    source.tree |= {b"/%d" % n: File(b"", NOON + ahead + 5) for n in range(1_500)}

    async def recall(_):
        return notes

    async def listed_at(at):
        """Return the names of the rewritten files, and the number of questions."""
        source.asked, oldest = 0, notes[b"/"].oldest if notes else None
        listings, _ = await source.list([Directory(b"/")], 0)
        await Rewrites(source, None, oldest, recall).examine(listings, at)
        notes[b"/"] = listings[0].recent
        return listings[0].rewritten, source.asked

    assert asyncio.run(listed_at(NOON + 10)) == (set(), asked_at_once)
    source.tree |= dict.fromkeys([b"/0", b"/1400"], File(b"", NOON + ahead + 30))
    source.is_down = True
    assert asyncio.run(listed_at(NOON + 40)) == (set(), 0)
    source.is_down = False
    assert asyncio.run(listed_at(NOON + DAY)) == ({b"0", b"1400"}, 1_500)
    assert asyncio.run(listed_at(NOON + DAY)) == (set(), 0)
