"""One suite, on each real server, in the clear and, where it has that, over TLS."""

import os
import time
from datetime import UTC, datetime

import pytest

from tests.support.servers import KINDS, OTHER_KINDS, PASSWORD, USER, FtpServer
from tests.support.trees import make_tree, on_disk

ODD_NAMES = [
    " lead",
    "trail ",
    "trail",
    'q"uo',
    "st*r",
    "[x]",
    "-l",
    "~",
    "a -> b",
    "1%20#?;",
    "中文",
]
TREE = {
    ".profile": 1,
    "pub/.hidden": 2,
    "pub/empty": None,
    "pub/big.iso": 5 * 2**30,
    "pub/latest": "-> v2",
    "pub/broken": "-> nowhere",
    "pub/v2/deep/er/still/file.txt": 3,
    **{f"odd/{name}/{name}": size for size, name in enumerate(ODD_NAMES)},
    **{f"many/{'long-name-' * 4}{n}/doc/file{n}": n for n in range(150)},
}
SECONDS = {"day": 86_400, "minute": 60, "second": 1}


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(params=["plain", "tls"])
def serve(request, kind, root, certificate):
    """Makes the server. Its `address` asks for TLS where the test is about that."""

    def make(*options, **more):
        tls = certificate if request.param == "tls" else None
        server = FtpServer(kind, root, list(options), tls, **more)
        server.address = lambda: server.url.replace("ftp:", "ftpes:") if tls else server.url
        return server

    return make


def test_the_catalogue_equals_the_disk(serve, root, ftpcrawl, catalog):
    make_tree(root, TREE)
    with serve() as server:
        ftpcrawl("crawl", server.address())
    assert catalog.entries() == on_disk(root)
    assert set(catalog.statuses().values()) == {"complete"}
    assert catalog.files.find_one({"name": "latest"})["target"] == "v2"
    abilities = catalog.sites.find_one({"_id": server.site})["abilities"]
    assert (abilities["method"], abilities["pipelining"]) == ("stat", True)
    assert abilities["tls"] == bool(server.certificate)


@pytest.mark.parametrize("pipelining", ["--pipelining", "--no-pipelining"])
def test_listing_over_data_connections(serve, root, ftpcrawl, pipelining):
    make_tree(
        root,
        {path: size for path, size in TREE.items() if path[-2:-1] in "1e" or "many" not in path},
    )
    with serve() as server:
        listed = ftpcrawl.list(server.address(), "--method=list", pipelining)
    assert listed.entries == on_disk(root)


def without_links(tree):
    return {path: size for path, size in tree.items() if not isinstance(size, str)}


@pytest.mark.parametrize("kind", OTHER_KINDS)
@pytest.mark.parametrize(
    "options", [[], ["--method=list", "--no-pipelining"]], ids=["auto", "slow"]
)
def test_the_other_servers(kind, options, root, ftpcrawl):
    """Two cannot enter a foreign name, and only inetutils shows links as they are."""
    tree = TREE if kind == "inetutils" else without_links(TREE)
    make_tree(
        root, {p: s for p, s in tree.items() if p.isascii() or kind in ("aioftp", "inetutils")}
    )
    with FtpServer(kind, root) as server:
        listed = ftpcrawl.list(server.url, *options)
    assert (listed.entries, listed.stderr) == (on_disk(root), "")


def test_what_twisted_cannot_list_has_failed(root, ftpcrawl):
    make_tree(root, {"a/broken": "-> nowhere", "a/file": 1, "中文/file": 2, "b/file": 3})
    with FtpServer("twisted", root) as server:
        listed = ftpcrawl.list(server.url, status=1)
    assert (listed.stderr.count("failed: "), b"/b/file" in listed.entries) == (2, True)


@pytest.mark.parametrize("options", [[], ["--no-pipelining"]])
def test_gridftp_enters_another_folder_for_a_foreign_name(options, root, ftpcrawl):
    make_tree(root, {"a/one": 1, "b/two": 2, "a中/three": 3})
    with FtpServer("gridftp", root) as server:
        listed = ftpcrawl.list(server.url, *options, status=1)
        assert ftpcrawl.list(f"{server.url}/a中", *options, status=1).entries == {}
    assert listed.entries == {p: e for p, e in on_disk(root).items() if b"three" not in p}


def test_active_mode(serve, root, ftpcrawl):
    make_tree(root, {f"d{n}/f": n for n in range(9)})
    with serve() as server:
        # Under TLS, pyftpdlib can stall on a LIST that is queued before its data connection is up.
        options = ["--method=list", "--data-mode=active", "--no-pipelining"]
        listed = ftpcrawl.list(server.address(), *options)
    assert listed.entries == on_disk(root)


