"""A folder stays true to its server: withdrawn files, links, moves, manifests."""

import contextlib
import json
import os
import shutil
import sqlite3

import pytest

import ftpcrawl as library
from ftpcrawl.errors import UsageError
from ftpcrawl.transfer.mirror import manifests
from ftpcrawl.transfer.request import Request
from tests.support.files import WithFiles, read_files, serving, write_files
from tests.support.servers import FtpServer


@pytest.fixture
def server(root):
    with FtpServer("vsftpd", root) as running:
        yield running


def test_only_what_is_fetched_unaltered_and_known_to_be_gone_is_pruned(get, to, root, server):
    names = ["gone", "edited", "spoilt", "left.out", "old/deep/f", "shut/f", "stays", "copied"]
    write_files(root, dict.fromkeys(names, b"theirs"))
    write_files(to, {"mine": b"mine"})
    shutil.copy2(root / "copied", to)
    get(server.url)
    (to / "edited").write_bytes(b"mine")
    status = (to / "spoilt").stat()
    (to / "spoilt").write_bytes(b"THEIRS")
    os.utime(to / "spoilt", ns=(status.st_atime_ns, status.st_mtime_ns))
    for name in ("gone", "edited", "spoilt", "left.out", "copied"):
        (root / name).unlink()
    shutil.rmtree(root / "old")
    (root / "shut").chmod(0)

    before = read_files(to)
    for options in ([], ["--prune", "--dry-run"]):
        rows = get(server.url, "--exclude=*.out", *options, status=1).rows
        withdrawn = {row["file"] for row in rows if row["result"] == "withdrawn"}
        assert withdrawn == {str(to / n) for n in ("gone", "edited", "spoilt", "old/deep/f")}
        assert read_files(to) == before
    assert "2 pruned" in get(server.url, "--exclude=*.out", "--prune", status=1).stderr
    assert before.keys() - read_files(to).keys() == {"gone", "old/deep/f"}
    assert not (to / "old").exists()


@pytest.mark.parametrize("reply", [None, "550 Permission denied"])
def test_a_file_that_no_listing_has_stays_unless_the_server_says_so(reply, get, to):
    class Hides(WithFiles):
        def file(self, path):
            is_refused = reply and path not in self.server.expected
            return self.reply(reply) if is_refused else super().file(path)

    with serving(Hides, {"hidden": b"1", "shown": b"2"}) as server:
        get(server.url)
        server.show({"shown": 1})
        results = get(server.url, "--prune").results
    assert results.get("hidden") == (reply and "withdrawn")
    assert len(read_files(to)) == 2


@pytest.mark.parametrize(
    ("folders", "each", "way_out"), [(1, 100, "confirm"), (10, 11, "week"), (0, 0, "confirm")]
)
def test_a_large_removal_is_held(folders, each, way_out, get, to, root, server):
    write_files(root, {f"d{d}/f{n}": b"" for d in range(folders) for n in range(each)})
    write_files(root, {f"stays/{n}": b"" for n in range(10)})
    get(server.url)
    before = read_files(to)
    for file in root.glob("d*/*"):
        file.unlink()
    if not folders:  # the disk is not mounted
        shutil.rmtree(root / "stays")
    for _ in range(2):
        assert "or until you add --confirm" in get(server.url, "--prune", status=1).stderr
    assert read_files(to) == before
    if way_out == "week":
        (ledger,) = (to.parent / "home/downloads").glob("?" * 32)
        with contextlib.closing(sqlite3.connect(ledger, isolation_level=None)) as database:
            database.execute("UPDATE files SET missing_since = missing_since - 7 * 86400")
    get(server.url, "--prune", *["--confirm"] * (way_out == "confirm"))
    assert read_files(to) == read_files(root)


def test_files_that_roll_over_are_pruned_at_once(get, to, root, server):
    write_files(root, {f"2026/{n}": b"" for n in range(100)})
    get(server.url)
    (root / "2026").rename(root / "2027")
    get(server.url, "--prune")
    assert read_files(to) == read_files(root)


def test_a_backup_keeps_each_version_that_goes(get, to, root, server, tmp_path):
    options = server.url, "--prune", "--overwrite", f"--backup-dir={tmp_path / 'kept'}"
    write_files(to, {"d/a.txt": b"mine"})
    for content in (b"1", b"2", b"2"):
        write_files(root, {"d/a.txt": content, "stays": b""})
        get(*options)
    (root / "d/a.txt").unlink()
    assert "it was moved to" in get(*options).stderr
    kept = read_files(tmp_path / "kept")
    assert (kept["d/a.txt"], sorted(kept.values())) == (b"mine", [b"1", b"2", b"mine"])

    write_files(root, {"stays": b"new"})
    (tmp_path / "file").write_bytes(b"")
    get(server.url, f"--backup-dir={tmp_path / 'file'}", status=2)
    assert (to / "stays").read_bytes() == b""


