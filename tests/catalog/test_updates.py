"""A recrawl changes exactly what changed, and the history says so."""

import posixpath
import random
from datetime import UTC, datetime, timedelta

import pytest

from ftpcrawl.catalog.entries.documents import raw_path
from tests.support.scripted import TREE, WithMlsd, WithStat, scripted

DIRECTORY = ("dir", None)


def history(ftpcrawl, *options):
    rows = ftpcrawl("changes", "--format=jsonl", *options).rows
    return sorted((row["change"], row["path"]) for row in rows)


class Unreliable(WithStat):
    """Denies some directories, always hangs up on others, and on some only once."""

    def do_CWD(self, path):
        if path in self.server.flaky:
            self.server.flaky.discard(path)
            raise EOFError
        if path in self.server.fatal:
            raise EOFError
        return self.reply("550 No") if path in self.server.denied else super().do_CWD(path)


def mutate(tree, chance):
    for _ in range(12):
        path = "/".join(chance.choices("abcd", k=chance.randint(1, 4)))
        for other in list(tree):  # whatever is in its way goes
            if f"{other}/".startswith(f"{path}/") or (path.startswith(f"{other}/") and tree[other]):
                del tree[other]
        if chance.random() < 0.8:
            tree[path] = chance.choice([None, 1, 2, 3])


class Model:
    def __init__(self):
        self.entries, self.tracked = {}, set()

    def crawl(self, disk, unlistable, path=b"/"):
        """Return the changes that the history should gain."""
        if path in unlistable:
            return []
        old, new = (
            {p: e for p, e in x.items() if posixpath.dirname(p) == path}
            for x in (self.entries, disk)
        )
        changes = []
        for child, entry in old.items():
            if child not in new or new[child][0] != entry[0]:
                for gone in [p for p in self.entries if (p + b"/").startswith(child + b"/")]:
                    changes.append(("removed", gone))
                    del self.entries[gone]
                    self.tracked.discard(gone)
        for child, entry in new.items():
            if self.entries.get(child) != entry:
                changes.append(("changed" if child in self.entries else "added", child))
                if path in self.tracked:
                    self.tracked.add(child)
            self.entries[child] = entry
        changes *= path in self.tracked
        self.tracked.add(path)
        for child in [child for child, entry in new.items() if entry == DIRECTORY]:
            changes += self.crawl(disk, unlistable, child)
        return changes


@pytest.mark.long
@pytest.mark.parametrize("seed", [1, 2])
def test_the_catalogue_and_its_history_follow_a_model(seed, ftpcrawl, catalog):
    chance, tree, model = random.Random(seed), {"anchor": 1}, Model()
    with scripted(Unreliable) as server:
        for _ in range(7):
            mutate(tree, chance)
            server.show(tree)
            directories = sorted(server.directories)[1:]
            server.denied, server.fatal, server.flaky = (
                {path for path in directories if chance.random() < share}
                for share in (0.1, 0.05, 0.2)
            )
            ftpcrawl("crawl", server.url, "--retries=1", status=None)
            expected = model.crawl(server.expected, server.denied | server.fatal)
            assert catalog.entries() == model.entries
            recorded = [(change["change"], raw_path(change)) for change in catalog.changes.find()]
            assert sorted(recorded) == sorted(expected)
            catalog.changes.delete_many({})


def test_an_unchanged_recrawl_neither_reads_nor_writes_a_file(ftpcrawl, catalog):
    with scripted(WithStat) as server:
        ftpcrawl("crawl", server.url)
        catalog.database.command("profile", 2)
        ftpcrawl("crawl", server.url)
        catalog.database.command("profile", 0)
    operations = catalog.database["system.profile"].find({"command.createIndexes": None})
    touched = {operation["ns"].partition(".")[2] for operation in operations}
    assert ("directories" in touched, "files" in touched) == (True, False)


def test_a_loss_of_precision_is_not_a_change(ftpcrawl, catalog):
    with scripted(WithMlsd) as server:
        ftpcrawl("crawl", server.url)
        ftpcrawl("crawl", server.url, "--method=list")
    assert (catalog.files.distinct("mtime_precision"), history(ftpcrawl)) == (["second"], [])


