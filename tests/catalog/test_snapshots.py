"""A snapshot holds all of a site's tree and nothing else, and a bad one is refused whole."""

import gzip
import json

import duckdb
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ftpcrawl as package
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import repository
from ftpcrawl.catalog.writing.writer import Writer
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.clock import now
from ftpcrawl.operations.past import exporting, importing
from ftpcrawl.operations.past.snapshot_tree import SnapshotTree
from ftpcrawl.operations.sites import deletion, registry
from tests.support.scripted import Uneven, scripted
from tests.support.stored import store_files
from tests.support.trees import make_tree

ORIGIN = "ftp://a.test"
GBK = "pub/课件/第一章.ppt".encode("gbk")
TREE = {"pub/a.txt": 1, 'pub/"q" \\ 5%': 2, GBK: 3, "pub/shut/old": 4, "pub/none": None, "far/b": 5}


def line(path, kind="file", **more):
    told = {"status": "complete"} if kind == "dir" else {"size": 1}
    return {"url": ORIGIN + path, "type": kind, **told, **more}


def snapshot_text(*lines, **about):
    """Return a snapshot of /pub, as docs/history.md describes one."""
    usual = {"format": "ftpcrawl snapshot", "version": 1, "url": f"{ORIGIN}/pub", "starts": []}
    header = line("/pub", "dir", snapshot=usual | {"entries": 1 + len(lines)} | about)
    return "".join(json.dumps(each) + "\n" for each in (header, *lines)).encode()


def read(tmp_path, content):
    (file := tmp_path / "snapshot").write_bytes(content)
    return SnapshotTree(file, Options(max_directory_entries=5))


def entries(tree):
    return sorted(each._replace(reason=None) for each in tree.below(b"/"))


def test_a_closed_site_goes_to_a_colleague_and_comes_back(ftpcrawl, catalog, tmp_path):
    with scripted(Uneven, TREE) as server:
        server.links = {b"/pub/out": b"/far"}
        url = f"ftp://ann:secret-Pw@{server.site}/pub"
        ftpcrawl("crawl", url, "--charset=gbk", "--follow-links", "--exclude=hushed")
        server.denied = [b"/pub/shut"]
        ftpcrawl("crawl", url, "--follow-links")
        site = repository.get(catalog, f"ann@{server.site}")
        before = entries(StoredTree(catalog, site))
        assert {b"/pub/out/b", b"/pub/shut/old"} < {each.path for each in before}
        assert "not listed in full: 1" in ftpcrawl("export", f"{site.id}/pub", "s.jsonl.gz").stderr
        file = tmp_path / "s.jsonl.gz"
        for secret in (b"secret-Pw", b"hushed", site.password):
            assert secret not in gzip.decompress(file.read_bytes())
        assert "has been crawled here" in ftpcrawl("import", file, status=2).stderr

        registry.remove(catalog, site)
        deletion.finish_all(catalog)
        server.commands.clear()
        ftpcrawl("import", file)
        loaded = repository.get(catalog, site.id)
        assert entries(StoredTree(catalog, loaded)) == before
        assert StoredTree(catalog, loaded).barriers().links == {(b"/pub/out", b"/far")}
        assert (loaded.published, loaded.paused, loaded.password) == ((), True, None)
        assert loaded.last_success == site.last_success.replace(microsecond=0)
        assert (ftpcrawl.search("第一"), server.commands) == (["第一章.ppt"], [])
        exporting.export(catalog, f"{site.id}/pub", again := tmp_path / "again")
        assert again.read_bytes() == gzip.decompress(file.read_bytes())

        server.show(TREE | {"pub/a.txt": 7, "pub/none/new": 8})
        ftpcrawl("crawl", url, "--follow-links")
    changes = {each["path"]: each["change"] for each in catalog.changes.find()}
    assert changes == {"/pub/a.txt": "changed", "/pub/none/new": "added"}
    rows = ftpcrawl("diff", file, f"{site.id}/pub", "--format=jsonl", status=1).rows
    assert [(row["path"], row["difference"]) for row in rows] == [
        ("a.txt", "size"),
        ("none/new", "only_b"),
        ("shut", "unknown"),
    ]