@pytest.mark.parametrize("kind", ["vsftpd", "pyftpdlib", "proftpd"])
def test_a_link_to_a_folder_follows_the_servers(kind, get, to, root):
    links = {"pub/current": "-> r1", "pub/x/latest": "-> ../current/d", "pub/out": "-> ../private"}
    write_files(root, {"pub/r1/d/f": b"1", "pub/r2/d/f": b"2", "private/s": b"s", **links})
    with FtpServer(kind, root) as server:
        url = f"{server.url}/pub"
        assert get(url, "--dry-run").results["current"] == "new"
        assert get(url).results["out"] == "skipped"
        assert (os.readlink(to / "current"), (to / "x/latest/f").read_bytes()) == ("r1", b"1")
        assert get(url).results["current"] == "unchanged"

        write_files(root, {"pub/current": "-> r2"})
        assert "a link to r2, and was one to r1" in get(url).stderr
        assert (to / "x/latest/f").read_bytes() == b"2"

        (root / "pub/current").unlink()
        write_files(root, {"pub/current/d/f": b"3", "pub/x/latest": "-> ../../private"})
        get(url)
        assert read_files(to) == {"r1/d/f": b"1", "r2/d/f": b"2", "current/d/f": b"3"}
        assert not any(path.is_symlink() for path in to.rglob("*"))


def test_a_file_and_a_folder_may_take_each_others_place(get, to, root, server):
    write_files(root, {"a": b"file", "b/f": b"below", "stays": b""})
    get(server.url)
    (root / "a").unlink(), shutil.rmtree(root / "b")
    write_files(root, {"a/f": b"below", "b": b"file"})
    get(server.url, status=1)
    get(server.url, "--prune")
    assert read_files(to) == read_files(root)


@pytest.mark.parametrize("kind", ["vsftpd", "pyftpdlib"])
def test_a_url_through_a_link_that_is_turned(kind, get, to, root, tmp_path):
    write_files(root, {"r1/f": b"1", "r1/only": b"", "r2/f": b"2", "current": "-> r1"})
    os.utime(root / "r2/f", ((root / "r1/f").stat().st_mtime,) * 2)
    with FtpServer(kind, root) as server:
        get(url := f"{server.url}/current")
        write_files(root, {"current": "-> r2"})
        outcome = get(url)
        assert outcome.results == {"f": "fetched", "only": "withdrawn"}
        assert "/current leads to /r2" in outcome.stderr
        assert "it came from /r1/only" in outcome.stderr
        get(url, "--strict", status=1)
        get(url, "--prune", f"--manifest={tmp_path / 'm'}")
    assert read_files(to) == {"f": b"2"}
    assert json.loads((tmp_path / "m").read_text())["url"] == f"{server.url}/r2/f"


def test_nested_and_moved_mirrors_know_their_files(ftpcrawl, root, server, tmp_path):
    def get(path, to):
        ftpcrawl("get", f"{server.url}/{path}", "--to", tmp_path / to, "--prune")
        assert read_files(tmp_path / to) == read_files(root / path)

    write_files(root, {"v/rel/a": b"1", "v/rel/b": b"1", "v/top": b"", "v/now": "-> rel"})
    get("v", "v")
    write_files(root, {"v/rel/a": b"2", "v/rel/brief": b"2"}), (root / "v/rel/b").unlink()
    get("v/rel", "v/rel")
    (root / "v/rel/brief").unlink()
    get("v", "v")
    (tmp_path / "v").rename(tmp_path / "moved")
    write_files(root, {"v/rel/a": b"3", "v/new/f": b"", "v/now": "-> new"})
    (root / "v/top").unlink()
    get("v", "moved")
    assert os.readlink(tmp_path / "moved/now") == "new"


def test_a_moved_mirror_of_a_query_is_pruned(ftpcrawl, catalog, get, to, root, server):
    write_files(root, {"a.nc": b"1", "b.nc": b"2", "notes.txt": b"3"})
    ftpcrawl("crawl", server.url)
    ftpcrawl("get", "--query=ext:nc", "--to", before := to.with_name("before"))
    before.rename(to)
    (root / "b.nc").unlink()
    ftpcrawl("crawl")
    assert get("--query=ext:nc", "--prune").results == {"a.nc": "unchanged", "b.nc": "withdrawn"}
    assert read_files(to / server.site) == {"a.nc": b"1"}


