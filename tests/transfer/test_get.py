"""`get` and `cat` from real servers, with no database."""

import os
import pty
import random

import pytest

from tests.support.files import WithFiles, read_files, sent, serving, write_files
from tests.support.servers import KINDS, OTHER_KINDS, PASSWORD, USER, FtpServer

_CHANCE = random.Random(1)
FILES = {
    "big.bin": _CHANCE.randbytes(3_000_000),
    "empty": b"",
    ".hidden": b"dot",
    "text/crlf.txt": b"a\r\nb\nc\r",
    "text/a #?%41;.txt": b"odd",
    **{f"d{n % 3}/e/f{n}": _CHANCE.randbytes(n * 100) for n in range(20)},
}


def _mirror_and_update(get, to, root, url, *options):
    assert set(get(url, *options).results.values()) == {"fetched"}
    assert read_files(to) == FILES
    assert all((to / name).stat().st_mtime == (root / name).stat().st_mtime for name in FILES)
    assert set(get(url, *options).results.values()) == {"unchanged"}

    write_files(root, {"d1/e/f1": b"x" * 100, "d1/new/n": b"new"})  # on the same day
    (root / "empty").unlink()
    results = get(url, *options).results
    others = {name: result for name, result in results.items() if result != "unchanged"}
    assert others == {"f1": "fetched", "n": "fetched", "empty": "withdrawn"}
    assert read_files(to) == read_files(root) | {"empty": b""}
    get(url, *options, "--prune")
    assert read_files(to) == read_files(root)


@pytest.mark.parametrize("kind", [*KINDS, *(k for k in OTHER_KINDS if k != "aioftp")])
def test_a_folder_is_mirrored_and_kept_current(kind, get, to, root, ftpcrawl):
    (write_files(root, FILES) / "nothing").mkdir()
    with FtpServer(kind, root, ["--allowdotfiles"] * (kind == "pure-ftpd")) as server:
        _mirror_and_update(get, to, root, server.url)
    assert (to / "nothing").is_dir()
    assert not (to.parent / "home/mongodb").exists()


def test_a_server_with_times_only_in_its_listings(get, to, root):
    with FtpServer("aioftp", write_files(root, FILES)) as server:
        get(server.url)
        assert set(get(server.url).results.values()) == {"unchanged"}
        for content in (b"one", b"two"):  # in one minute, most likely
            (root / ".hidden").write_bytes(content)
            get(server.url)
            assert read_files(to) == read_files(root)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("vsftpd", []),
        ("proftpd", ["--data-mode=active"]),
        ("pyftpdlib", ["--no-pipelining", "--connections=1"]),
    ],
)
def test_over_tls(kind, options, get, to, root, certificate):
    with FtpServer(kind, write_files(root, FILES), certificate=certificate) as server:
        _mirror_and_update(get, to, root, f"ftpes://{server.site}", *options)


def test_through_a_proxy_with_a_login_and_few_logins_allowed(get, to, root):
    with (
        FtpServer("pyftpdlib", write_files(root, FILES), ["--max-logins=2"]) as server,
        FtpServer("socks5", root) as proxy,
    ):
        url = f"ftp://{USER}:{PASSWORD}@{server.site}"
        outcome = get(url, f"--proxy=socks5://{proxy.site}")
    assert read_files(to) == FILES
    assert PASSWORD not in outcome.stdout + outcome.stderr
    assert all(PASSWORD.encode() not in each for each in read_files(to.parent / "home").values())


@pytest.mark.parametrize("kind", KINDS)
def test_urls_of_files_and_links(kind, get, to, root, ftpcrawl):
    links = {"pub/latest.gz": "-> v2/a.gz", "pub/current": "-> v2", "pub/broken": "-> gone"}
    write_files(root, {"pub/v2/a.gz": b"two", "top": b"top", **links})
    with FtpServer(kind, root) as server:
        get(f"{server.url}/pub/latest.gz", f"{server.url}/top", f"{server.url}/pub/v2")
        assert read_files(to) == {"latest.gz": b"two", "top": b"top", "a.gz": b"two"}
        write_files(root, {"pub/v3.gz": b"333", "pub/latest.gz": "-> v3.gz"})
        outcome = get(f"{server.url}/pub")
        assert (to / "latest.gz").read_bytes() == b"333"
        assert not (to / "latest.gz").is_symlink()
        assert os.readlink(to / "current") == "v2"
        assert outcome.results.get("broken", "skipped") == "skipped"  # some do not list it

        get(f"{server.url}/pub/broken", status=1)
        assert ftpcrawl("cat", f"{server.url}/pub/latest.gz").stdout == "333"
        assert "is a folder" in ftpcrawl("cat", f"{server.url}/pub", status=1).stderr
        assert "550" in ftpcrawl("cat", f"{server.url}/none", status=1).stderr
        assert f"failed: {server.site}/none: " in get(f"{server.url}/none", status=1).stderr
        listed = ftpcrawl.list(
            f"{server.url}/top", f"{server.url}/pub/v2", f"{server.url}/pub/v3.gz"
        )
        assert listed.entries == dict.fromkeys(
            [b"/top", b"/pub/v2/a.gz", b"/pub/v3.gz"], ("file", 3)
        )
        assert "550" in ftpcrawl.list(f"{server.url}/pub/none", status=1).stderr


