"""The manager: with scrapyd nodes that fail, with more nodes, and for a long time."""

import contextlib
import random
import signal
import statistics
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import psutil

from benchmarks import storage, trees
from benchmarks.delay import FAR, NEAR, delayed_network
from benchmarks.figures import Figure, megabytes
from ftpcrawl.catalog.database import open_catalog
from ftpcrawl.catalog.writing import dirty_directories
from ftpcrawl.model.urls import Address
from ftpcrawl.operations.sites import registry
from ftpcrawl.operations.sites.edits import parse_edit
from tests.support.scrapyd import Scrapyd
from tests.support.servers import FtpServer
from tests.support.website import Website, wait_until

_SITES, _JOBS_PER_NODE, _LEASE_SECONDS = 30, 2, 10
_ROUND_TRIP = 0.15
_SOAK_SECONDS, _SOAK_SITES = 20 * 60, 4


@contextlib.contextmanager
def _sites(catalog, count, *server_options, host=FAR, interval="auto"):
    """Register that many servers, each with a tree of its own, and yield the trees by site."""
    with trees.copy_of(trees.tree(20_000, 1, _SITES)) as top, contextlib.ExitStack() as stack:
        roots = {}
        for root in (top / str(number) for number in range(count)):
            options = [f"pasv_address={host}", *server_options]
            server = FtpServer("vsftpd", root, options, host=NEAR if host == FAR else host)
            site = Address(host, stack.enter_context(server).port)
            registry.add(
                catalog, site, replace(parse_edit({"interval": interval}, {}), starts=[b"/"])
            )
            roots[site.name] = root
        yield roots


@contextlib.contextmanager
def _fleet(size):
    with contextlib.ExitStack() as stack:
        options, _ = stack.enter_context(storage.database())
        catalog = stack.enter_context(open_catalog(options))
        stack.enter_context(delayed_network(_ROUND_TRIP))
        roots = stack.enter_context(_sites(catalog, _SITES, "cmds_denied=STAT"))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        uri = storage.commands(options)("db", "uri").stdout.strip()
        environment = storage.commands(options, mongo_uri=uri).environment
        nodes = [Scrapyd(scratch / str(n), environment, _JOBS_PER_NODE) for n in range(size)]
        urls = ",".join(stack.enter_context(node).url for node in nodes)
        settings = {"scrapyd": urls, "node_jobs": _JOBS_PER_NODE, "lease_seconds": _LEASE_SECONDS}

        def start_manager():
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = storage.commands(options, **settings).start("ftpcrawl", "manage", **quiet)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield catalog, roots, nodes, start_manager
        for site, root in roots.items():
            storage.check(options, root, site)


def _is_done(catalog):
    time.sleep(0.2)  # asking more often would take the database from the crawls
    unfinished = catalog.sites.find_one({"last_crawl.result": {"$ne": "done"}})
    return not (unfinished or dirty_directories.sites_with_any(catalog) or catalog.jobs.find_one())


def _site_being_crawled(catalog, node):
    def find():
        running = catalog.jobs.distinct("site", {"node": node.name, "state": "running"})
        return catalog.sites.find_one(
            {"_id": {"$in": running}, "lease": {"$ne": None}, "revision": {"$gt": 2}}
        )

    return wait_until(find)["_id"]


def fleet(_):
    with _fleet(3) as (catalog, roots, (killed, frozen, _), start_manager):
        manager = start_manager()
        _site_being_crawled(catalog, killed)
        killed.signal(signal.SIGKILL)
        site = _site_being_crawled(catalog, frozen)
        frozen.signal(signal.SIGSTOP)
        manager.kill()
        start_manager()
        wait_until(lambda: catalog.sites.find_one({"_id": site, "last_crawl.result": "done"}), 600)
        frozen.signal(signal.SIGCONT)
        wait_until(lambda: _is_done(catalog), 900)
        given_up = catalog.crawls.count_documents({"stop": True})
        woken = catalog.crawls.count_documents({"stop": True, "finished": {"$ne": None}})
    yield Figure(
        "sites equal to their disks after a kill, a freeze and a restart", len(roots), "", _SITES
    )
    yield Figure("jobs that were handed to another node", given_up, "", 2)
    yield Figure("of those, jobs that woke and left their site", woken, "", 1)


def nodes(_):
    seconds = {}
    for size in (1, 3):
        with _fleet(size) as (catalog, _, _, start_manager):
            began = time.monotonic()
            start_manager()
            wait_until(lambda: _is_done(catalog), 1_800)
            seconds[size] = time.monotonic() - began
        yield Figure(f"{_SITES} sites on {size} of the nodes", seconds[size], "s")
    yield Figure("three nodes' speed over one's", seconds[1] / seconds[3], "x", 2.5)


def _use(website, roots, chance, added):
    """Change a disk, and do what a visitor does."""
    site, root = chance.choice(list(roots.items()))
    added.append(root / f"soak-{chance.getrandbits(32):x}.txt")
    added[-1].write_text("x" * 1_000)
    if len(added) > 100:
        added.pop(0).unlink()
    word = "".join(chance.choices("etaoinsrl.", k=chance.randint(1, 3)))
    paths = [
        f"/search?q={word}",
        f"/api/search?q={word}&sort=size",
        f"/browse/{site}/",
        "/new",
        "/metrics",
    ]
    for path in paths:
        website.visitor.get(path).raise_for_status()
    for hit in website.visitor.search("soak-", sort="date", limit=1)["hits"]:
        website.visitor.get(hit["download_url"])


def soak(_):
    chance, samples, added = random.Random(1), [], []
    with (
        storage.database() as (options, mongod),
        open_catalog(options) as catalog,
        _sites(catalog, _SOAK_SITES, host="127.0.0.1", interval="5s") as roots,
        Website(storage.commands(options)) as website,
    ):
        del website.visitor.headers["Cache-Control"]
        process, began = psutil.Process(website.process.pid), time.monotonic()
        while time.monotonic() - began < _SOAK_SECONDS:
            _use(website, roots, chance, added)
            sample = {
                "website and manager, MB": megabytes(process.pid, "RssAnon"),
                "descriptors": process.num_fds(),
                "threads": process.num_threads(),
                "processes": 1 + len(process.children(recursive=True)),
            }
            samples.append(
                sample | ({"mongod, MB": megabytes(mongod.pid(), "RssAnon")} if mongod else {})
            )
            time.sleep(0.5)
        ended = catalog.server_time()
        earlier = {"$or": [{"last_crawl.ended": None}, {"last_crawl.ended": {"$lt": ended}}]}
        for _ in range(2):  # the first may have begun before the last change
            wait_until(lambda: not catalog.sites.find_one(earlier))
            earlier["$or"][1]["last_crawl.ended"]["$lt"] = catalog.server_time()
        for site, root in roots.items():
            storage.check(options, root, site)
        yield Figure(
            "soak: crawls", catalog.crawls.count_documents({"status": "finished"}), "", 100
        )
    quarter = len(samples) // 4
    for name in samples[0]:
        second, last = (
            statistics.mean(s[name] for s in samples[n * quarter :][:quarter]) for n in (1, 3)
        )
        yield Figure(f"{name}: mean of minutes 5 to 10", second, "")
        yield Figure(
            f"{name}: mean of minutes 15 to 20", last, "", high=max(second * 1.1, second + 2)
        )


ALL = {each.__name__: each for each in (fleet, nodes, soak)}
