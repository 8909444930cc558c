"""Real web servers must be listed and read exactly as their disks are."""

import gzip
import os
import random
import shutil
import tempfile
from pathlib import Path

import pytest

from ftpcrawl.model.entries import PRECISION_SECONDS
from tests.http.walking import read, walked
from tests.support.files import NOON, write_files
from tests.support.servers import FtpServer
from tests.support.trees import make_tree, on_disk
from tests.support.web_servers import WEB_KINDS, WebServer

LARGE = random.Random(1).randbytes(1_500_000)
ODD_NAMES = [
    "a b",
    " edges ",
    "c:d",
    "100%",
    "%41",
    "q?x=1",
    "#hash",
    "a&amp;b",
    '<b>"it\'s"',
    "a+b;c=d",
    "back\\slash",
    "résumé 中文",
    "2020-01-01 10:10 55",
    "a very long name, " * 6,
]
FILES = {
    "large.bin": LARGE,
    "empty": b"",
    "page.html": b"<html><input type=password></html>",
    **{f"odd/{name}": b"x" * 5_000 for name in ODD_NAMES},
    **{f"odd folders/{name}/in": b"in" for name in ODD_NAMES},
    **{f"years/{n}": b"x" * 997 * n for n in range(60)},
}
NOT_UTF8 = b"odd/\xd6\xd0\xce\xc4 \xff"
# In Berlin, the clocks showed 02:30 at both.
TWICE = {"years/0": 1_603_585_800, "years/1": 1_603_589_400}


@pytest.fixture(scope="module")
def disk():
    root = Path(tempfile.mkdtemp(prefix="tree-"))
    root.chmod(0o755)
    make_tree(write_files(root, {**FILES, NOT_UTF8: b"gbk"}), {"nothing": None})
    times = {f"years/{n}": NOON - n * 4_000_037 for n in range(60)} | TWICE
    for name, time in times.items():
        os.utime(root / name, (time, time))
    yield root
    shutil.rmtree(root)


@pytest.mark.parametrize("kind", WEB_KINDS)
def test_names_sizes_times_and_bytes_are_the_disks(kind, disk):
    with WebServer(kind, disk, zone="Europe/Berlin") as server:
        found, expected = walked(server.url), on_disk(disk)
        if kind == "lighttpd":  # it lists such a name, but refuses any request for it
            expected[b"/" + NOT_UTF8] = "file", None
        else:
            assert read(f"{server.url}/odd/%D6%D0%CE%C4%20%FF") == b"gbk"
        assert (found.troubles, found.sizes) == ({}, expected)
        for path, entry in found.entries.items():
            if entry.type == "file":
                true = int(os.stat(os.fsencode(disk) + path).st_mtime)
                assert entry.precision != "day", path
                assert entry.mtime == true - true % PRECISION_SECONDS[entry.precision], path
        assert read(f"{server.url}/large.bin") == LARGE
        assert read(f"{server.url}/large.bin", 700_000, 700_010) == LARGE[700_000:700_010]
        assert read(f"{server.url}/empty") == b""
        assert read(f"{server.url}/page.html") == FILES["page.html"]


@pytest.mark.parametrize(("zone", "most"), [("UTC", 6), ("Asia/Kolkata", 6), ("EST5EDT", 16)])
def test_a_zone_is_learnt_from_a_few_files(zone, most, disk):
    with WebServer("nginx", disk, "autoindex_localtime on;", zone=zone) as server:
        found = walked(f"{server.url}/years")
        assert len([each for each in server.requests() if each[0] == "HEAD"]) <= most
        for path, entry in found.entries.items():
            assert entry.mtime == os.stat(os.fsencode(disk) + path).st_mtime // 60 * 60


@pytest.mark.parametrize("kind", ["nginx", "apache", "python"])
def test_a_loop_ends_at_its_first_turn_and_a_tree_that_repeats_is_none(kind, root):
    links = {"here": "-> .", "a/b/up": "-> ..", "a/other": "-> ../c", "c/back": "-> ../a"}
    make_tree(root, {"a/b/file": 1, "x/x/x/x/x/last": 2, **links})
    with WebServer(kind, root) as server:
        found = walked(server.url)
    loops = ["/here", "/a/b/up", "/a/other/back", "/c/back/other", "/c/back/b/up"]
    assert sorted(found.troubles) == sorted(loops)
    assert all("loop back" in reason for _, reason in found.troubles.values())
    assert b"/x/x/x/x/x/last" in found.entries


