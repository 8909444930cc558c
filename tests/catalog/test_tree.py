"""One `Tree` for a site's entries, and what its readers say of the gaps in it."""

import io
import posixpath
from dataclasses import replace
from zipfile import ZipFile

import pytest

from ftpcrawl.catalog.entries import stored_tree
from ftpcrawl.catalog.entries.documents import entry_id
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.past import moments, recording
from ftpcrawl.catalog.past.past_tree import PastTree
from ftpcrawl.catalog.sites import repository
from ftpcrawl.model.clock import now
from ftpcrawl.model.entries import Entry
from ftpcrawl.model.sites.purge import Purge
from ftpcrawl.model.tree import Tree, TreeEntry
from ftpcrawl.operations.files.local_tree import LocalTree
from tests.support.servers import FtpServer
from tests.support.stored import store
from tests.support.trees import make_tree

GBK = "资料".encode("gbk")
NOTE = "NOT INCLUDED.txt"
STARTS = (b"/srv/pub", b"/srv/pub/shut/way/inner", b"/never")
# A folder has its status, a file its size, and a link its target.
ENTRIES = {
    b"/srv/pub": "complete",
    b"/srv/pub/a": 1,
    b"/srv/pub/" + GBK: "complete",
    b"/srv/pub/cut": "partial",
    b"/srv/pub/cut/sub": "complete",
    b"/srv/pub/cut/sub/b": 2,
    b"/srv/pub/lost": "failed",
    b"/srv/pub/lost/c": 3,
    b"/srv/pub/shut": "denied",
    b"/srv/pub/shut/old": "complete",
    b"/srv/pub/shut/old/d": 4,
    b"/srv/pub/shut/way/inner": "complete",
    b"/srv/pub/shut/way/inner/e": 5,
    b"/srv/pub/to-cut": b"cut",
    b"/srv/pub/to-b": b"to-cut/sub/b",
    b"/srv/pub/loop": b"loop",
    b"/srv/pub/back": b"to-cut/../a",
    b"/srv/pub/out": b"/etc",
}
IMPLIED = [b"/", b"/srv", b"/srv/pub/shut/way"]


def described(path, about):
    text = path.decode("gbk")
    if isinstance(about, str):
        return TreeEntry(path, text, "dir", status=about)
    if isinstance(about, int):
        return TreeEntry(path, text, "file", about)
    return TreeEntry(path, text, "link", target=about)


class InMemory(Tree):
    """This is all that another kind of tree has to supply."""

    entries = tuple(described(*each) for each in ENTRIES.items())

    def _read_file(self, path):
        return next((e for e in self.entries if e.path == path and e.type != "dir"), None)

    def _read_folders(self, paths):
        return [e for e in self.entries if e.path in paths and e.type == "dir"]

    def _read_children(self, folders):
        return [e for e in self.entries if posixpath.dirname(e.path) in folders]


def set_status(catalog, site, path, status, **more):
    fields = {"status": status, **more}
    catalog.directories.update_one({"_id": entry_id(site, path)}, {"$set": fields})


@pytest.fixture(params=["memory", "stored", "scanned", "past"])
def tree_with(request, monkeypatch):
    """Gives the same tree of each kind, with a purge if one is asked for."""
    if request.param == "memory":
        return lambda purge=None: InMemory(STARTS, "gbk", purge)
    monkeypatch.setattr(stored_tree, "is_worth_a_scan", lambda *_: request.param == "scanned")
    catalog = request.getfixturevalue("catalog")
    listings = {entry.path: [] for entry in InMemory.entries if entry.type == "dir"}
    for entry in InMemory.entries:
        folder, name = posixpath.split(entry.path)
        listed = Entry(name, entry.type, entry.size, None, None, entry.target)
        listings.get(folder, []).append(listed)
    inner = {STARTS[1]: listings.pop(STARTS[1])}
    store(catalog, "a.test", listings)
    store(catalog, "a.test", inner)
    for entry in InMemory.entries:
        set_status(catalog, "a.test", entry.path, entry.status)

    def made(purge=None):
        site = replace(repository.get(catalog, "a.test"), starts=STARTS, charset="gbk", purge=purge)
        if request.param != "past":
            return StoredTree(catalog, site)
        recording.catch_up(catalog, site.id, now())
        return PastTree(catalog, site, moments.latest(catalog, site.id), is_current=True)

    return made