def test_what_was_not_listed_stays(ftpcrawl, catalog):
    class Mumbles(WithStat):
        def lines(self):
            return super().lines() + [b"what"] * (self.cwd == b"/src")

    with scripted(WithStat) as server:
        ftpcrawl("crawl", server.url)
    ftpcrawl("crawl", server.url, "--retries=0", status=1)
    with scripted(Mumbles, {"a.txt": 1, "pub/x": 1, "src/p0/doc/f0.c": 0}, server.port):
        ftpcrawl("crawl", server.url, "--depth=0")
        ftpcrawl("crawl", f"{server.url}/src", status=1)
    assert catalog.entries() == server.expected
    assert (catalog.statuses()["/pub"], catalog.statuses()["/src"]) == ("complete", "partial")


@pytest.mark.parametrize("ending", ["confirmed", "a week passes", "it comes back"])
def test_a_disk_that_is_unmounted(ending, ftpcrawl, catalog):
    full = {"small/f": 1, **{f"disk/d{n % 3}/f{n}": n for n in range(120)}}
    with scripted(WithStat, full) as server:
        ftpcrawl("crawl", server.url)
        server.show({"small": None, "disk/lost+found": None})
        assert f"held: {server.site}/disk: " in ftpcrawl("crawl", server.url).stderr
        assert catalog.files.count_documents({}) == 121
        assert (
            "partial: /disk: it suddenly looks empty"
            in ftpcrawl("sites", "show", server.site).stdout
        )
        if ending == "confirmed":
            ftpcrawl("sites", "confirm", server.site)
        elif ending == "a week passes":
            earlier = datetime.now(UTC) - timedelta(days=7, minutes=1)
            held = {"empty_since": {"$exists": True}}
            catalog.directories.update_many(held, {"$set": {"empty_since": earlier}})
        else:
            server.show(full)
        assert ftpcrawl("crawl", server.url).stderr == ""
    assert catalog.entries() == server.expected
    assert set(catalog.statuses().values()) == {"complete"}


def test_an_unmounted_disk_is_held_whatever_is_excluded(ftpcrawl, catalog):
    with scripted(WithStat, {"f": 1, "lost+found": None}) as server:
        ftpcrawl("crawl", server.url, "--exclude=lost+found")
        server.show({"lost+found": None})
        assert "held: " in ftpcrawl("crawl").stderr
    assert catalog.files.distinct("path") == ["/f"]


def test_a_site_that_looks_empty_is_held_however_small(ftpcrawl, catalog):
    with scripted(WithStat, {"only": 1}) as server:
        ftpcrawl("crawl", server.url)
        server.show({})
        assert "held: " in ftpcrawl("crawl", server.url).stderr
    assert catalog.files.count_documents({}) == 1


def test_the_changes_command_and_the_feed_for_indexes(ftpcrawl, catalog):
    with scripted(WithStat) as server:
        ftpcrawl("crawl", server.url)
        watermark = catalog.sites.find_one()["revision"]
        server.show(
            {p: s for p, s in TREE.items() if "p11" not in p} | {"a.txt": 9, "pub/doc/new": 1}
        )
        ftpcrawl("crawl", server.url)
    removed = [("removed", f"/src/p11{rest}") for rest in ("", "/doc", "/doc/f11.c")]
    assert history(ftpcrawl, "--since=1h") == [
        ("added", "/pub/doc/new"),
        ("changed", "/a.txt"),
        *removed,
    ]
    assert history(ftpcrawl, "--site", server.url, "--path", "/src/p11") == removed
    assert history(ftpcrawl, "--only=removed") == removed
    assert history(ftpcrawl, "--path", "/src/p1") == history(ftpcrawl, "--since=2999-01-01") == []
    assert "A time must be" in ftpcrawl("changes", "--since=soon", status=2).stderr

    newer = {"revision": {"$gt": watermark, "$lte": catalog.sites.find_one()["revision"]}}
    assert set(catalog.directories.distinct("key", newer)) == {"/", "/pub/doc/", "/src/"}
    assert set(catalog.tombstones.distinct("key", newer)) == {"/src/p11/", "/src/p11/doc/"}


@pytest.mark.parametrize("count", [6, 90])
def test_a_site_that_changes_its_charset(count, ftpcrawl, catalog):
    names = {"gbk": "数据结构第%d章课件.ppt", "cp1251": "Отчёт за прошлый год, часть %d.doc"}
    kept = {f"disc{n}.iso": 1 for n in range(count)}  # by which the server is still known
    with scripted(WithStat) as server:
        for charset, name in names.items():
            server.show(kept | {(name % n).encode(charset): 1 for n in range(count)})
            ftpcrawl("crawl", server.url)
            assert set(catalog.files.distinct("name")) == {
                *kept,
                *(name % n for n in range(count)),
            }
    assert catalog.changes.count_documents({"change": "added", "name": name % 1}) == 1
