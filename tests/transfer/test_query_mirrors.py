"""A folder that a query, a list of names or a watch keeps."""

import hashlib
import json

import pytest

from tests.support.files import read_files, write_files
from tests.support.receivers import webhook
from tests.support.servers import FtpServer, free_port


def test_a_query_and_names_tell_of_what_is_withdrawn(get, to, root, ftpcrawl, catalog, tmp_path):
    files = {"v1/SRR1_1.fq": b"1", "v1/SRR1_2.fq": b"2", "v1/SRR2.fq": b"3", "v1/x.txt": b"4"}
    write_files(root, files | {"v1/hidden.fq": b"5", "v1/stays": b"6", "now": "-> v1"})
    (names := tmp_path / "names").write_text("SRR1\nnow/x.txt\n")

    def answers(*options, status):
        rows = get("--names", names, *options, status=status).rows
        return {row["url"].rpartition("/")[2]: (row["result"], row["answers"]) for row in rows}

    with FtpServer("vsftpd", root) as server:
        ftpcrawl("crawl", server.url)
        get("--query=path:now/")
        for name in ("SRR1_2.fq", "SRR2.fq", "x.txt"):
            (root / "v1" / name).unlink()
        ftpcrawl("crawl", server.url, "--exclude=hidden.fq")
        assert answers(status=1) == {
            "SRR1_1.fq": ("unchanged", "SRR1"),
            "SRR1_2.fq": ("withdrawn", "SRR1"),
            "x.txt": ("withdrawn", "now/x.txt"),
        }
        assert len(read_files(to)) == 6
        # The site has no match left, and the server still has the file that the catalogue lacks.
        pruned = get("--query=SRR1_2 OR hidden OR SRR2", "--exclude=SRR2*", "--prune")
    assert pruned.results == {"SRR1_2.fq": "withdrawn"}
    kept = {"SRR1_1.fq", "SRR2.fq", "x.txt", "hidden.fq", "stays"}
    assert read_files(to / server.site / "v1").keys() == kept


def test_a_watch_follows_a_link_checks_prunes_and_tells(to, root, ftpcrawl, catalog, tmp_path):
    port, backups, manifest = free_port("127.0.0.1"), tmp_path / "old", tmp_path / "manifest"
    md5 = hashlib.md5(b"whole").hexdigest().encode()
    write_files(root, {"now": "-> v1", "v1/a.fa": b"1", "v2/a.fa": b"2", "v2/no.txt": b"3"})

    def told(status=0):
        ftpcrawl("crawl", status=status)
        (post,) = posts
        posts.clear()
        results = {file["url"].removeprefix(server.url): file["result"] for file in post["files"]}
        return results, post["message"]

    with FtpServer("vsftpd", root) as server, webhook(port) as posts:
        ftpcrawl("crawl", server.url)
        keeping = ["--prune", "--backup-dir=old", f"--manifest={manifest}", "--limit-rate=1M"]
        notify = f"--notify=json://127.0.0.1:{port}"
        ftpcrawl("watch", "add", "w", "path:now ext:fa", "--get", to, notify, *keeping)

        (root / "now").unlink()
        write_files(root, {"now": "-> v2"})
        results, message = told()
        assert results == {"/v2/a.fa": "fetched"}
        assert f"changed: {server.site}/now -> v2 (was v1)" in message

        write_files(root, {"v2/b.fa": b"half", "v2/b.fa.md5": md5, "v2/c.fa": b"4"})
        results, message = told(status=1)
        assert results == {"/v2/b.fa": "failed", "/v2/c.fa": "fetched"}
        assert message.startswith("failed: ")
        ftpcrawl("watch", "run", status=1)
        assert posts == []

        write_files(root, {"v2/b.fa": b"whole"})
        ftpcrawl("watch", "run")
        assert posts.pop()["title"] == "ftpcrawl w: 1 fetched"
        (root / "v2/a.fa").unlink()
        assert told()[0] == {"/v2/a.fa": "withdrawn"}
    assert read_files(to / server.site) == {"v2/b.fa": b"whole", "v2/c.fa": b"4"}
    assert list(read_files(backups).values()) == [b"2"]
    rows = map(json.loads, manifest.read_text().splitlines())
    assert [row["url"] for row in rows] == [f"{server.url}/v2/{name}.fa" for name in "bc"]


@pytest.mark.long
def test_a_strict_watch_fails_its_job_once_and_moves_on(to, root, ftpcrawl, catalog):
    with FtpServer("vsftpd", write_files(root, {"old": b"0"})) as server:
        ftpcrawl("crawl", server.url)
        assert (
            "--get"
            in ftpcrawl(
                "watch", "add", "w", "--notify=json://127.0.0.1:1", "--prune", status=2
            ).stderr
        )
        ftpcrawl("watch", "add", "w", "--get", to, "--strict", "--no-verify", status=2)
        ftpcrawl("watch", "add", "w", "--get", to, "--strict")
        write_files(root, {"new": b"1"})
        assert "no checksum" in ftpcrawl("crawl", status=1).stderr
        ftpcrawl("crawl")
    assert read_files(to / server.site) == {"new": b"1"}
    assert f"get {to} --strict" in ftpcrawl("watch", "list").stdout