def paths(entries):
    return sorted(entry.path for entry in entries)


def test_entries_and_the_folders_above_a_start(tree_with):
    tree = tree_with()
    everything = list(tree.below(b"/"))
    assert paths(everything) == sorted([*ENTRIES, *IMPLIED])
    for at, entry in enumerate(everything):
        assert tree.entry(entry.path) == entry
        if entry.path in IMPLIED:
            assert (entry.type, entry.status, entry.is_implied) == ("dir", "skipped", True)
        else:
            assert entry._replace(text=entry.path.decode("gbk")) in InMemory.entries
            assert posixpath.dirname(entry.path) in paths(everything[:at])
    assert paths(tree.children(b"/")) == [b"/srv"]
    assert paths(tree.children(b"/srv")) == [b"/srv/pub"]
    levels = paths(tree.below(b"/srv/pub/shut", 2))
    assert [path[13:] for path in levels] == [b"", b"/old", b"/old/d", b"/way", b"/way/inner"]
    assert (tree.entry(b"/never"), tree.entry(b"/srv/other")) == (None, None)
    assert tree.spelled("/srv/pub/资料/新".encode()) == b"/srv/pub/" + GBK + "/新".encode()
    doubted = [b"/srv/pub/no/such", b"/srv/pub/a", b"/srv/pub/cut/no", b"/srv/no", b"/srv"]
    assert list(filter(tree.seems_absent, doubted)) == doubted[:2]


def test_gaps(tree_with):
    tree = tree_with()
    cut, lost, shut = b"/srv/pub/cut", b"/srv/pub/lost", b"/srv/pub/shut"
    for path, expected in {
        b"/": [*IMPLIED, b"/never", cut, lost, shut],
        cut: [cut],
        cut + b"/sub": [],
        cut + b"/unseen/x": [cut],
        cut + b"/sub/absent": [],
        lost + b"/c": [lost],
        shut + b"/old": [shut],
        shut + b"/old/d": [shut],
        shut + b"/way/inner": [],
        shut + b"/way/inner/e": [],
        b"/srv/beside": [b"/srv"],
        b"/never": [b"/never"],
    }.items():
        assert paths(tree.gaps(path)) == sorted(expected), path
    assert paths(tree.incomplete()) == [cut, lost, shut]
    assert paths(tree.gaps(b"/srv/pub", ["failed"])) == [lost]
    stale = {lost + b"/c", shut + b"/old", shut + b"/old/d"}
    fresh = list(tree.fresh_parts(b"/"))
    files = {posixpath.join(part.path, file.name) for part in fresh for file in part.files}
    assert set(ENTRIES) - files - set(paths(fresh)) == stale
    assert {p.folder.status for p in tree.fresh_parts(shut + b"/old") if p.folder} == {"denied"}


def test_links(tree_with):
    tree = tree_with()

    def end(name, *may_see):
        found = tree.resolve(tree.entry(b"/srv/pub/" + name), *may_see)
        return found and found.path.removeprefix(b"/srv/pub/")

    names = b"a", b"to-cut", b"to-b", b"loop", b"back", b"out"
    assert list(map(end, names)) == [b"a", b"cut", b"cut/sub/b", None, None, None]
    assert end(b"to-b", lambda path: path != b"/srv/pub/to-cut") is None


