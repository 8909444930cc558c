"""From the catalogue to the files: `get --query`, lists of URLs, and `diff`."""

import shutil

import pytest

from ftpcrawl.operations.files.comparing import differences
from ftpcrawl.operations.files.sides import local_side
from tests.support.files import read_files, write_files
from tests.support.servers import PASSWORD, USER, FtpServer
from tests.support.trees import make_tree


def test_a_query_and_a_list_of_names(get, to, root, ftpcrawl, catalog, tmp_path):
    write_files(
        root, {"run/SRR1.fq": b"1", "run/SRR12.fq": b"12", "SRR2/r.fq": b"2", "x.txt": b"x"}
    )
    write_files(root, {"run/latest.fq": "-> SRR1.fq", "课件/讲义与习题.fq".encode("gbk"): b"g"})
    with FtpServer("proftpd", root) as server:
        site = f"{USER}@{server.site}"
        ftpcrawl("crawl", f"ftp://{USER}:{PASSWORD}@{server.site}", "--charset=gbk")
        write_files(root, {"run/SRR1.fq": b"newer than the catalogue"})
        get("--query", "fq")
        saved = read_files(to / site)
        assert saved.keys() == {
            "run/SRR1.fq",
            "run/SRR12.fq",
            "SRR2/r.fq",
            "run/latest.fq",
            "课件/讲义与习题.fq",
        }
        assert saved["run/SRR1.fq"] == saved["run/latest.fq"] == b"newer than the catalogue"
        write_files(root, {"run/SRR12.fq": b"21"})
        assert get("--query", "fq", "--dry-run").results == {"SRR12.fq": "changed"}

        shutil.rmtree(to)
        (names := tmp_path / "runs.tsv").write_text("id\twhat\n1\tSRR1\n2\tSRR2\n3\tSRR9\n")
        outcome = get("--names", names, "--column=what", "--flat", status=1)
        assert "No match for 1 of 3 names: SRR9" in outcome.stderr
        assert read_files(to).keys() == {"SRR1.fq", "r.fq"}
        (root / "run/SRR1.fq").unlink()
        names.write_text("latest.fq\n")
        assert get("--names", names, status=1).results == {"latest.fq": "failed"}
        assert "No file matches" in get("--query", "zzz").stderr

        ftpcrawl("sites", "edit", site, "--exclude=/x.txt")  # which is about the catalogue
        assert ftpcrawl("cat", f"ftp://{site}/x.txt").stdout == "x"
        assert get(f"ftp://{site}/", "--dry-run").results["x.txt"] == "new"
        ftpcrawl("sites", "edit", site, "--proxy=socks5://127.0.0.1:1", "--retries=0")
        assert "proxy" in get("--query", "fq", status=1).stderr


@pytest.mark.parametrize("options", [[], ["cmds_denied=MDTM"]])
def test_the_catalogue_never_vouches_for_a_file(options, get, to, root, ftpcrawl, catalog):
    with FtpServer(
        "vsftpd", write_files(root, {"a.x": b"1", "b.x": b"1", "c.x": b"1"}), options
    ) as server:
        ftpcrawl("crawl", server.url, "--exact-times")
        get("--query=ext:x", "--flat")
        (root / "a.x").unlink(), (root / "b.x").write_bytes(b"2")
        results = get("--query=ext:x", "--flat", status=1).results
    assert results == {"a.x": "failed", "b.x": "fetched", "c.x": "unchanged"}
    assert read_files(to) == {"a.x": b"1", "b.x": b"2", "c.x": b"1"}


def test_a_copy_on_another_site_is_told_of_and_not_taken(get, to, root, ftpcrawl, catalog):
    write_files(root, {"a/x.iso": b"ours", "a/only.iso": b"1", "b/x.iso": b"else"})
    with FtpServer("vsftpd", root / "b") as mirror:
        with FtpServer("vsftpd", root / "a") as gone:
            ftpcrawl("crawl", gone.url, mirror.url)
        outcome = get("--query", f"iso site:{gone.site}", "--retries=0", status=1)
    assert outcome.results == {"x.iso": "failed", "only.iso": "failed"}
    assert outcome.stderr.count(f"which may differ, is at {mirror.url}/x.iso") == 1
    assert read_files(to) == {}


def test_a_list_of_urls_is_a_download_list(root, ftpcrawl, catalog, website):
    make_tree(root, {"data/old": 1, "data/changed": 1, "data/gone": 1})
    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url)
        make_tree(
            root, {"data/sub/new": 1, "data/brief": 1, "data/to": "-> sub", "data/changed": 2}
        )
        ftpcrawl("crawl")
        (root / "data/gone").unlink(), (root / "data/brief").unlink()
        make_tree(root, {"data/sub/new": 2})
        ftpcrawl("crawl")
        listed = ftpcrawl("list", server.url, "--format=urls")
    news = {f"{server.url}/data/{name}" for name in ("changed", "sub/new")}
    assert sorted(ftpcrawl("changes", "--format=urls").stdout.split()) == sorted(news)
    ftpcrawl("changes", "--format=urls", "--only=removed", status=2)
    exported = website.visitor.get("/export", params={"q": "data", "format": "urls"})
    searched = ftpcrawl("search", "data", "--format=urls")
    for text in (listed.stdout, searched.stdout, exported.text):
        assert set(text.split()) == news | {f"{server.url}/data/old"}
    assert "2 folders and 1 link were left out" in searched.stderr


