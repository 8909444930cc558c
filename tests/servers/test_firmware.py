"""Servers that bend the protocol or lack part of it, and are listed exactly all the same."""

import contextlib
import os
import posixpath
import re
import socket
import time
from datetime import UTC, datetime

import pytest

from tests.servers.test_quirks import MlsdHidesDotFiles, PasvNamesAnotherHost
from tests.support.scripted import TREE, Script, WithMlsd, scripted


class HangsUpOnEpsv(Script):
    def do_EPSV(self, _):
        raise EOFError


class HangsUpOnFeat(Script):
    do_FEAT = HangsUpOnEpsv.do_EPSV


class IgnoresWhatItDoesNotKnow(Script):
    do_FEAT = do_EPSV = lambda *_: None


class OnlyActive(Script):
    do_EPSV = do_PASV = Script.unknown

    def do_PORT(self, argument):
        *host, high, low = argument.decode().split(",")
        self.target = (".".join(host), int(high) * 256 + int(low))
        self.reply("200 OK")

    def send_data(self, lines):
        with socket.create_connection(self.target) as data:
            data.sendall(b"".join(line + b"\r\n" for line in lines))


class OnlyEprt(OnlyActive):
    do_PORT = Script.unknown

    def do_EPRT(self, argument):
        _, _, host, port, _ = argument.decode().split("|")
        self.target = (host, int(port))
        self.reply("200 OK")


class AStrangerConnectsFirst(OnlyActive):
    def send_data(self, lines):
        with socket.create_connection(self.target, source_address=("127.0.0.9", 0)) as stranger:
            stranger.sendall(self.line(b"forged", 1) + b"\r\n")
        super().send_data(lines)


class RefusesCwd(Script):
    def do_CWD(self, _):
        self.reply("550 Permission denied")

    def do_LIST(self, argument):
        self.cwd = argument.removeprefix(b"-a ") or b"/"
        is_there = self.children(self.cwd) is not None
        return super().do_LIST(argument) if is_there else self.reply("550 No such file")


class EntersOnlyTheRoot(RefusesCwd):
    def do_CWD(self, argument):
        return (Script if argument == b"/" else RefusesCwd).do_CWD(self, argument)


class BusyForBothPassiveModesOnce(Script):
    def dispatch(self, verb, argument):
        if verb in (b"EPSV", b"PASV") and self.server.commands.count(verb) == 1:
            self.reply("421 Too busy")
            raise EOFError
        super().dispatch(verb, argument)


class HasOnlyMlsd(WithMlsd):
    do_LIST = HangsUpOnEpsv.do_EPSV


class RefusesListOnceAndMlsdHidesDotFiles(MlsdHidesDotFiles):
    def do_LIST(self, argument):
        return self.reply("550 No") if self.cwd == b"/" else super().do_LIST(argument)


class ClosesFeatWithAnotherCode(Script):
    def do_FEAT(self, _):
        self.reply("221-Features", " SIZE", "211 End")


class MisnumbersReplies(Script):
    def reply(self, *lines):
        super().reply(*(re.sub(rb"^2(?:26|29|50)", b"200", os.fsencode(line)) for line in lines))


class OmitsTheFinalReply(Script):
    def transfer(self, lines):
        self.reply("150 Here it comes")
        self.send_data(lines)


class BendsSpacing(Script):
    do_EPSV = Script.unknown

    def greet(self):
        self.reply("500GB of mirrors", "220-Hello", "220 Ready")

    def reply(self, *lines):
        lines = [os.fsencode(line).replace(b",", b" , ") for line in lines]
        super().reply(*(re.sub(rb"^(\d+) (?=[A-Z])", rb"\1", line) for line in lines))


class IbmI(Script):
    def line(self, name, size):
        kind = b"*DIR       %s/" if size is None else b"*STMF      %s"
        return b"OWNER %12d 01/02/20 03:04:05 " % (size or 0) + kind % name