def test_what_waits_to_be_purged_is_nowhere(tree_with):
    tree = tree_with(Purge(("cut", "lost")))
    kept = [path for path in ENTRIES if b"/cut" not in path and b"/lost" not in path]
    assert paths(tree.below(b"/")) == sorted(kept + IMPLIED)
    assert paths(tree.incomplete()) == [b"/srv/pub/shut"]
    assert not isinstance(tree, StoredTree) or tree.count_incomplete() == 1
    assert tree.entry(b"/srv/pub/cut") is None
    assert tree.resolve(tree.entry(b"/srv/pub/to-b")) is None
    tree = tree_with(Purge(kept=(STARTS[1],)))
    assert [entry.is_implied for entry in tree.below(b"/")] == [True] * 5 + [False] * 2


def test_a_local_folder_is_a_tree(root):
    top = bytes(make_tree(root, {"d/f": 3, "link": "-> d/../d/f", "broken": "-> no"}).resolve())
    tree = LocalTree([top])
    assert paths(tree.children(top)) == [top + name for name in (b"/broken", b"/d", b"/link")]
    assert paths(tree.below(top)) == paths(tree.below(top, 2))
    assert tree.resolve(tree.entry(top + b"/link")).size == 3
    assert tree.resolve(tree.entry(top + b"/broken")) is None
    assert list(tree.gaps(top)) == []


def test_diff_du_zips_and_pages_tell_of_what_was_left_stale(ftpcrawl, catalog, website, root):
    files = {"open/hush/old/f": 1, "open/lost/old/f": 1, "open/fine/f": 1, "secret/f": 1}
    make_tree(root, files | {"open/fine/link": "-> ../lost/old/f", "open/calm/hush/f": 1})
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url)
        for name in ("open/hush", "open/calm/hush"):
            (root / name).chmod(0)
        ftpcrawl("crawl")
        for name in ("open/hush", "open/calm/hush"):
            (root / name).chmod(0o755)
        site = server.site
        for path in (b"/open/lost", b"/secret"):
            set_status(catalog, site, path, "failed", reason="it is a link to /secret")
        ftpcrawl("sites", "publish", f"{site}/open")
        visitor, operator = website.visitor, website.operator()
        assert visitor.paths("link") == ["/open/fine/link"]
        notes = [
            ZipFile(io.BytesIO(visitor.get(f"/zip/{site}/{folder}").content)).read(NOTE).decode()
            for folder in ("open", "open/lost/old")
        ]
    assert notes[0].splitlines()[2:] == [
        "/open/lost: This folder was not listed in full.",
        "Some folders in it cannot be read, or are not public.",
    ]
    assert "a folder above this one was not listed" in notes[1]

    for folder, expected in {
        "open/hush/old": [".", "f"],
        "open/lost/old": [".", "f"],
        "open/lost": [".", "old/f"],
        "open/fine": ["link"],
    }.items():
        rows = ftpcrawl("diff", f"{site}/{folder}", root / folder, "--format=jsonl", status=1).rows
        assert {row["path"]: row["difference"] for row in rows} == dict.fromkeys(
            expected, "unknown"
        )
    remark = "/open/hush/old may be out of date, since /open/hush was not listed (denied)"
    assert remark in ftpcrawl("du", f"{site}/open/hush/old").stderr
    assert "not listed in full: 3" in ftpcrawl("du", f"{site}/open").stderr
    assert ftpcrawl("du", f"{site}/open/fine").stderr == ""

    for page in (f"/browse/{site}/", f"/space/{site}/open", f"/site/{site}"):
        text = visitor.get(page).text
        assert "Some folders could not be listed" in text
        assert ">/open/lost</a>" in text
        assert "hush" not in text
        assert "secret" not in text
        assert ">/open/hush</a>" in operator.get(page).text
    assert "This folder could not be listed" in visitor.get(f"/browse/{site}/open/lost").text
    for page in (f"/browse/{site}/open/lost/old", f"/file/{site}/open/lost/old/f"):
        assert "since a folder above it" in visitor.get(page).text
    assert "since a folder above it" in operator.get(f"/browse/{site}/open/hush/old").text
    assert "could not be listed" not in visitor.get(f"/browse/{site}/open/calm").text
    assert "could not be listed" in operator.get(f"/browse/{site}/open/calm").text
