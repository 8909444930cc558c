"""One file's trouble, on the server or on the disk, costs only that file."""

import subprocess
from urllib.parse import quote

import pytest

from tests.support.commands import BIN
from tests.support.files import WithFiles, read_files, sent, serving, write_files
from tests.support.servers import FtpServer

# In CP1251, я is Telnet's escape, and ы, ь, э, ю, т and ф are its commands.
TELNET_NAMES = [
    "меняю.txt",
    "пять",
    "пь",
    "семья",
    "я",
    "яя",
    "яы",
    "яф",
    "сияю/няэ",
    "пять дней/a",
]
GOOD = {f"good{n}": b"%d" % n for n in range(6)}


@pytest.mark.parametrize("kind", ["proftpd", "vsftpd", "pure-ftpd", "inetutils"])
def test_names_with_0xff_arrive(kind, get, to, root, ftpcrawl):
    files = {name: name.encode() for name in TELNET_NAMES} | GOOD
    write_files(root, {name.encode("cp1251"): content for name, content in files.items()})
    strict = "--charset=cp1251", "--retries=0"
    with FtpServer(kind, root) as server:
        get(server.url, *strict)
        assert read_files(to) == files
        assert set(get(server.url, *strict).results.values()) == {"unchanged"}
        for name in ("меняю.txt", "пять", "я"):
            url = f"{server.url}/{quote(name.encode('cp1251'))}"
            assert ftpcrawl("cat", url, *strict).stdout == name
        assert len(ftpcrawl.list(server.url, "--exact-times", *strict).rows) == len(files) + 2


def test_the_website_and_fsspec_read_a_name_with_0xff(ftpcrawl, catalog, website, root):
    with FtpServer("proftpd", write_files(root, {"сияю/меняю".encode("cp1251"): b"x"})) as server:
        ftpcrawl("crawl", server.url, "--charset=cp1251", "--retries=0")
        (hit,) = website.visitor.search("is:file")["hits"]
        assert website.visitor.get(hit["download_url"]).content == b"x"
        reading = f"import fsspec; print(fsspec.open('ftpcrawl://{server.site}/сияю/меняю').open().read())"
        assert ftpcrawl.finish(ftpcrawl.start("python", "-c", reading)).stdout == "b'x'\n"


def test_a_missing_name_with_0xff_is_not_taken_for_its_double(root, ftpcrawl):
    with FtpServer("vsftpd", write_files(root, {b"\xff\xff": b"other"})) as server:
        assert not ftpcrawl("cat", f"{server.url}/%FF", status=1).stdout


@pytest.mark.parametrize("kind", ["gridftp", "aioftp"])
def test_a_name_that_a_real_server_chokes_on_fails_alone(kind, get, to, root):
    with FtpServer(kind, write_files(root, GOOD)) as server:
        urls = [f"{server.url}/{name}" for name in ("%FF%FB", *GOOD)]
        results = get(*urls, "--retries=0", status=1).results
    assert results == dict.fromkeys(GOOD, "fetched") | {"%FF%FB": "failed"}


class HangsUpOnBad(WithFiles):
    def dispatch(self, verb, argument):
        if b"bad" in argument:
            self.choke()
        super().dispatch(verb, argument)

    def choke(self):
        raise EOFError


class StallsOnBad(HangsUpOnBad):
    choke = WithFiles.stall


@pytest.mark.parametrize("script", [HangsUpOnBad, StallsOnBad])
def test_a_path_whose_question_ends_the_connection_fails_alone(script, get, to):
    with serving(script, {"bad": b"x"} | GOOD) as server:
        results = get(server.url, "--retries=1", "--timeout=9", status=1).results
    assert results == dict.fromkeys(GOOD, "fetched") | {"bad": "failed"}
    assert read_files(to) == GOOD


