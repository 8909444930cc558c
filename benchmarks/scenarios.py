"""Each scenario yields results: ftpcrawl's timing beside a peer's, and the ratio to reach."""

import contextlib
import statistics
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import clients, storage, trees
from benchmarks.clients import Timing
from benchmarks.delay import FAR, NEAR, delayed_network
from tests.support.servers import FtpServer, write_certificate

NO_STAT = "cmds_denied=STAT"
_CAMPUS_SITES = 40
MERGING_PORT = 2100  # the namespace is ours, so any port is free


class Result(NamedTuple):
    case: str
    ours: Timing
    peer: str
    theirs: Timing
    target: float | None


@dataclass
class Sample:
    paths: int
    seed: int
    against: Path | None = None  # another checkout, for the scenarios that compare with one

    @property
    def root(self):
        return trees.tree(self.paths, self.seed)

    @property
    def campus(self):
        return trees.tree(self.paths, self.seed, _CAMPUS_SITES)


def in_turns(*runs, times=3):
    """The median timing of each, alternating so that drift in the machine hits all alike."""
    rounds = [[run() for run in runs] for _ in range(times)]
    return [
        Timing(statistics.median(t.seconds for t in each), max(t.megabytes for t in each))
        for each in zip(*rounds, strict=True)
    ]


def far_sites(server):
    return {f"ftp://{FAR}:{server.port}": server.root}


def far_vsftpd(root, *options, **more):
    return FtpServer("vsftpd", root, [f"pasv_address={FAR}", *options], host=NEAR, **more)


def loopback(sample):
    targets = {"table": 3, "jsonl": 2.5, "csv": 2.5}
    with FtpServer("vsftpd", sample.root) as server:
        sites = {server.url: server.root}
        runs = [partial(clients.ftpcrawl, sites, style) for style in targets]
        *timings, rclone = in_turns(*runs, lambda: clients.rclone(sites))
    for (style, target), ours in zip(targets.items(), timings, strict=True):
        yield Result(f"loopback, vsftpd, {style}", ours, "rclone", rclone, target)


def lftp(sample):
    with FtpServer("vsftpd", sample.root) as server:
        sites = {server.url: server.root}
        (ours,) = in_turns(lambda: clients.ftpcrawl(sites))
        yield Result("loopback, vsftpd", ours, "lftp", clients.lftp(sites), None)


def vsftpd(sample):
    with (
        delayed_network(0.030, [MERGING_PORT]),
        far_vsftpd(sample.root) as plain,
        far_vsftpd(sample.root, NO_STAT) as without_stat,
        far_vsftpd(sample.root, NO_STAT, port=MERGING_PORT) as merging,
    ):
        # rclone neither uses STAT nor queues commands, so the three servers are one to it.
        rclone, peer = clients.rclone(far_sites(plain)), "rclone"
        (ours,) = in_turns(lambda: clients.ftpcrawl(far_sites(plain)))
        yield Result("30 ms, vsftpd", ours, peer, rclone, 80)
        ours = clients.ftpcrawl(far_sites(without_stat))
        yield Result("30 ms, no STAT", ours, peer, rclone, 1.3)
        ours = clients.ftpcrawl(far_sites(merging))
        yield Result("30 ms, no STAT or pipelining", ours, peer, rclone, 1.25)


def proftpd(sample):
    with delayed_network(0.030), FtpServer("proftpd", sample.root, host=NEAR) as server:
        (ours,) = in_turns(lambda: clients.ftpcrawl(far_sites(server)))
        rclone = clients.rclone(far_sites(server))
        yield Result("30 ms, ProFTPD", ours, "rclone", rclone, 20)


def ftps(sample):
    with tempfile.TemporaryDirectory() as scratch, delayed_network(0.030):
        certificate = write_certificate(Path(scratch, "server.pem"))
        forced = ["force_anon_logins_ssl=YES", "force_anon_data_ssl=YES"]
        with far_vsftpd(sample.root, *forced, certificate=certificate) as server:
            (ours,) = in_turns(lambda: clients.ftpcrawl(far_sites(server)))
            # Its data connections to vsftpd fail under TLS 1.3.
            tls = ["--ftp-explicit-tls", "--ftp-no-check-certificate", "--ftp-disable-tls13"]
            rclone = clients.rclone(far_sites(server), *tls)
        yield Result("30 ms, vsftpd, FTPS", ours, "rclone", rclone, 20)


def campus(sample):
    ports = range(MERGING_PORT, MERGING_PORT + _CAMPUS_SITES)
    with delayed_network(0.002, ports[::2]), contextlib.ExitStack() as servers:
        sites = {}
        for index, port in enumerate(ports):
            options = [] if index % 2 else [NO_STAT]
            server = far_vsftpd(sample.campus / str(index), *options, port=port)
            sites |= far_sites(servers.enter_context(server))
        ours, rclone = in_turns(
            lambda: clients.ftpcrawl(sites), lambda: clients.rclone(sites, at_once=8)
        )
        yield Result("2 ms, 40 sites, half LIST only", ours, "rclone, 8 at a time", rclone, 2)


def store(sample):
    with storage.database() as (options, mongod), contextlib.ExitStack() as stack:
        kind = "external" if not mongod else "emulated" if mongod.is_emulated() else "native"
        where = f"{kind} MongoDB"
        stack.enter_context(delayed_network(0.030))
        server = stack.enter_context(far_vsftpd(sample.root))
        (url,) = far_sites(server)
        first = storage.crawl(options, url, sample.root)
        searches = [storage.run(options, "search", "copyright", "--limit=50") for _ in range(2)]
        yield Result("the first search after it", searches[0], "the second", searches[1], 0.8)
        bare = storage.bare_inserts(options)
        yield Result(f"first crawl, 30 ms, {where}", first, "bare insert_many", bare, 0)
        stored = clients.Timing(storage.storing_seconds(options), first.megabytes)
        yield Result("until its last entry is stored", stored, "bare insert_many", bare, 0.85)
        again, listing = in_turns(
            lambda: storage.crawl(options, url, sample.root),
            lambda: clients.ftpcrawl(far_sites(server)),
        )
        yield Result(f"unchanged recrawl, 30 ms, {where}", again, "ftpcrawl list", listing, 1 / 1.5)


def feed(sample):
    with storage.database() as (options, _), FtpServer("vsftpd", sample.root) as server:
        arguments = options, server.url, sample.root
        storage.crawl(*arguments)
        ours, crawl = in_turns(
            partial(storage.feed, *arguments), partial(storage.crawl, *arguments)
        )
        yield Result("scrapy crawl -O x.jsonl, unchanged", ours, "ftpcrawl crawl", crawl, 1 / 1.5)


_SCENARIOS = (loopback, lftp, vsftpd, proftpd, ftps, campus, store, feed)
ALL = {each.__name__: each for each in _SCENARIOS}
