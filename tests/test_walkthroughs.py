"""The commands of docs/walkthroughs.md, in order, with loopback servers in place of its hosts."""

import re
import shlex
import subprocess

from tests.support.examples import examples
from tests.support.files import read_files, write_files
from tests.support.servers import FtpServer
from tests.support.website import Website


def block(number, server, mirror=None):
    """Return the words of each command of that block, less the program's name."""
    text = examples("walkthroughs.md", "sh", server.site)[number]
    text = text.replace("10.1.0.0/16", f"127.0.0.1/32 --ports {server.port}")
    text = text.replace("mirror.example.org", (mirror or server).site)
    assert set(re.findall(r"\d+\.\d+\.\d+\.\d+|\w+\.\w+\.\w+", text)) <= {"127.0.0.1"}
    return [shlex.split(line)[1:] for line in text.splitlines()]


def test_a_search_site_for_a_campus(root, ftpcrawl, catalog):
    with FtpServer("vsftpd", write_files(root, {"maths/Lecture 1.pdf": b"1"})) as server:
        *_, listed, found = (ftpcrawl(*words).stdout for words in block(0, server))
        assert "online" in listed
        assert "/maths/Lecture 1.pdf" in found
        publish, add_login, serve = block(1, server)
        ftpcrawl(*publish)
        process = ftpcrawl.start("ftpcrawl", *add_login, stdin=subprocess.PIPE)
        process.stdin.write("a long enough password\n")
        ftpcrawl.finish(process)
        assert serve[0] == "serve"
        with Website(ftpcrawl, *serve[1:]) as website:
            assert website.visitor.paths("lecture") == ["/maths/Lecture 1.pdf"]


def test_a_mirror_to_cite(root, ftpcrawl, catalog, tmp_path):
    write_files(root, {"pub/sst/week1.nc": b"1", "pub/sst/README": b"", "pub/wind/week1.nc": b""})
    with FtpServer("proftpd", root) as server:
        for words in block(2, server) + block(3, server) + block(4, server):
            ftpcrawl(*words)
        write_files(root, {"pub/sst/week2.nc": b"22"})
        (root / "pub/sst/week1.nc").unlink()
        ftpcrawl(*block(2, server)[1])
        _, changes = (ftpcrawl(*words).stdout for words in block(5, server))
    assert read_files(tmp_path / "sst") == read_files(root / "pub/sst")
    assert read_files(tmp_path / "old") == {"week1.nc": b"1"}
    assert read_files(tmp_path / "copy") == {"week1.nc": b"1", "README": b""}
    assert len(changes.splitlines()) == 2
    assert read_files(tmp_path / "data" / server.site / "pub") == {"sst/week2.nc": b"22"}


def test_checking_a_mirror(root, ftpcrawl, catalog):
    write_files(root / "a", {"pub/same": b"1", "pub/new": b"1", "pub/cut": b"12"})
    write_files(root / "b", {"pub/same": b"1", "pub/old": b"1", "pub/cut": b"1"})
    with FtpServer("vsftpd", root / "a") as origin, FtpServer("proftpd", root / "b") as mirror:
        crawl, diff = block(6, origin, mirror)
        ftpcrawl(*crawl)
    rows = [line.split("\t")[:2] for line in ftpcrawl(*diff, status=1).stdout.splitlines()]
    assert rows == [["cut", "size"], ["new", "only_a"], ["old", "only_b"]]
