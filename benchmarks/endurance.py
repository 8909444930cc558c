"""Scenarios with no peer: memory, the scan's rate, and crashes. Each yields figures with limits."""

import contextlib
import os
import random
import re
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from subprocess import PIPE

from benchmarks import clients, storage, trees
from benchmarks.delay import silent_network
from benchmarks.figures import Figure
from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from tests.support.commands import BIN, CHECKOUT
from tests.support.servers import FtpServer
from tests.support.trees import listed_again

_PORT = 2121  # the namespace is ours, so any port is free
_KILLS = 50


def _list(*urls, expected):
    timing, lines = clients.run([clients.FTPCRAWL, "list", *urls])
    if len(set(lines)) != len(lines) or len(lines) != expected:
        raise SystemExit(f"{len(lines):,} entries were listed, of {expected:,}.")
    return timing


@contextlib.contextmanager
def _ten_copies(root):
    """A server whose folders 0 to 9 each hold the tree."""
    with tempfile.TemporaryDirectory() as top, contextlib.ExitStack() as mounts:
        os.chmod(top, 0o755)
        for copy in (Path(top, str(n)) for n in range(10)):
            copy.mkdir()
            subprocess.run(["mount", "--bind", root, copy], check=True)
            mounts.callback(subprocess.run, ["umount", "--lazy", copy], check=True)
        with FtpServer("vsftpd", Path(top)) as server:
            yield server


def _crawl(*urls, expected):
    with storage.database() as (options, _):
        timing, _ = clients.run([clients.FTPCRAWL, "crawl", *urls], storage.environment(options))
        with open_catalog(options) as catalog:
            stored = catalog.files.count_documents({})
            stored += catalog.directories.count_documents({"depth": {"$gt": 0}})
    if stored != expected:
        raise SystemExit(f"{stored:,} entries were stored, of {expected:,}.")
    return timing


def _memory(sample, command, run):
    count = len(clients.expected(sample.root))
    with _ten_copies(sample.root) as server:
        one = run(f"{server.url}/0", expected=count)
        ten = run(server.url, expected=count * 10 + 10)
    yield Figure(f"{command} of {count:,} entries: memory", one.megabytes, "MB", high=250)
    yield Figure("ten times as many: memory", ten.megabytes, "MB", high=one.megabytes * 1.2)


def memory(sample):
    return _memory(sample, "list", _list)


def stored(sample):
    return _memory(sample, "crawl", _crawl)


