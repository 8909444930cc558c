"""Time each command, page and API route on three sizes of catalogue, each ten times the last."""

import gzip
import os
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks import storage, trees
from benchmarks.figures import Figure
from ftpcrawl.catalog.database import open_catalog
from tests.support.commands import BIN
from tests.support.servers import FtpServer
from tests.support.website import Website

_CHANGED_FILES = 100
_LEGACY_NAMES = ("数据结构", "高等数学", "操作系统")


def _seconds(job, times=1):
    def once():
        began = time.perf_counter()
        job()
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(times))


def _commands(ftpcrawl, tree, flat, timings):
    def run(case, *arguments, times=1):
        process = lambda: ftpcrawl.start("ftpcrawl", *arguments, stdout=subprocess.DEVNULL)  # noqa: E731
        timings[case] = _seconds(lambda: ftpcrawl.finish(process(), seconds=1_800), times)

    for name in _LEGACY_NAMES:
        (tree.root / os.fsdecode(name.encode("gbk"))).touch()
    run("`list`", "list", tree.url)
    run("`crawl`, first", "crawl", tree.url)
    run("`crawl`, one folder of half as many", "crawl", flat.url)
    run("`crawl`, unchanged", "crawl", tree.url)
    run("`index`, first", "index")
    (tree.root / "news").mkdir()
    for number in range(_CHANGED_FILES):
        (tree.root / f"news/{number}.txt").touch()
    run("`crawl`, 100 new files", "crawl", tree.url)
    run("`index`, those 100", "index")
    version = [BIN / "scrapy", "version"]
    timings["`scrapy version`"] = _seconds(lambda: subprocess.check_output(version, cwd="/"), 5)
    run("`search copyright`", "search", "copyright", times=5)
    for words in (
        "search copyright --direct",
        "search is:file --all --format=urls",
        "du",
        "search is:file --sort=path",
        "dupes",
        "changes --since 7d",
        "changes txt",
        "keywords",
        "sites list",
        "jobs",
        "db status",
    ):
        run(f"`{words}`", *words.split(), times=3)
    run("`du URL --depth 3`", "du", tree.url, "--depth=3")
    run("`copies`", "copies", f"{tree.url}/news/1.txt", times=3)
    run("`diff URL DIR`", "diff", tree.url, tree.root)
    run("`cat`", "cat", f"{tree.url}/news/1.txt", times=3)
    run("`get --query`, 100 files", "get", "--query=news ext:txt added:<1d", "--to=news")
    run("`get URL --dry-run`", "get", tree.url, "--dry-run", "--to=all")
    run("`sites show`", "sites", "show", tree.site, times=3)
    run("`sites edit --charset`", "sites", "edit", tree.site, "--charset=big5")
    yield
    home = Path(ftpcrawl.environment["FTPCRAWL_HOME"])
    run("`db backup`", "db", "backup", home / "backup.zip")
    run(
        "`sites edit --exclude`, most of the site",
        "sites",
        "edit",
        tree.site,
        "--exclude=/usr/share",
    )
    run("`search` next, which must not find it", "search", "copyright")
    run("`db purge` next", "db", "purge")
    run("`sites remove`, the one folder", "sites", "remove", flat.site)
    run("`db purge` after that", "db", "purge")
    listing = subprocess.check_output(
        ["ls", "-lR"], cwd=tree.root, env={"LC_ALL": "C", "PATH": os.defpath}
    )
    (home / "ls-lR.gz").write_bytes(gzip.compress(listing, 1))
    run("`import`", "import", "ftp://import.test", home / "ls-lR.gz")


def _pages(ftpcrawl, tree, flat, entries, timings):
    began = time.perf_counter()
    with Website(ftpcrawl, "--no-manager") as website:
        timings["`serve`, until it answers"] = time.perf_counter() - began
        operator = website.operator()
        del operator.headers["Cache-Control"], website.visitor.headers["Cache-Control"]
        for case, path in {
            "/": "/",
            "/search?q=e": "/search?q=e",
            "/search?q=e, half-way through": f"/search?q=e&page={entries // 80}",
            "/api/search?q=copyright": "/api/search?q=copyright",
            "/browse, the root": f"/browse/{tree.site}/",
            "/browse, the one folder, last page": f"/browse/{flat.site}/?page={entries // 200}",
            "/site": f"/site/{tree.site}",
            "/file": f"/file/{tree.site}/news/1.txt",
            "/download": f"/download/{tree.site}/news/1.txt",
            "/new.atom": "/new.atom",
            "/export?q=is:file": "/export?q=is:file",
            "/metrics": "/metrics",
            "/admin": "/admin",
            "/admin/site": f"/admin/site?id={tree.site}",
            "/admin/jobs": "/admin/jobs",
        }.items():
            client = operator if path.startswith("/admin") else website.visitor
            timings[case] = _seconds(lambda c=client, p=path: c.get(p).raise_for_status(), 3)


def _bytes_per_entry(options):
    with open_catalog(options) as catalog:
        catalog.database.client.admin.command("fsync")
        sizes = catalog.database.command("dbStats")
        entries = catalog.files.count_documents({}) + catalog.directories.count_documents({})
    return {name: sizes[name] / entries for name in ("dataSize", "storageSize", "indexSize")}


def growth(sample):
    columns = {}
    for entries in (sample.paths // 100, sample.paths // 10, sample.paths):
        timings = columns[entries] = {}
        with (
            storage.database() as (options, _),
            trees.copy_of(trees.tree(entries, sample.seed + 1)) as root,
            FtpServer("vsftpd", root) as tree,
            FtpServer("vsftpd", trees.flat(entries // 2)) as flat,
        ):
            ftpcrawl = storage.commands(options, cache_megabytes=0)
            ftpcrawl("sites", "list")  # sets the database up
            for _ in _commands(ftpcrawl, tree, flat, timings):
                _pages(ftpcrawl, tree, flat, entries, timings)
                stored = _bytes_per_entry(options)
    small, _, large = columns.values()
    for case in large:
        smaller = " and ".join(f"{each[case]:.3f}" for each in list(columns.values())[:2])
        yield Figure(f"{case} (smaller: {smaller})", large[case], "s")
    catch_up, search = "`index`, those 100", "`search copyright`"
    yield Figure("catching up, large over small", large[catch_up] / small[catch_up], "x", high=1.5)
    yield Figure(
        "search over scrapy version", large[search] / large["`scrapy version`"], "x", high=1
    )
    for name, size in stored.items():
        yield Figure(f"MongoDB's {name}", size, "bytes an entry")


ALL = {"growth": growth}