def test_bad_paths_that_come_first_do_not_cost_the_others_their_times(get):
    bad = {"d/bad1": b"x", "d/bad2": b"y"}
    with serving(HangsUpOnBad, bad | {f"e/{name}": each for name, each in GOOD.items()}) as server:
        get(f"{server.url}/e")
        urls = [f"{server.url}/{name}" for name in (*bad, "e")]
        for some in (urls, [f"{server.url}/d", urls[-1]]):
            results = get(*some, "--retries=1", "--no-pipelining", status=1).results
            assert results == dict.fromkeys(GOOD, "unchanged") | {
                "bad1": "failed",
                "bad2": "failed",
            }


@pytest.mark.parametrize("dead", [b"/", b"/f"], ids=["for any path", "for any real file"])
def test_a_server_that_answers_for_no_file_is_soon_given_up(dead, get):
    class Dead(WithFiles):
        def dispatch(self, verb, argument):
            if argument.startswith(dead):
                raise EOFError
            super().dispatch(verb, argument)

    with serving(Dead, {f"f{n}": b"" for n in range(60)}) as server:
        outcome = get(*(f"{server.url}/f{n}" for n in range(60)), "--retries=1", status=1)
    assert set(outcome.results.values()) == {"failed"}
    assert len({line for line in sent(server, b"CWD") if line.startswith(b"/f")}) < 30


@pytest.mark.parametrize("count", [1, 20])
def test_a_server_that_hangs_up_on_any_mdtm_is_done_without_it(count, get, to):
    class NoTimes(WithFiles):
        do_MDTM = WithFiles.do_QUIT

    files = {f"f{n}": b"%d" % n for n in range(count)}
    with serving(NoTimes, files) as server:
        get(*(f"{server.url}/{name}" for name in files))
    assert read_files(to) == files


def test_a_file_larger_than_the_disk_fails_alone(get, to, root):
    with (write_files(root, GOOD) / "huge").open("wb") as huge:
        huge.truncate(15 * 2**40)
    with FtpServer("vsftpd", root) as server:
        assert "need 15.0 TiB, but" in get(server.url, status=1).stderr
    assert read_files(to) == GOOD


def test_a_watch_owes_only_the_file_that_is_larger_than_the_disk(ftpcrawl, catalog, to, root):
    with FtpServer("vsftpd", write_files(root, {"first": b""})) as server:
        ftpcrawl("crawl", server.url)
        ftpcrawl("watch", "add", "mirror", "--get", to)
        with (write_files(root, GOOD) / "huge").open("wb") as huge:
            huge.truncate(15 * 2**40)
        ftpcrawl("crawl", status=None)
    assert list(map(read_files, to.iterdir())) == [GOOD]
    assert catalog.database.watches.find_one()["owed"] == [[server.site, b"/huge", "file"]]


def on_a_small_disk(ftpcrawl, url, to):
    """Return the exit status of a `get` onto a disk of 1 MiB, the names there, and the report."""
    to.mkdir()
    script = 'mount -t tmpfs -o size=1m none "$1" && "$2" get "$3" --to "$1"; echo $?; ls -A "$1"'
    command = ["unshare", "-rm", "sh", "-c", script, "sh", to, BIN / "ftpcrawl", url]
    done = subprocess.run(command, env=ftpcrawl.environment, capture_output=True, text=True)
    status, *names = done.stdout.split()
    return int(status), names, done.stderr


def test_files_that_fit_only_one_by_one_are_refused_first(ftpcrawl, to):
    with serving(WithFiles, dict.fromkeys("abc", bytes(500_000))) as server:
        status, names, report = on_a_small_disk(ftpcrawl, server.url, to)
    assert (status, names) == (1, [])
    assert "The files need 1.4 MiB, but" in report


def test_a_file_of_untold_size_that_fills_the_disk_fails_alone(ftpcrawl, to):
    class Untold(WithFiles):
        do_SIZE = WithFiles.unknown

        def line(self, name, size):
            return super().line(name, size) if size is None else b"+r,\t" + name

    others = {f"f{n:02}": bytes(20_000) for n in range(20)}
    with serving(Untold, {"big": bytes(3_000_000)} | others) as server:
        status, names, report = on_a_small_disk(ftpcrawl, server.url, to)
    assert (status, names) == (1, sorted(others))
    assert f"Cannot write in {to}: No space left on device." in report
