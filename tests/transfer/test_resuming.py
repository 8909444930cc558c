"""A file has its final name only when it is whole, and no bytes of another version."""

import random
import signal
import socket
import threading
import time

import pytest

from tests.support.files import NOON, WithFiles, read_files, sent, serving, write_files
from tests.support.servers import FtpServer
from tests.support.website import wait_until

OLD, NEW = (random.Random(seed).randbytes(1_000_000) for seed in (1, 2))
HALF = len(OLD) // 2


RESUMED = [b"%d" % (HALF - 4096)]  # the overlap proves the place


class HangsUpOnce(WithFiles):
    def send_file(self, data, content, start):
        if len(sent(self.server, b"RETR")) > 1:
            return super().send_file(data, content, start)
        data.sendall(content[:HALF])
        self.meanwhile()
        # TCP does not order two connections, so wait until the client has read the half and closed.
        data.shutdown(socket.SHUT_WR)
        data.recv(1)
        raise EOFError

    def meanwhile(self):
        pass


class IsReplaced(HangsUpOnce):
    def meanwhile(self):
        self.server.files[b"/f"] = NEW, NOON + 1


class TellsNoTime(IsReplaced):
    do_MDTM = WithFiles.unknown


class RefusesRest(HangsUpOnce):
    do_REST = WithFiles.unknown


class IgnoresRest(HangsUpOnce):
    def do_REST(self, _):
        self.reply("350 OK")


class RefusesToRestart(HangsUpOnce):
    def do_RETR(self, path):
        if not self.rest:
            return super().do_RETR(path)
        self.rest = 0
        return self.reply("451 /f: Restart not permitted, try again")


class IsRewrittenInPlace(WithFiles):
    def send_file(self, data, content, start):
        data.sendall(content[:HALF] + NEW[HALF:])
        self.server.files[b"/f"] = NEW, NOON + 1


class EndsEarlyOnce(WithFiles):
    def send_file(self, data, content, start):
        data.sendall(content[start:] if len(sent(self.server, b"RETR")) > 1 else content[:HALF])


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (HangsUpOnce, OLD),
        (IsReplaced, NEW),
        (TellsNoTime, NEW),
        (RefusesRest, OLD),
        (IgnoresRest, OLD),
        (RefusesToRestart, OLD),
        (IsRewrittenInPlace, NEW),
        (EndsEarlyOnce, OLD),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_transfer_that_breaks(script, expected, get, to):
    with serving(script, {"f": OLD}) as server:
        get(server.url)
    assert read_files(to) == {"f": expected}
    if script is HangsUpOnce:
        assert sent(server, b"REST") == RESUMED


@pytest.mark.parametrize(
    ("script", "status"), [(HangsUpOnce, 0), (IsReplaced, 1), (EndsEarlyOnce, 1)]
)
def test_cat_resumes_the_same_file_or_fails(script, status, ftpcrawl, tmp_path):
    with serving(script, {"f": OLD}) as server, (tmp_path / "out").open("wb") as out:
        ftpcrawl.finish(ftpcrawl.start("ftpcrawl", "cat", f"{server.url}/f", stdout=out), status)
    printed = (tmp_path / "out").read_bytes()
    assert OLD[:HALF].startswith(printed) if status else printed == OLD


class NeverEnds(WithFiles):
    def send_file(self, data, content, start):
        while True:
            data.sendall(content)


def test_a_file_longer_than_was_said_is_cut_off_and_leaves_nothing(get, to):
    with serving(NeverEnds, {"f": OLD}) as server:
        assert "longer than" in get(server.url, status=1).stderr
    assert read_files(to) == {}


class Pauses(WithFiles):
    def send_file(self, data, content, start):
        if not self.server.go_on.is_set():
            data.sendall(content[start:HALF])
            self.server.go_on.wait(60)
            raise EOFError
        super().send_file(data, content, start)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_after_a_kill_it_resumes_only_the_same_file(ending, is_replaced, ftpcrawl, get, to):
    log = to.parent / "home/downloads"
    with serving(Pauses, {"f": OLD}) as server:
        server.go_on = threading.Event()
        process = ftpcrawl.start("ftpcrawl", "get", server.url, "--to", to, "--connections=1")
        wait_until(lambda: any(b"[[%d, " % HALF in each for each in read_files(log).values()))
        process.send_signal(ending)
        stopped = ftpcrawl.finish(process, None)
        assert ending == signal.SIGKILL or "1 left for the next run" in stopped.stderr
        assert not (to / "f").exists()
        server.go_on.set()
        if is_replaced:
            server.files[b"/f"] = NEW, NOON + 1
        get(server.url)
    assert read_files(to) == {"f": NEW if is_replaced else OLD}
    assert sent(server, b"REST") == ([] if is_replaced else RESUMED)


class Throttled(WithFiles):
    def send_file(self, data, content, start):
        for at in range(start, len(content), 10_000):
            data.sendall(content[at : at + 10_000])
            time.sleep(0.04 * (len(sent(self.server, b"RETR")) < self.server.slow_transfers))


class ThrottledAndReplaced(Throttled):
    def do_RETR(self, path):
        if len(sent(self.server, b"RETR")) == 2:
            self.server.files[b"/f"] = NEW, NOON + 1
        super().do_RETR(path)


class ThrottledAndIgnoresRest(Throttled):
    do_REST = IgnoresRest.do_REST


@pytest.mark.parametrize(
    ("script", "expected"),
    [(Throttled, OLD), (ThrottledAndReplaced, NEW), (ThrottledAndIgnoresRest, OLD)],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_slow_file_comes_in_ranges(script, expected, get, to):
    with serving(script, {"f": OLD}) as server:
        server.slow_transfers = 2
        get(server.url)
    assert read_files(to) == {"f": expected}
    assert any(int(offset) > 1 for offset in sent(server, b"REST"))


@pytest.mark.parametrize(
    ("kind", "throttle"),
    [
        ("vsftpd", "anon_max_rate=500000"),
        ("proftpd", "TransferRate RETR 500"),
        ("pure-ftpd", "-t500"),
    ],
)
def test_ranges_from_real_servers(kind, throttle, get, to, root):
    with FtpServer(kind, write_files(root, {"f": OLD + NEW + OLD}), [throttle]) as server:
        get(server.url)
    assert read_files(to) == read_files(root)


def test_a_second_get_into_one_folder_waits(ftpcrawl, to):
    with serving(Pauses, {"f": OLD}) as server:
        server.go_on = threading.Event()
        first = ftpcrawl.start("ftpcrawl", "get", server.url, "--to", to, "--connections=1")
        wait_until(lambda: sent(server, b"RETR"))
        second = ftpcrawl.start("ftpcrawl", "get", server.url, "--to", to)
        assert second.stderr.readline().startswith("Waiting for another `get`")
        server.go_on.set()
        ftpcrawl.finish(first)
        assert "1 unchanged" in ftpcrawl.finish(second).stderr