def test_python_pandas_and_duckdb(catalog, settings, tmp_path):
    store_files(catalog, "a.test", {"/d/a": (2**40, 86_400), "/d/b\n": 2, "/e": 3})
    then, file = now(), tmp_path / "s.jsonl.gz"
    store_files(catalog, "a.test", {"/d/a": 5, "/e": 3})
    with package.Catalog(**settings) as api:
        assert api.export(f"{ORIGIN}/d", file, as_of=then) == 3
        assert list(api.diff(file, f"{ORIGIN}/d")) == list(api.diff(f"{ORIGIN}/d", as_of=then))
        assert [row.path for row in api.diff(ORIGIN, as_of=then)] == ["d/a", "d/b\n"]
        assert [row.files for row in api.du(ORIGIN, as_of=then)] == [2, 3]
        assert sorted(row.name for row in api.entries(ORIGIN, as_of=then)) == ["a", "b\n", "d", "e"]
        assert sorted(row.name for row in api.entries(ORIGIN)) == ["a", "d", "e"]
        with pytest.raises(UsageError, match="crawled here"):
            api.import_snapshot(file)
    frame = pandas.read_json(file, lines=True)
    assert (sorted(frame["path"]), frame["size"].sum()) == (["/d", "/d/a", "/d/b\n"], 2**40 + 2)
    query = f"SELECT url, size, epoch(mtime) FROM '{file}' WHERE name = 'a'"
    assert duckdb.sql(query).fetchall() == [(f"{ORIGIN}/d/a", 2**40, 86_400)]


def test_an_export_during_a_crawl_is_of_one_moment(catalog, tmp_path, monkeypatch):
    write, seen = Writer.write, []

    def write_and_export(*arguments):
        write(*arguments)
        exporting.export(catalog, "a.test", file := tmp_path / "s.jsonl")
        found = entries(SnapshotTree(file, Options()))[1:]
        seen.append(
            [each.size or each.status for each in found if each.size or each.status != "complete"]
        )

    monkeypatch.setattr(Writer, "write", write_and_export)
    for size in (1, 2):
        store_files(catalog, "a.test", {"/d/a": size, "/e/b": size}, step=1)
    assert seen[:3] == [["pending", "pending"], [1, "pending"], [1, 1]]
    assert seen[3:] == [[1, 1]] * 3, "a later crawl shows only when it has ended"


def test_a_later_snapshot_replaces_an_imported_one(catalog, tmp_path, monkeypatch):
    many = [line(f"/pub/d/{number}") for number in range(1_200)]
    monkeypatch.setattr(importing, "_AT_ONCE", 500)
    for lines in ([line("/pub/d", "dir"), *many], [line("/pub/new")]):
        (file := tmp_path / "s").write_bytes(snapshot_text(*lines))
        importing.load(catalog, snapshot := SnapshotTree(file, catalog.options))
        site = repository.get(catalog, "a.test")
        assert entries(StoredTree(catalog, site)) == entries(snapshot)
        exporting.export(catalog, "a.test/pub", file)
        assert entries(SnapshotTree(file, catalog.options)) == entries(snapshot)
        assert (site.published, site.paused) == ((), True)
        registry.publish(catalog, site, [b"/"])
    assert catalog.changes.count_documents({"change": "removed"}) == 1_201


def test_an_export_replaces_only_a_snapshot(catalog, tmp_path):
    store_files(catalog, "a.test", {"/a": 1})
    (tmp_path / "notes").write_text("mine")
    for name, cause in (
        ("notes", "not a snapshot"),
        ("s.zip", "cannot be .zip"),
        ("no/s", "exists"),
    ):
        with pytest.raises(UsageError, match=cause):
            exporting.export(catalog, "a.test", tmp_path / name)
    for name in ("s.xz", "s.xz", "s.bz2"):
        exporting.export(catalog, "a.test", tmp_path / name)
        assert SnapshotTree(tmp_path / name, Options()).entry(b"/a").size == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes", "s.bz2", "s.xz"]