def test_a_link_to_a_file_in_a_followed_folder_is_fetched(get, to, root):
    write_files(root, {"far/f": b"f", "pub/a": "-> ../far", "pub/latest": "-> ../far/f"})
    with FtpServer("vsftpd", root) as server:
        get(f"{server.url}/pub", "--follow-links", "--connections=1")
    assert read_files(to) == {"a/f": b"f", "latest": b"f"}


@pytest.mark.parametrize("kind", ["vsftpd", "proftpd"])
def test_what_fails_is_named_and_the_rest_arrives(kind, get, to, root):
    write_files(root, {"a": b"a", "secret": b"s", "shut/b": b"b", "z": b"z"})
    (root / "secret").chmod(0), (root / "shut").chmod(0)
    with FtpServer(kind, root) as server:
        outcome = get(server.url, "--connections=1", status=1)
    assert outcome.results == {"a": "fetched", "z": "fetched", "secret": "failed", "shut": "failed"}
    assert f"failed: {server.site}/secret: 550" in outcome.stderr
    assert outcome.stderr.endswith("; 2 failed.\n")
    assert read_files(to) == {"a": b"a", "z": b"z"}
    assert "refused" in get(server.url, "--retries=0", status=1).stderr


def test_files_that_it_did_not_fetch_stay_unless_it_is_told(get, to, root):
    write_files(root, {"mine": b"theirs", "edited": b"theirs", "copied": b"same"})
    write_files(to, {"mine": b"my own", "extra": b"extra", "copied": b"same"})
    os.utime(to / "copied", ((root / "copied").stat().st_mtime,) * 2)
    with FtpServer("vsftpd", root) as server:
        assert get(server.url, status=1).results == {
            "mine": "failed",
            "edited": "fetched",
            "copied": "present",
        }
        (to / "edited").write_bytes(b"edited")
        assert "altered here" in get(server.url, status=1).stderr
        assert (to / "mine").read_bytes() + (to / "edited").read_bytes() == b"my ownedited"
        outcome = get(server.url, "--overwrite")
    assert outcome.stderr.count("replaced: ") == 2
    assert read_files(to) == read_files(root) | {"extra": b"extra"}


def test_a_dry_run_tells_the_files_and_bytes_and_writes_nothing(get, to, root):
    write_files(root, {"a": b"12345", "d/b": b"678", "broken": "-> gone"})
    with FtpServer("vsftpd", root) as server:
        get(f"{server.url}/broken", "--dry-run", status=1)
        outcome = get(server.url, "--dry-run")
        assert [(row["result"], row["size"], row["file"]) for row in outcome.rows] == [
            ("new", 5, f"{to}/a"),
            ("new", 3, f"{to}/d/b"),
        ]
        assert "2 files (8 B, 8 bytes)" in outcome.stderr
        assert list(to.parent.iterdir()) == []
        get(server.url)
        write_files(root, {"a": b"54321"})
        assert get(server.url, "--dry-run").results == {"a": "changed"}


def test_a_dry_run_asks_for_no_time_that_it_cannot_compare(get, to):
    with serving(WithFiles, {"old/a": b"1", "new/b": b"2"}) as server:
        get(server.url, "--exclude=new")
        server.commands.clear()
        assert get(server.url, "--dry-run").results == {"b": "new"}
    assert set(sent(server, b"MDTM")) == {b"/old/a"}


def test_include_and_flat(get, to, root):
    write_files(root, {"sst/2020/a.nc": b"a", "sst/2020/a.txt": b"t", "sst/1999/b.nc": b"b"})
    (write_files(root, {"latest.txt": "-> sst/2020/a.txt"}) / "sst/2021").mkdir()
    with FtpServer("vsftpd", root) as server:
        get(server.url, "--include=/sst/202*/*.nc")
        assert [str(path.relative_to(to)) for path in to.glob("*/*")] == ["sst/2020"]
        get(server.url, "--include=*.nc", "--flat")
        assert "The include *.grib matches nothing" in get(server.url, "--include=*.grib").stderr
    assert read_files(to) == {"sst/2020/a.nc": b"a", "a.nc": b"a", "b.nc": b"b"}


def test_many_urls_of_files_list_no_folder_unless_for_checksums(get, to):
    files = {f"d/f{n}": b"%d" % n for n in range(30)}
    with serving(WithFiles, files) as server:
        get(*(f"{server.url}/{name}" for name in files), "--no-verify")
    assert sent(server, b"LIST") + sent(server, b"STAT") == []
    assert len(read_files(to)) == 30


def test_a_terminal_shows_the_rate_and_the_time_left(ftpcrawl, to, root):
    write_files(root, {"slow": bytes(1_500_000)})
    ours, theirs = pty.openpty()
    ftpcrawl.environment |= {"TERM": "xterm", "COLUMNS": "120", "NO_COLOR": "1"}
    with FtpServer("vsftpd", root, ["anon_max_rate=1000000"]) as server:
        process = ftpcrawl.start("ftpcrawl", "get", server.url, "--to", to, stderr=theirs)
        ftpcrawl.finish(process)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        shown = b""
        while b"Fetched" not in shown:
            shown += terminal.read(65_536)
    assert all(each in shown for each in (b"0 of 1 files", b"B/s", b"0:00:0", b" left"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Give URLs, or else"),
        (["ftp://127.0.0.1:1/", "--query=a"], "Give URLs, or else"),
        (["127.0.0.0/30"], "only `crawl` scans a range"),
        (["ftp://127.0.0.1:1/", "--to=/dev/null/x"], "is not a folder"),
    ],
)
def test_bad_usage(arguments, cause, ftpcrawl):
    assert cause in ftpcrawl("get", *arguments, status=2).stderr