@pytest.mark.parametrize(
    "script",
    [
        *(HangsUpOnEpsv, HangsUpOnFeat, IgnoresWhatItDoesNotKnow, RefusesCwd, IbmI),
        *(EntersOnlyTheRoot, BusyForBothPassiveModesOnce),
        *(HasOnlyMlsd, RefusesListOnceAndMlsdHidesDotFiles),
        *(OnlyActive, OnlyEprt, AStrangerConnectsFirst),
        *(ClosesFeatWithAnotherCode, MisnumbersReplies, OmitsTheFinalReply, BendsSpacing),
    ],
    ids=lambda script: script.__name__,
)
def test_the_tree_is_exact(script, ftpcrawl):
    with scripted(script) as server:
        listed = ftpcrawl.list(server.url, "--timeout=9")
    assert (listed.entries, listed.stderr) == (server.expected, "")


def test_with_no_final_reply_half_a_line_is_a_failure(ftpcrawl):
    class BreaksOff(OmitsTheFinalReply):
        def send_data(self, lines):
            with self.listener.accept()[0] as data:
                data.sendall(b"\r\n".join(lines)[:-2])

    with scripted(BreaksOff) as server:
        assert ftpcrawl.list(server.url, "--retries=0", status=1).entries == {}


def test_a_path_that_list_would_misread_is_not_believed(ftpcrawl):
    class SplitsAtSpaces(RefusesCwd):
        def do_LIST(self, argument):
            super().do_LIST(argument.removeprefix(b"-a ").split()[0])

    class IgnoresThePath(RefusesCwd):
        do_LIST = Script.do_LIST

    with scripted(SplitsAtSpaces, {"a/x": 1, "a b/y": 2, "a*/z": 3}) as server:
        listed = ftpcrawl.list(server.url, status=1)
    assert set(listed.entries) == {b"/a", b"/a/x", b"/a b", b"/a*"}
    assert listed.stderr.count("failed: ") == 2
    with scripted(IgnoresThePath) as server:
        assert ftpcrawl.list(f"{server.url}/pub", status=1).entries == {}


def test_data_on_another_host_needs_the_operators_word(ftpcrawl):
    class Balanced(PasvNamesAnotherHost):
        def listen(self):
            self.finish()
            self.listener = socket.create_server(("127.9.9.9", 0))
            self.listener.settimeout(10)
            self.unused = socket.socket()  # so that nobody listens on this port of the peer
            with contextlib.suppress(OSError):
                self.unused.bind(("127.0.0.1", self.listener.getsockname()[1]))
            return self.listener.getsockname()[1]

    with scripted(Balanced) as server:
        refused = ftpcrawl.list(server.url, "--retries=1", status=1)
        assert "add --data-hosts 127.9.9.9" in refused.stderr
        assert ftpcrawl.list(server.url, "--data-hosts=127.9.9.0/24").entries == server.expected


def test_an_account_comes_from_the_option_or_netrc(ftpcrawl, tmp_path):
    class WantsAnAccount(Script):
        def do_PASS(self, _):
            self.reply("332 Account, please")

        def do_ACCT(self, account):
            self.reply("230 Welcome" if account == b"physics" else "530 No")

    with scripted(WantsAnAccount) as server:
        url = f"ftp://ann:secret@{server.site}"
        assert "add --account" in ftpcrawl.list(url, status=1).stderr
        assert ftpcrawl.list(url, "--account=physics").entries == server.expected
        (tmp_path / ".netrc").write_text("machine 127.0.0.1 login ann password x account physics")
        assert ftpcrawl.list(url).entries == server.expected


def test_a_server_that_never_prints_a_year(ftpcrawl):
    recent = datetime.fromtimestamp(time.time() // 60 * 60 - 86_400, UTC).replace(day=3)
    recent = recent if recent.timestamp() < time.time() else recent.replace(day=1)

    def written(name):
        return recent if name in (b"a.txt", b"c.pdf") else recent.replace(year=1980 + len(name))

    class NoYears(Script):
        def line(self, name, size):
            date = f"{written(name):%b %d %H:%M}".encode()
            return super().line(name, size).replace(b"Mar 05  2020", date)

        def do_MDTM(self, path):
            name = posixpath.basename(path)
            is_file = self.children(path) is None
            self.reply(f"213 {written(name):%Y%m%d%H%M%S}" if is_file else "550 Not a file")

    with scripted(NoYears, TREE) as server:
        rows = ftpcrawl.list(server.url).rows
    for row in rows:
        true = f"{written(row['name'].encode()):%Y-%m-%dT%H:%M:%SZ}"
        assert row["type"] == "dir" or row["mtime"] == true, row
    assert {row["mtime"] for row in rows if row["name"] == "doc" and "src" in row["path"]} == {None}