@pytest.mark.parametrize("kind", [*KINDS, "gridftp", "twisted"])
def test_a_date_in_the_future_keeps_its_year(kind, root, ftpcrawl):
    times = {"soon": int(time.time()) + 10 * 86_400, "later": int(time.time()) + 700 * 86_400}
    for name, when in times.items():
        os.utime(make_tree(root, {name: 0}) / name, (0, when))
    with FtpServer(kind, root) as server:
        rows = ftpcrawl.list(server.url).rows
    dates = {name: f"{datetime.fromtimestamp(when, UTC):%Y-%m-%d}" for name, when in times.items()}
    assert {row["name"]: row["mtime"][:10] for row in rows} == dates


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "vsftpd"])
def test_mlsd_and_pasv(serve, root, ftpcrawl):
    make_tree(
        root, {p: size for p, size in TREE.items() if isinstance(size, int) and "many" not in p}
    )
    with serve() as server:
        listed = ftpcrawl.list(server.address(), "--method=mlsd", "--data-mode=pasv")
    assert listed.entries == on_disk(root)
    assert {row["mtime_precision"] for row in listed.rows} == {"second"}


# aioftp lists them as empty.
@pytest.mark.parametrize("kind", [kind for kind in KINDS + OTHER_KINDS if kind != "aioftp"])
@pytest.mark.parametrize("method", ["auto", "list"])
def test_directories_that_cannot_be_read_are_denied(kind, root, ftpcrawl, catalog, method):
    make_tree(root, {"open/a": 1, "empty": None, "shut/secret": 1, "blind/secret": 1})
    (root / "shut").chmod(0o000)
    (root / "blind").chmod(0o311)
    with FtpServer(kind, root) as server:
        outcome = ftpcrawl("crawl", server.url, f"--method={method}")
    complete = dict.fromkeys(["/", "/open", "/empty"], "complete")
    assert catalog.statuses() == complete | {"/shut": "denied", "/blind": "denied"}
    assert f"denied: {server.site}/shut: 5" in outcome.stderr
    assert [file["path"] for file in catalog.files.find()] == ["/open/a"]


@pytest.mark.parametrize("options", [[], ["--exact-times"]], ids=["fast", "exact"])
def test_times_are_utc_within_their_precision(kind, root, ftpcrawl, options):
    # Five months in steps of five days cross a change of summer time in one of these zones.
    ages = {f"d{n % 3}/f{n}": n * 5 * 86_400 + 1234 for n in range(34)} | {"old": 900 * 86_400}
    make_tree(root, dict.fromkeys(ages, 0))
    for path, age in ages.items():
        os.utime(root / path, (0, int(time.time()) - age))
    with FtpServer(kind, root, zone="EST5EDT,M3.2.0,M11.1.0") as server:
        rows = ftpcrawl.list(server.url, *options).rows
    for row in rows:
        stored = datetime.fromisoformat(row["mtime"])
        assert stored.tzinfo == UTC
        error = int((root / row["path"][1:]).stat().st_mtime) - stored.timestamp()
        slack = 5 * 3600 if row["mtime_precision"] == "day" else 0  # the server's calendar
        assert 0 <= error < SECONDS[row["mtime_precision"]] + slack, row
    precisions = {row["mtime_precision"] for row in rows if row["type"] == "file"}
    assert precisions == ({"second"} if options else {"minute", "day"})


@pytest.mark.parametrize("kind", [*KINDS, *OTHER_KINDS])
def test_start_directory_through_a_link(kind, root, ftpcrawl):
    make_tree(
        root, {"srv/data/a/b/file": 1, "srv/data/c/file": 2, "pub": "-> srv/data", "other": 3}
    )
    with FtpServer(kind, root) as server:
        listed = ftpcrawl.list(f"{server.url}/pub/")
    assert listed.entries == {
        b"/pub" + path: each for path, each in on_disk(root / "srv/data").items()
    }


def test_links_are_followed_on_request_and_once(kind, root, ftpcrawl):
    links = {
        "pub/out": "-> ../far",
        "pub/again": "-> ../far",
        "pub/in": "-> sub",
        "far/back": "-> ../pub",
    }
    make_tree(
        root, {"pub/sub/a": 1, "far/deep/b": 2, "far/f": 3, "pub/file": "-> ../far/f", **links}
    )
    with FtpServer(kind, root) as server:
        plain = ftpcrawl.list(f"{server.url}/pub")
        followed = ftpcrawl.list(f"{server.url}/pub", "--follow-links")
    assert "were not followed: 3; to follow them, add --follow-links" in plain.stderr
    assert [row["name"] for row in plain.rows if row["type"] == "file"] == ["a"]
    assert sorted(row["name"] for row in followed.rows if row["type"] == "file") == ["a", "b", "f"]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "pyftpdlib"])
def test_legacy_names_and_0xff(kind, root, ftpcrawl):
    paths = ["Документы/Отчёт за июля.doc", "Семья/Моя фотография.jpg", "ящик/Письмо"]
    make_tree(
        root,
        {path.encode("cp1251"): 1 for path in paths}
        | {"Семья".encode("cp1251") + "/ютф".encode(): 2},
    )
    with FtpServer(kind, root) as server:
        listed = ftpcrawl.list(server.url)
    assert listed.entries == on_disk(root)
    assert {row["path"][1:] for row in listed.rows if row["type"] == "file"} == {
        *paths,
        "Семья/ютф",
    }


