"""The choice of a way to list, and what that way then sends."""

import select

import pytest

from tests.servers.test_quirks import DosListings, DropsQueuedCommands
from tests.support.scripted import TREE, Script, WithMlsd, WithStat, scripted
from tests.support.servers import programs


def test_names_that_a_server_would_mangle(ftpcrawl):
    class StripsArguments(WithStat):
        def do_CWD(self, argument):
            super().do_CWD(argument.strip())

    with scripted(StripsArguments, {"a /one": 1, "a/two": 2}) as server:
        assert ftpcrawl.list(server.url).entries == server.expected


def test_a_host_name_with_an_underscore(ftpcrawl, tmp_path):
    (tmp_path / "hosts").write_text("127.0.0.1 my_nas.test\n")
    ftpcrawl.environment["NSS_WRAPPER_HOSTS"] = str(tmp_path / "hosts")
    ftpcrawl.environment["LD_PRELOAD"] = str(next(programs().glob("usr/lib/*/libnss_wrapper.so")))
    with scripted(Script) as server:
        started = ftpcrawl.start("ftpcrawl", "list", "--format=jsonl", f"my_nas.test:{server.port}")
        assert ftpcrawl.finish(started).entries == server.expected


def test_iis_needs_utf8_turned_on_in_every_session(ftpcrawl):
    class Iis(DosListings):
        features, is_utf8 = ("UTF8",), False

        def do_OPTS(self, argument):
            self.is_utf8 = argument == b"UTF8 ON"
            self.reply("200 OK")

        def line(self, name, size):
            return super().line(
                name if self.is_utf8 else name.decode().encode("ascii", "replace"), size
            )

    with scripted(Iis, {f"课{n}/件{n}": n for n in range(40)}) as server:
        assert ftpcrawl.list(server.url).entries == server.expected
    assert server.commands.count(b"OPTS UTF8 ON") > 1


def test_a_cut_listing_is_completed_by_another_command(ftpcrawl):
    class MlsdStopsAt2000(WithMlsd):
        def do_MLSD(self, _):
            self.transfer([self.mlsd_line(*c) for c in self.children(self.cwd).items()][:2000])

    with scripted(MlsdStopsAt2000, {f"big/f{n}": n for n in range(2100)}) as server:
        assert ftpcrawl.list(server.url).entries == server.expected


def test_stat_is_used_once_it_has_shown_a_dot_file(ftpcrawl):
    class NoDotEntries(Script):
        do_STAT = WithStat.do_STAT

    with scripted(NoDotEntries, {"a/.x": 1, **{f"a/b{n}/c": n for n in range(30)}}) as server:
        assert ftpcrawl.list(server.url).entries == server.expected
    assert sum(line.startswith(b"LIST") for line in server.commands) < 10


def test_pipelining_keeps_few_bytes_in_flight(ftpcrawl):
    class Measures(WithStat):
        def read_command(self):
            line = super().read_command()
            self.server.most_unread = max(getattr(self.server, "most_unread", 0), len(self.unread))
            return line

    with scripted(Measures, {f"{'x' * 60}{n}/f": n for n in range(900)}) as server:
        assert ftpcrawl.list(server.url).entries == server.expected
    assert 1000 < server.most_unread <= 3000


def test_breadth_first_on_one_connection(ftpcrawl):
    with scripted(WithStat, TREE) as server:
        ftpcrawl.list(server.url, "--connections=1")
    depths = [line.rstrip(b"/").count(b"/") for line in server.commands if line.startswith(b"CWD")]
    assert depths == sorted(depths)
    assert server.commands.count(b"USER anonymous") == 1


@pytest.mark.parametrize(("script", "most"), [(Script, 8), (WithStat, 4)])
def test_the_number_of_connections(script, most, ftpcrawl):
    with scripted(script, {f"d{n}/f": n for n in range(600)}) as server:
        assert ftpcrawl.list(server.url).entries == server.expected
    assert most / 2 < server.commands.count(b"USER anonymous") <= most


class FinalReplyIsLate(DropsQueuedCommands):
    """As on a distant server that waits until its data connection has been closed."""

    do_STAT = Script.unknown

    def transfer(self, lines):
        self.reply("150 Here it comes")
        self.send_data(lines)
        self.is_early = bool(select.select([self.request], [], [], 0.2)[0])
        self.reply("226 Done")


class EarlyPasvSpoilsTheNext(FinalReplyIsLate):
    is_early = False

    def transfer(self, lines):
        super().transfer([] if self.is_early else lines)


@pytest.mark.parametrize("script", [FinalReplyIsLate, EarlyPasvSpoilsTheNext])
def test_the_next_data_connection_is_asked_for_early_where_that_is_safe(script, ftpcrawl):
    with scripted(script) as server:
        listed = ftpcrawl.list(server.url, "--explain")
    assert listed.entries == server.expected
    assert ("as the last listing ends" in listed.stderr) == (script is FinalReplyIsLate)
    assert "with `LIST -a`" in listed.stderr
    assert "one at a time, since it failed a trial" in listed.stderr


def test_mlsd_is_checked_only_until_it_has_shown_a_dot_file(ftpcrawl):
    with scripted(WithMlsd, {"a/.x": 1, **{f"a/b{n}/c": n for n in range(30)}}) as server:
        assert ftpcrawl.list(server.url).entries == server.expected
    assert server.commands.count(b"LIST -a") == 1