def huge(sample):
    timings = []
    for count in (sample.paths // 2, sample.paths * 5):
        with FtpServer("vsftpd", trees.flat(count)) as server:
            timings.append(_list(server.url, expected=count))
    small, large = timings
    yield Figure(f"one directory of {count:,}: memory", large.megabytes, "MB", high=250)
    yield Figure("a tenth of it: time", small.seconds, "s")
    yield Figure("all of it: time", large.seconds, "s", high=small.seconds * 12)


def crowd(_):
    root = trees.tree(20_000, 1, parts=20) / "0"
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    count = len(clients.expected(root)) * 200
    with FtpServer("vsftpd", root, host="0.0.0.0") as server:
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
        timing = _crawl(
            *(f"ftp://127.0.1.{n}:{server.port}" for n in range(1, 201)), expected=count
        )
    yield Figure(f"crawl of 200 sites, {count:,} entries: memory", timing.megabytes, "MB", high=400)


def _connections_begun():
    names, values = re.findall(r"^Tcp: (.*)", Path("/proc/net/snmp").read_text(), re.MULTILINE)
    return int(values.split()[names.split().index("ActiveOpens")])


def _scan(options, network, rate):
    """Return the timing, and the rate that the kernel saw over the middle of the scan."""
    samples, is_done, before = [], threading.Event(), _connections_begun()

    def watch():
        while not is_done.wait(0.1):
            samples.append((time.monotonic(), _connections_begun() - before))

    threading.Thread(target=watch, daemon=True).start()
    environment = storage.environment(options) | {"FTPCRAWL_SCAN_RATE": str(rate)}
    timing, _ = clients.run([clients.FTPCRAWL, "crawl", network, f"--ports={_PORT}"], environment)
    is_done.set()
    middle = [sample for sample in samples if 0.1 < sample[1] / samples[-1][1] < 0.9]
    return timing, (middle[-1][1] - middle[0][1]) / (middle[-1][0] - middle[0][0])


def scan(_):
    hosts = {f"127.9.{n >> 8}.{n & 255}" for n in random.Random(1).sample(range(2**16), 50)}
    with storage.database() as (options, _), contextlib.ExitStack() as stack:
        for host in hosts:
            stack.enter_context(FtpServer("vsftpd", trees.flat(10), host=host, port=_PORT))
        small, rate = _scan(options, "127.8.0.0/21", 500)
        yield Figure("scan at 500 a second", rate, "probes/s", 450, 550)
        timing, rate = _scan(options, "127.9.0.0/16", 5_000)
        with open_catalog(options) as catalog:
            found = set(catalog.sites.distinct("host", {"totals.files": 10}))
        yield Figure("scan of a /16: servers found and crawled", len(found & hosts), "", 50, 50)
        yield Figure("at 5,000 a second", rate, "probes/s", 4_500, 5_500)
        yield Figure("its memory", timing.megabytes, "MB", high=small.megabytes * 1.25)
        with silent_network("127.78.0.0/16"):
            timing, rate = _scan(options, "127.78.0.0/16", 5_000)
        yield Figure("a /16 that drops every packet", rate, "probes/s", 4_500, 5_500)


def faults(_):
    """Kill first crawls after a random number of directories, until the kills are done."""
    root, chance = trees.tree(20_000, 1), random.Random(1)
    total = sum(size is None for _, size in clients.expected(root)) + 1
    with storage.database() as (options, mongod), tempfile.NamedTemporaryFile("rb") as log:
        logging = ["xferlog_enable=YES", "log_ftp_protocol=YES", f"vsftpd_log_file={log.name}"]
        server = FtpServer("vsftpd", root, logging, port=_PORT)
        runs, worst, kills = [], 0, 0

        def entered():
            return set(re.findall(rb'"CWD (.*)"', log.read()))

        def restart_ftp():
            server.__exit__()
            server.__enter__()

        def restart_mongod():
            os.kill(mongod.pid(), signal.SIGKILL)
            mongod.stop()
            mongod.start()

        restarts = {5: restart_ftp, 10: restart_mongod if mongod else None}
        with server:
            while runs or kills < _KILLS:
                command, listed = [clients.FTPCRAWL, "crawl", server.url], set()
                quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                crawl = subprocess.Popen(command, env=storage.environment(options), **quiet)
                due = chance.randint(1, total // 8) if kills < _KILLS else float("inf")
                while crawl.poll() is None and len(listed) < due:
                    time.sleep(0.002)
                    listed |= entered()
                    if len(listed) >= due and (restart := restarts.pop(kills, None)):
                        restart()
                        due += total // 10
                crawl.kill()
                status = crawl.wait()
                runs.append(listed | entered())
                kills += status == -signal.SIGKILL
                if status not in (0, -signal.SIGKILL):
                    raise SystemExit(f"A crawl ended with status {status}.")
                with open_catalog(options) as catalog:
                    is_finished = catalog.sites.find_one(
                        {"totals": {"$ne": None}, "unfinished": None}
                    )
                if is_finished:
                    storage.check(options, root)
                    storage.drop(options)
                    runs, worst = [], max(worst, *listed_again(runs))
    yield Figure(f"{kills} kills: most directories listed again", 100 * worst / total, "%", high=10)


def disk(sample):
    """Fill the embedded server's disk during a crawl, then free it and crawl on."""
    with tempfile.TemporaryDirectory() as home, contextlib.ExitStack() as stack:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=800M", "tmpfs", home], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", home], check=True)
        options, filler = Options(home=home), Path(home, "filler")
        stack.callback(EmbeddedServer(options).stop)
        server = stack.enter_context(FtpServer("vsftpd", sample.root))
        environment = storage.environment(options) | {"FTPCRAWL_DATABASE_WAIT": "1"}
        with open_catalog(options) as catalog:
            command = [clients.FTPCRAWL, "crawl", server.url]
            crawl = subprocess.Popen(command, env=environment, stdout=PIPE, stderr=PIPE, text=True)
            while crawl.poll() is None and catalog.files.estimated_document_count() < 5_000:
                time.sleep(0.05)
            with contextlib.suppress(OSError), filler.open("wb", buffering=0) as file:
                while True:
                    file.write(bytes(2**20))
            with contextlib.suppress(FtpcrawlError), catalog.explaining_errors():
                catalog.database.client.admin.command("fsync")  # or it writes within a minute
        is_clear = "is full" in crawl.communicate()[1] and crawl.returncode == 1
        filler.unlink()
        storage.crawl(options, server.url, sample.root)
    yield Figure("a full disk is named, and the crawl can be finished", is_clear, "", 1, 1)


def model(sample):
    """The suite's model-based test, for much longer and from the sample's seed."""
    examples = sample.paths // 200
    run = {"MODEL_EXAMPLES": str(examples), "MODEL_SEED": str(sample.seed)}
    command = [BIN / "pytest", "--quiet", "-m", "long", "tests/sites/test_model.py"]
    outcome = subprocess.run(command, cwd=CHECKOUT, env=os.environ | run, stdout=sys.stderr)
    yield Figure(f"model: exit status after {examples} sequences", outcome.returncode, "", 0, 0)


ALL = {each.__name__: each for each in (memory, stored, huge, crowd, scan, faults, disk, model)}