@pytest.mark.parametrize("kind", ["nginx", "apache"])
def test_many_requests_are_queued_once_that_is_proved(kind, root, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    make_tree(root, {f"{n % 150}/{n}": 1_000 + n for n in range(600)} | {"0/more": 1})
    with WebServer(kind, root, certificate=certificate) as server:
        found, unqueued = walked(server.url), walked(server.url, pipelining=False)
    assert (found.sizes, found.findings.traits.pipelining) == (on_disk(root), True)
    assert (unqueued.sizes, unqueued.findings.traits.pipelining) == (on_disk(root), False)


def test_a_folders_own_page_and_a_closed_folder_are_named(root):
    own = b'<html><title>Our lab</title><a href="a.txt">a.txt</a> <a href="../">Home</a></html>'
    write_files(root, {"site/index.html": own, "site/a.txt": b"", "site/b": b"", "shut/a": b""})
    with WebServer("nginx", root, "location /shut/ { deny all; }") as server:
        assert walked(server.url).troubles == {
            "/site": ("failed", "its page is no directory index"),
            "/shut": ("denied", "403 Forbidden"),
        }
        assert "404 Not Found" in walked(f"{server.url}/none").error
        assert list(walked(f"{server.url}/site/a.txt").entries) == [b"/site/a.txt"]


def test_a_packed_file_stays_packed_and_a_packed_page_is_read(root):
    packed = gzip.compress(LARGE)
    write_files(root, {"a.tar.gz": packed, "b.txt": b"text" * 999})
    with WebServer("apache", root, "AddEncoding gzip .gz") as server:
        assert (walked(server.url).sizes, read(f"{server.url}/a.tar.gz")) == (on_disk(root), packed)
        assert read(f"{server.url}/a.tar.gz", 99, 200) == packed[99:200]
    with WebServer("nginx", root, "gzip on; gzip_types *;") as server:
        assert walked(server.url).sizes == on_disk(root)
        assert read(f"{server.url}/b.txt") == b"text" * 999


@pytest.mark.parametrize("status", [403, 404, 405, 501])
def test_sizes_are_exact_where_head_is_refused(status, disk):
    refusal = f"if ($request_method = HEAD) {{ return {status}; }}"
    with WebServer("nginx-rounded", disk, refusal) as server:
        assert walked(server.url).sizes == on_disk(disk)


@pytest.mark.parametrize("limit", ["", "burst=5 nodelay; limit_req_status 429"])
def test_it_finishes_exactly_under_a_rate_limit(limit, root):
    make_tree(root, {f"{n % 20}/{n}": 20_000 + n for n in range(60)})
    zone = "limit_req_zone $binary_remote_addr zone=all:1m rate=200r/s;"
    with WebServer("nginx-rounded", root, f"limit_req zone=all {limit};", shared=zone) as server:
        found = walked(server.url, retries=0)
        refused = [each for each in server.requests() if each[2] in ("429", "503")]
    assert (found.troubles, found.sizes) == ({}, on_disk(root))
    assert 0 < len(refused) < 60


def test_a_certificate_must_be_trusted_or_pinned(disk, certificate, monkeypatch):
    with WebServer("nginx", disk, certificate=certificate) as server:
        url = f"{server.url}/years"
        error = walked(url).error
        assert "its certificate is not trusted (self-signed certificate)" in error
        assert "is not the pinned one" in walked(url, pin="0" * 64).error
        assert server.requests() == []
        assert len(walked(url, pin=error.split("--pin ")[1][:64]).entries) == 60
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert len(walked(url).entries) == 60
        assert "mismatch" in walked(url.replace("127.0.0.1", "localhost")).error


@pytest.mark.parametrize("kind", ["http", "socks5"])
@pytest.mark.parametrize("has_tls", [False, True])
def test_the_usual_proxy_variables_are_obeyed(kind, has_tls, disk, root, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    variable = "HTTPS_PROXY" if has_tls else "http_proxy"
    with WebServer("nginx", disk, certificate=certificate if has_tls else None) as server:
        url = f"{server.url}/years"
        with FtpServer(kind, root) as proxy:
            monkeypatch.setenv(variable, f"{kind}://door:knock@{proxy.site}")
            assert len(walked(url).entries) == 60
        error = walked(url, retries=0).error
        assert (f"the proxy {kind}://{proxy.site} gave" in error, "knock" in error) == (True, False)
        assert len(walked(url, proxy="none").entries) == 60
        monkeypatch.setenv("no_proxy", "example.org,127.0.0.1")
        assert len(walked(url).entries) == 60
