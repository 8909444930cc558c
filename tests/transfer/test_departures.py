"""`get` brings each file from a server that limits transfers, or is wrong about a file."""

import json
import random
import threading

import pytest

from tests.sources.test_departures import Grows, IsRewritten
from tests.support.files import WithFiles, read_files, sent, serving, write_files
from tests.support.servers import FtpServer
from tests.transfer.test_resuming import HALF, OLD, HangsUpOnce, Throttled


@pytest.mark.parametrize("most", [1, pytest.param(2, marks=pytest.mark.long)])
def test_proftpd_with_a_limit_on_transfers(most, get, to, root):
    files = {f"f{n}": random.Random(n).randbytes(300_000) for n in range(4)}
    options = [f"MaxTransfersPerHost RETR {most}", "TransferRate RETR 1000"]
    with FtpServer("proftpd", write_files(root, files), options) as server:
        get(server.url, "--retries=0")
    assert read_files(to) == files


class RefusesSpares(Throttled):
    """It answers for the last byte, so only a range of some length meets its refusal."""

    def do_RETR(self, path):
        if self.rest in (0, len(OLD) - 1):
            return super().do_RETR(path)
        self.rest = 0
        self.server.slow_transfers = 0
        return self.reply("550 Requested action not taken")


class StartsEarly(Throttled):
    def send_file(self, data, content, start):
        if 0 < start < len(content) - 1 and self.server.misses.acquire(blocking=False):
            content = bytes(32_768) + content[:-32_768]
        super().send_file(data, content, start)


def test_a_spare_that_is_refused_leaves_the_transfer_alone(get, to):
    with serving(RefusesSpares, {"f": OLD}) as server:
        server.slow_transfers = 99
        get(server.url)
    assert read_files(to) == {"f": OLD}
    assert (
        len(sent(server, b"RETR")) == len([each for each in sent(server, b"REST") if int(each)]) + 1
    )


def test_a_range_that_starts_early_is_caught(get, to):
    with serving(StartsEarly, {"f": OLD}) as server:
        server.slow_transfers, server.misses = 3, threading.Semaphore()
        get(server.url)
    assert not server.misses.acquire(blocking=False)
    assert read_files(to) == {"f": OLD}


class Refuses(HangsUpOnce):
    """From its first failure on, until the test ends that, it refuses the verbs in `refused`."""

    def dispatch(self, verb, argument):
        if verb in self.server.refused and self.server.is_loaded:
            return self.reply(self.server.refusal)
        return super().dispatch(verb, argument)

    def meanwhile(self):
        self.server.is_loaded = True


@pytest.mark.parametrize(
    ("refused", "refusal"),
    [
        ([b"RETR"], "550 The load was 9.00 when you connected. We do not allow downloads."),
        ([b"RETR"], "550 No"),
        ([b"RETR", b"SIZE", b"MDTM"], "550 No"),
    ],
)
def test_a_refusal_keeps_the_partial_file(refused, refusal, get, to):
    with serving(Refuses, {"f": OLD}) as server:
        server.refused, server.refusal, server.is_loaded = refused, refusal, False
        for _ in range(2):
            get(server.url, "--retries=1", status=1)
        assert list(read_files(to).values()) == [OLD[:HALF]]
        server.is_loaded = False
        server.commands[:] = [b"RETR /f"]
        get(server.url)
    assert (read_files(to), sent(server, b"REST")) == ({"f": OLD}, [b"%d" % (HALF - 4096)])


def test_a_file_whose_size_is_told_wrongly_is_fetched_once(get, to):
    class Wrong(WithFiles):
        def do_SIZE(self, path):
            self.reply("213 " + {b"/named": "7", b"/made": "0"}.get(path, str(len(OLD))))

    files = dict.fromkeys(["named", "listed", "made"], OLD)
    with serving(Wrong, files) as server:
        server.show({"named": len(OLD), "listed": 2 * len(OLD), "made": 0})
        for url in (f"{server.url}/named", server.url):
            get(url)
            assert set(get(url).results.values()) == {"unchanged"}
    assert read_files(to) == files


def test_a_log_that_grows_arrives_in_doubt_and_spoils_no_copy(get, to):
    with serving(Grows, {"f": b"first\n"}) as server:
        for _ in range(2):
            (row,) = get(server.url).rows
            assert "still growing" in json.dumps(row)
            assert server.files[b"/f"][0].startswith(copy := read_files(to)["f"])
        assert copy.count(b"\n") > 4
        server.files[b"/f"] = b"rotated\n", server.files[b"/f"][1]
        assert "does not begin with the copy here" in get(server.url, status=1).stderr
        server.RequestHandlerClass = IsRewritten
        assert "not only at its end" in get(server.url, "--overwrite", status=1).stderr
    assert read_files(to) == {"f": copy}
