"""Names come from a server. Each is saved readably, inside the folder, and apart from others."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftpcrawl.model.local_names import local_name, local_path, partial_name
from ftpcrawl.transfer import naming
from ftpcrawl.transfer.destination import Destination
from ftpcrawl.transfer.ledger import Ledger
from ftpcrawl.transfer.wanted import ASKED, Wanted, WantedFiles
from tests.support.files import NOON, WithFiles, read_files, serving, write_files
from tests.support.servers import FtpServer

COURSE, SLIDES = "数据结构与算法", "第三章课件和习题解答.ppt"


@given(
    st.binary(max_size=300) | st.sampled_from([b".", b"..", partial_name(b"")]),
    st.sampled_from([None, "gbk", "cp932"]),
)
def test_any_name_becomes_one_usable_name(name, charset):
    local = local_name(name, charset)
    assert local not in (b"", b".", b"..", partial_name(b""))
    assert len(local) <= 255
    assert not {"/", "\0", "\ufffd"} & set(local.decode())


@given(
    st.lists(
        st.sampled_from([b"", b".", b"..", b"a", b".a", b"\0", b"\xb0\xa1", b"x" * 256]), min_size=2
    )
)
def test_a_path_is_its_names(names):
    assert local_path(b"/".join(names), "gbk").split(b"/") == [local_name(n, "gbk") for n in names]


def test_gbk_names_are_saved_as_utf8_and_can_be_typed(get, to, root, ftpcrawl):
    long = "很长的名字" * 24 + ".tar.gz"
    names = [f"{COURSE}/{SLIDES}", f"{COURSE}/{long}", f"{COURSE}/二{long}"]
    write_files(root, {name.encode("gbk"): b"%d" % n for n, name in enumerate(names)})
    with FtpServer("vsftpd", root) as server:
        get(server.url)
        saved = read_files(to)
        assert saved.pop(names[0]) == b"0"
        assert sorted(saved.values()) == [b"1", b"2"]
        assert all(name.endswith(".tar.gz") and "很长的名字" in name for name in saved)
        assert set(get(server.url).results.values()) == {"unchanged"}
        typed = f"{server.url}/{names[0]}"
        get(typed)
        assert (to / SLIDES).read_bytes() == b"0"
        assert ftpcrawl("cat", typed).stdout == "0"
        assert [row["name"] for row in ftpcrawl.list(typed).rows] == [SLIDES]


def test_names_that_collide_are_both_kept_and_stay_where_they_are(get, to, root):
    write_files(
        root, {"b/README.txt": b"b", "c/README.txt": b"c", "Makefile": b"M", "makefile": b"m"}
    )
    with FtpServer("vsftpd", root) as server:
        assert "another file has its name" in get(server.url, "--flat").stderr
        first = read_files(to)
        assert sorted(first.values()) == [b"M", b"b", b"c", b"m"]
        assert {"README.txt", "Makefile", "makefile"} < first.keys()
        write_files(root, {"a/README.txt": b"a"})
        get(server.url, "--flat")
        get(f"{server.url}/c", "--flat")
        assert first.items() < read_files(to).items()
        assert len(read_files(to)) == 5
        write_files(root, {"z/README.txt": b"z"})
        assert "from another URL" in get(f"{server.url}/z", status=1).stderr


def test_on_a_disk_that_ignores_case(tmp_path, monkeypatch):
    destination, wanted = Destination(tmp_path), WantedFiles()
    assert not destination.ignores_case()
    monkeypatch.setattr(destination, "ignores_case", lambda: True)
    names = [name.encode() for name in ("D/café", "d/CAFE\u0301", "d/other")]
    wanted.add(Wanted("site", b"/" + name, name).end(ASKED) for name in names)
    naming.name_all(
        wanted, {"site": None}, destination, Ledger(tmp_path, tmp_path, is_read_only=True)
    )
    assert [b"~" in file.local for file in wanted.each()] == [False, True, False]


@pytest.mark.parametrize("overwrite", [[], ["--overwrite"]])
def test_local_links_lead_nowhere(overwrite, get, to, root, tmp_path):
    outside = write_files(tmp_path / "outside", {"kept": b"kept"})
    write_files(
        to, {"d": f"-> {outside}", "link": f"-> {outside}/kept", "new": f"-> {outside}/new"}
    )
    os.link(outside / "kept", to / "hard")
    write_files(root, dict.fromkeys(["d/kept", "d/e/f", "link", "new", "hard", "fine"], b"theirs"))
    with FtpServer("vsftpd", root) as server:
        results = get(server.url, *overwrite, status=1).results
    assert read_files(outside) == {"kept": b"kept"}
    assert os.listdir(outside) == ["kept"]
    assert (results["f"], results["fine"]) == ("failed", "fetched")
    assert results["link"] == results["hard"] == ("replaced" if overwrite else "failed")


def test_a_servers_names_lead_nowhere(get, to):
    class Hostile(WithFiles):
        def lines(self):
            names = [b"../up", b"/etc/abs", b"a/../../up", b"..\\win", b"\x1b[2Jx", b"ok"]
            return [self.line(name, 2) for name in names]

        def file(self, path):
            return b"hi", NOON

    with serving(Hostile, {"ok": b"hi"}) as server:
        outcome = get(server.url, status=None)
    assert sorted(os.listdir(to.parent)) == ["home", "to"]
    assert (to / "ok").read_bytes() == b"hi"
    assert all("/" not in name for name in read_files(to))
    assert "\x1b" not in outcome.stderr


def test_a_name_that_the_server_misreads_brings_no_other_file(get, to):
    class Strips(WithFiles):
        def file(self, path):
            return super().file(path.rstrip().decode("ascii", "ignore").encode())

    with serving(Strips, {"a": b"1", "a ": b"2", "aé": b"33"}) as server:
        results = get(server.url, status=1).results
    assert results == {"a": "fetched", "a%20": "failed", "a%C3%A9": "failed"}
    assert read_files(to) == {"a": b"1"}