def test_a_manifest_fetches_just_those_bytes_anywhere(ftpcrawl, get, to, root, server, tmp_path):
    write_files(root, {"d/a": b"a", "d/é b": b"b", "d/c": b"c", "other/e": b"e", "now": "-> d"})
    get(server.url, "--exclude=other")
    get(f"{server.url}/d/a")
    get(f"{server.url}/other", f"--manifest={(manifest := tmp_path / 'm.jsonl')}")
    held = read_files(to)
    assert [json.loads(line)["file"] for line in manifest.read_text().splitlines()] == sorted(
        [*held, "now"]
    )

    ftpcrawl.environment["FTPCRAWL_HOME"] = str(tmp_path / "colleague")
    copy = tmp_path / "copy"
    write_files(root, {"d/new": b""})
    manifest.write_bytes(b"\xef\xbb\xbf" + manifest.read_bytes().replace(b"\n", b"\r\n\r\n"))
    ftpcrawl("get", "--from", manifest, "--to", copy, "--strict")
    assert (read_files(copy), os.readlink(copy / "now")) == (held, "d")

    write_files(root, {"d/c": b"C", "other/e": b"longer"})
    assert "unchanged" in ftpcrawl("get", "--from", manifest, "--to", copy).stderr
    ftpcrawl.environment["FTPCRAWL_HOME"] = str(tmp_path / "stranger")
    assert set(get("--from", manifest).results.values()) == {"present"}
    shutil.rmtree(to)
    outcome = get("--from", manifest, "--no-verify", status=1)
    assert held.keys() - read_files(to).keys() == {"d/c", "e"}
    assert "but the manifest gives" in outcome.stderr


@pytest.mark.parametrize(
    "fields",
    [
        {"file": "../up"},
        {"file": "/etc/x"},
        {"link": "../.."},
        {"link": "/etc"},
        {"link": "x/../.."},
        {"sha256": None},
        {"size": -1},
    ],
)
def test_a_manifest_is_not_trusted(fields, tmp_path):
    sound = {"file": "d/a", "url": "ftp://h/a", "size": 1, "sha256": "0" * 64}
    for line in (json.dumps(sound | fields), json.dumps(sound)[:-9]):
        with pytest.raises(UsageError, match="line 2"):
            list(manifests.read([json.dumps(sound), line], tmp_path))


def test_a_list_of_urls_and_one_file_under_another_name(get, to, root, server, tmp_path):
    write_files(root, {"d/a": b"a", "d/b c": b"b", "e": b"e"})
    (listed := tmp_path / "urls").write_text(f'URL\n\n"{server.url}/d/a"\r\n{server.url}/d/b c')
    get("--from", listed)
    get(f"{server.url}/e", "--output=sub/other", "--limit-rate=1M")
    assert read_files(to) == {"a": b"a", "b c": b"b", "sub/other": b"e"}
    assert "is a folder" in get(f"{server.url}/d", "--output=x", status=1).stderr
    listed.write_text(f"{server.url}/e\nSRR1\n")
    assert "line 2" in get("--from", listed, status=2).stderr


def test_from_python(settings, to, root, server, tmp_path):
    write_files(root, {"a": b"a", "b": b"b"})
    with library.Catalog(**settings) as catalog:
        catalog.get(server.url, to=to)
        (root / "b").unlink()
        rows = catalog.get(server.url, to=to, prune=True, manifest=tmp_path / "m")
        assert [row.result for row in rows] == ["unchanged", "withdrawn"]
        (row,) = catalog.get(from_=tmp_path / "m", to=tmp_path / "copy")
    assert (row.checked, read_files(to)) == ("the manifest (sha256)", {"a": b"a"})


@pytest.mark.parametrize(("typed", "rate"), [("500k", 512_000), ("1.5M", 3 * 2**19), (0, None)])
def test_a_rate(typed, rate, to):
    assert Request(to, limit_rate=typed).bytes_per_second == rate
    with pytest.raises(UsageError):
        Request(to, limit_rate="fast")


def test_a_file_dated_after_2262(get, to):
    with serving(WithFiles, {"a": b"a"}) as server:
        server.files[b"/a"] = b"a", 10_000_000_000
        assert [get(server.url).results["a"] for _ in range(2)] == ["fetched", "unchanged"]