def test_snapshots_and_folders_are_compared_with_no_database(ftpcrawl, tmp_path):
    (tmp_path / "a").write_bytes(snapshot_text(line("/pub/x"), line("/pub/y")))
    (tmp_path / "b").write_bytes(snapshot_text(line("/pub/x", size=2), line("/pub/y")))
    make_tree(tmp_path / "copy", {"x": 1})
    assert ftpcrawl("diff", "a", "b", status=1).stdout == "x\tsize\tfile\t1\t2\n"
    assert ftpcrawl("diff", "copy", "a", status=1).stdout == "y\tonly_b\tfile\t-\t1\n"
    (tmp_path / "b").write_bytes(snapshot_text(line("/pub/x"))[:-9])
    assert "cut short" in ftpcrawl("import", "b", status=2).stderr
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_file_that_is_cut_anywhere_is_refused(compress, tmp_path):
    whole = compress(snapshot_text(line("/pub/a"), line("/pub/b")).rstrip())
    assert len(entries(read(tmp_path, whole))) == 4
    for length in range(len(whole)):
        with pytest.raises(UsageError, match="cut"):
            read(tmp_path, whole[:length])


def test_a_file_as_an_editor_saves_it(tmp_path):
    clean = snapshot_text(line("/pub/a"))
    saved = b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n\r\n")
    assert entries(read(tmp_path, saved)) == entries(read(tmp_path, clean))


BAD = {
    "is not a snapshot": b"total 0\n",
    "in UTF-16": snapshot_text().decode().encode("utf-16"),
    "newer ftpcrawl": snapshot_text(version=2),
    "has ended": snapshot_text() * 2,
    "MAX_SITE_ENTRIES": snapshot_text(entries=10**15),
    "MAX_DIRECTORY_ENTRIES": snapshot_text(*(line(f"/pub/{n}") for n in range(6))),
    "bytes long": snapshot_text(line("/pub/a", name="x" * 2**20)),
    "not a JSON object": snapshot_text(entries=2) + b"[" * 99_999 + b"\n",
    "line 1, its `url`": snapshot_text(url="ftp://ann:pw@a.test/pub"),
    "line 2, its `url` is missing": snapshot_text(line("/pub/a", url="ftp://b.test/pub/a")),
    "line 2, its `url` is not a plain": snapshot_text(line("/pub/%2e%2e/a")),
    "in the snapshot's folder": snapshot_text(line("/public")),
    "`charset`": snapshot_text(charset="utf-7"),
    "`size`": snapshot_text(line("/pub/a", size=2**63)),
    "`mtime`": snapshot_text(line("/pub/a", mtime="2026-02-30T00:00:00Z")),
    "`status`": snapshot_text(line("/pub/a", "dir", status="fine")),
    "has come before": snapshot_text(line("/pub/a"), line("/pub/%61")),
    "no line of its own": snapshot_text(line("/pub/d/a")),
    "both a file and a folder": snapshot_text(line("/pub/a"), line("/pub/a", "dir")),
    "cannot be a start": snapshot_text(line("/pub/x/a%0D%0AQUIT", "dir")),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_refused_with_its_cause(cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        read(tmp_path, BAD[cause])


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9)
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.just({}) | st.just("\ud800")
OF_A_LINE = ["url", "type", "size", "mtime", "mtime_precision", "raw_target", "status", "held"]
OF_A_HEADER = ["version", "url", "crawled", "charset", "starts", "entries"]


@given(
    kind=st.sampled_from(["file", "dir", "link"]),
    fields=st.dictionaries(st.sampled_from(OF_A_LINE), VALUES, max_size=1),
    about=st.dictionaries(st.sampled_from(OF_A_HEADER), VALUES, max_size=1),
)
def test_any_value_is_read_or_refused(kind, fields, about, tmp_path_factory):
    try:
        tree = read(
            tmp_path_factory.getbasetemp(), snapshot_text(line("/pub/a", kind) | fields, **about)
        )
    except UsageError:
        return
    assert [each.path for each in entries(tree)] == [b"/", b"/pub", b"/pub/a"]