def test_ipv6(kind, root, ftpcrawl):
    make_tree(root, {"a/b": 1})
    with FtpServer(kind, root, host="::1") as server:
        listed = ftpcrawl.list(server.url)
    assert listed.entries == on_disk(root)
    assert listed.rows[0]["site"] == f"[::1]:{server.port}"


LOGIN_LIMIT = {
    "vsftpd": "max_clients=2",
    "proftpd": "MaxClients 2",
    "pure-ftpd": "--maxclientsnumber=2",
    "pyftpdlib": "--max-logins=2",
}


def test_a_login_limit_is_learnt(kind, root, ftpcrawl, catalog):
    make_tree(root, {f"d{n}/f": n for n in range(200)})
    with FtpServer(kind, root, [LOGIN_LIMIT[kind]]) as server:
        ftpcrawl("crawl", server.url, "--method=list", "--connections=6")
    assert catalog.entries() == on_disk(root)
    assert catalog.sites.find_one()["abilities"]["login_limit"] in (1, 2)


@pytest.mark.parametrize("kind", ["proftpd", "pyftpdlib"])
def test_login_from_the_url_or_netrc(kind, root, ftpcrawl, tmp_path):
    make_tree(root, {"a": 1})
    with FtpServer(kind, root) as server:
        by_url = ftpcrawl.list(f"ftp://{USER}:{PASSWORD}@{server.site}")
        netrc = f"\ufeffmachine 127.0.0.1\r\n login {USER}\r\n password {PASSWORD}\r\n"
        (tmp_path / ".netrc").write_text(netrc)
        by_netrc = ftpcrawl.list(server.url)
    assert by_url.rows == by_netrc.rows
    assert by_url.rows[0]["url"] == f"ftp://{USER}@{server.site}/a"
    assert PASSWORD not in by_url.stdout + by_url.stderr


@pytest.mark.parametrize(("count", "options"), [(10_050, []), (130, ["--limitrecursion=77:5"])])
def test_pure_ftpd_cuts_listings(root, ftpcrawl, count, options):
    make_tree(root, {f"big/f{n}": 0 for n in range(count)} | {"small/f": 1})
    with FtpServer("pure-ftpd", root, options) as server:
        listed = ftpcrawl.list(server.url, status=1)
    assert f"partial: {server.site}/big: " in listed.stderr
    assert b"/small/f" in listed.entries


def test_pure_ftpd_denies_dot_directories(root, ftpcrawl):
    make_tree(root, {".git/config": 1})
    with FtpServer("pure-ftpd", root) as server:
        assert f"denied: {server.site}/.git: 553" in ftpcrawl.list(server.url).stderr


def test_proftpd_cuts_stat_but_not_mlsd(root, ftpcrawl):
    make_tree(root, {f"big/f{n}": 0 for n in range(90)} | {"small/f": 1})
    with FtpServer("proftpd", root, ['ListOptions "" maxfiles 33']) as server:
        assert ftpcrawl.list(server.url).entries == on_disk(root)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "pure-ftpd"])
def test_a_round_number_of_entries_is_not_taken_for_a_cut(kind, root, ftpcrawl):
    make_tree(root, {f"big/f{n}": 0 for n in range(2000)})
    with FtpServer(kind, root) as server:
        assert ftpcrawl.list(server.url).entries == on_disk(root)


def test_a_loop_that_mlsd_shows_as_directories(root, ftpcrawl):
    make_tree(root, {"a/file": 1, "a/self": "-> .", "a/too": "-> ."})
    with FtpServer("pyftpdlib", root, ["--without", "STAT"]) as server:
        listed = ftpcrawl.list(server.url)
    assert set(listed.entries) == {b"/a", b"/a/file", b"/a/self", b"/a/too"}
    assert f"skipped: {server.site}/a/self: it is a loop back to /a" in listed.stderr


@pytest.mark.parametrize("kind", [*KINDS, *OTHER_KINDS])
def test_a_tree_that_repeats_itself_is_not_a_loop(kind, root, ftpcrawl):
    make_tree(root, {"d/" * depth + "file": 1 for depth in range(70)})
    with FtpServer(kind, root) as server:
        listed = ftpcrawl.list(server.url)
    assert listed.entries == {p: each for p, each in on_disk(root).items() if p.count(b"/") <= 65}
    assert listed.stderr == f"skipped: {server.site}{'/d' * 65}: it is beyond the depth limit\n"


def test_names_with_line_breaks(root, ftpcrawl):
    make_tree(root, {"a/x\n213 End of status": 1, "a/z": 2, "b/dir\r\nDELE z/f": 3, "c/\x1b[2J": 4})
    with FtpServer("vsftpd", root) as server:
        listed = ftpcrawl.list(server.url, status=None)
        table = ftpcrawl("list", f"{server.url}/c").stdout
    assert {b"/a/x\n213 End of status", b"/a/z", b"/c/\x1b[2J"} <= set(listed.entries)
    assert f"partial: {server.site}/b: " in listed.stderr
    assert table.endswith("/c/\\x1b[2J\n")