def test_diff(get, to, root, ftpcrawl, catalog):
    same = {"same": b"1", "d/same": b"2", "latest": "-> d/same", "dir": "-> d"}
    gbk = "课件/数据结构与算法.ppt"
    write_files(
        root / "a/pub",
        same | {"size": b"1", "a/only": b"", "shut/x": b"", "kind": b"", gbk.encode("gbk"): b"g"},
    )
    write_files(
        root / "b/mirror/x",
        same | {"size": b"12", "only": b"", "shut/y": b"", "kind/f": b"", "tmp/t": b"", gbk: b"g"},
    )
    (root / "a/pub/shut").chmod(0), (root / "b/mirror/x/hollow").mkdir()

    def diff(*trees, status=1):
        rows = ftpcrawl("diff", *trees, "--format=jsonl", status=status).rows
        return [(row["path"], row["difference"]) for row in rows]

    with FtpServer("vsftpd", root / "a") as a, FtpServer("vsftpd", root / "b") as b:
        ftpcrawl("crawl", f"{a.url}/pub", "--charset=gbk", "--exclude=tmp")
        ftpcrawl("crawl", b.url)
        get(f"{b.url}/mirror/x")
    expected = [
        ("a/only", "only_a"),
        ("hollow", "only_b"),
        ("kind", "only_a"),
        ("kind/f", "only_b"),
        ("only", "only_b"),
        ("shut", "unknown"),
        ("shut/y", "unknown"),
        ("size", "size"),
        ("tmp/t", "unknown"),
    ]
    assert diff(f"{a.url}/pub", f"{b.url}/mirror/x") == expected
    assert diff(f"{a.site}/pub", root / "b/mirror/x") == expected
    assert diff(f"{b.url}/mirror/x", to, status=0) == []
    assert diff(to / "d", f"{a.url}/pub/d", status=0) == []
    assert diff(a.url, to / "d")[0] == (".", "unknown")
    for wrong, cause in ((f"{a.url}/pub/same", "no directory"), ("none", "neither a local folder")):
        assert cause in ftpcrawl("diff", wrong, to, status=2).stderr


def test_diff_of_links_and_of_names_that_read_alike(root, ftpcrawl, catalog):
    same = {"caf\xe9": b"1", "cafe\u0301": b"22", "v1/f": b"1", "v2/f": b"22", "same": "-> v1"}
    write_files(
        root / "a/m", same | {"cur": "-> v1", "f": "-> ../far", "e\u0301": b"1", "\xe9": b"22"}
    )
    write_files(root / "b/m", same | {"cur": "-> v2", "f": "-> ../far", "\xe9": b"22"})
    write_files(root / "a", {"far": b"1"})
    with FtpServer("vsftpd", root / "a") as server:
        ftpcrawl("crawl", server.url)
    assert ftpcrawl("diff", f"{server.url}/m", root / "a/m").stdout == ""
    assert ftpcrawl("diff", f"{server.url}/m", root / "b/m", status=1).stdout.splitlines() == [
        "cur\tunknown\tlink\t-\t-",
        "e\u0301\tonly_a\tfile\t1\t-",
        "f\tunknown\tlink\t1\t-",
    ]


NFC, NFD = "\xe9", "e\u0301"


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ({f"{NFC}/f": b"1"}, {f"{NFD}/f": b"1"}, []),
        (
            {f"{NFC}/f": b"1", f"{NFD}/g": b"1"},
            {f"{NFC}/g": b"1", f"{NFD}/f": b"1"},
            [f"{NFD}/f only_b", f"{NFD}/g only_a", f"{NFC}/f only_a", f"{NFC}/g only_b"],
        ),
        (
            {f"{NFC}/f": b"1", f"{NFD}/g": b"1"},
            {f"{NFC}/f": b"1", f"{NFC}/g": b"1"},
            [f"{NFD}/g only_a", f"{NFC}/g only_b"],
        ),
        (
            {f"{NFC}/{NFC}/f": b"1", f"{NFC}/{NFD}/f": b"22"},
            {f"{NFD}/{NFD}/f": b"22"},
            [f"{NFC}/{NFC}/f only_a"],
        ),
    ],
)
def test_diff_keeps_apart_the_folders_that_differ_only_in_composition(a, b, expected, root):
    write_files(root / "a", a)
    write_files(root / "b", b)
    rows = differences(local_side(root / "a"), local_side(root / "b"))
    assert [f"{path} {difference}" for path, difference, *_ in rows] == expected


def test_diff_pairs_equal_bytes_among_files_that_have_one_local_name(root):
    write_files(root / "a", {b"%FF": b"1", b"\xff": b"22"})
    write_files(root / "b", {b"\xff": b"22"})
    rows = differences(local_side(root / "a"), local_side(root / "b"))
    assert list(rows) == [("%FF", "only_a", "file", 1, None)]
