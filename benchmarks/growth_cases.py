"""The commands, pages and Python calls that `growth` times, in the order that they need."""

import contextlib
import gzip
import hashlib
import os
import random
import statistics
import subprocess
import time
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.commands import BIN, Commands
from tests.support.receivers import webhook
from tests.support.servers import FtpServer, free_port
from tests.support.website import Website

CATCH_UP, SEARCH, SCRAPY = "`index`, those 100", "`search copyright`", "`scrapy version`"
_LEGACY_NAMES = ("数据结构", "高等数学", "操作系统")
_FILE_SYSTEM = "import fsspec; fs = fsspec.filesystem('ftpcrawl'); "


@dataclass
class Bench:
    """One size of catalogue, with its two sites and the seconds that each case has taken."""

    ftpcrawl: Commands
    tree: FtpServer
    flat: FtpServer
    paths: int
    seconds: dict = field(default_factory=dict)

    @property
    def home(self):
        return Path(self.ftpcrawl.environment["FTPCRAWL_HOME"])

    def time(self, case, job, times=1):
        def once():
            began = time.perf_counter()
            job()
            return time.perf_counter() - began

        self.seconds[case] = statistics.median(once() for _ in range(times))

    def run(self, case, *arguments, times=1, status=0, program="ftpcrawl"):
        def job():
            process = self.ftpcrawl.start(program, *arguments, stdout=subprocess.DEVNULL)
            self.ftpcrawl.finish(process, status, seconds=1_800)

        self.time(case, job, times)

    def python(self, case, script):
        self.run(case, "-c", f"import ftpcrawl; {script}", program="python")

    def names(self):
        """Return the names of some of the tree's files: one for every 20 paths."""
        found = sorted({name for _, _, names in os.walk(self.tree.root / "usr") for name in names})
        plain = [name for name in found if name.isascii() and "," not in name]
        return random.Random(1).sample(plain, self.paths // 20)


def crawling(bench):
    tree, run = bench.tree, bench.run
    for name in _LEGACY_NAMES:
        (tree.root / os.fsdecode(name.encode("gbk"))).touch()
    run("`list`", "list", tree.url)
    run("`crawl`, first", "crawl", tree.url)
    run("`crawl`, one folder of half as many", "crawl", bench.flat.url)
    run("`index` after them", "index")
    run("`crawl`, unchanged", "crawl", tree.url)
    (tree.root / "news").mkdir()
    for number in range(100):
        (tree.root / f"news/{number}.txt").touch()
    bench.ftpcrawl.environment["FTPCRAWL_INDEX_WHILE_CRAWLING"] = "no"
    run("`crawl`, 100 new files", "crawl", tree.url)
    del bench.ftpcrawl.environment["FTPCRAWL_INDEX_WHILE_CRAWLING"]
    run(CATCH_UP, "index")
    run("`sites edit --charset`", "sites", "edit", tree.site, "--charset=big5")


def watching(bench):
    """A tenth as many files arrive, in a folder with a hundredth as many subfolders."""
    tree, run, folders = bench.tree, bench.run, bench.paths // 100
    with webhook(port := free_port()) as posts:
        bench.ftpcrawl("watch", "add", "all", "fastq", f"--notify=json://127.0.0.1:{port}/")
        for number in range(folders):
            (folder := tree.root / f"runs/SRR{number}").mkdir(parents=True)
            for part in range(9):
                (folder / f"SRR{number}_{part}.fastq").write_text(f"@{number} {part}")
            digests = (
                f"{hashlib.md5(f.read_bytes()).hexdigest()}  {f.name}" for f in folder.iterdir()
            )
            (folder / "MD5SUMS").write_text("\n".join(digests))
        run("`crawl`, a tenth new, and a watch's message", "crawl", tree.url)
    assert len(posts) == 1
    bench.ftpcrawl("watch", "remove", "all")
    for words in ("", " fastq", " --cursor=mine", " --format=urls"):
        run(f"`changes{words}`, of that tenth", "changes", *words.split())
    bench.python("`Catalog.changes`, the same", "list(ftpcrawl.Catalog().changes())")


def looking_inside(bench):
    """A zip has half as many members, and a hundredth as many folders have a README."""
    tree, run = bench.tree, bench.run
    with zipfile.ZipFile(tree.root / "runs/all.zip", "w") as archive:
        for number in range(bench.paths // 2):
            archive.writestr(f"part{number % 50}/member{number}.dat", str(number))
    for folder in tree.root.glob("runs/SRR*"):
        (folder / "README").write_text(f"Reads of {folder.name}, from a soil sample.\n" * 20)
    run("`crawl --inside`, the zip and the READMEs", "crawl", f"{tree.url}/runs", "--inside")
    run("`search is:member member7`", "search", "is:member", "member7", "--limit=50", times=3)
    run("`search text:soil`", "search", "text:soil", "--limit=50", times=3)
    run("`cat --member`", "cat", f"{tree.url}/runs/all.zip", "--member=part7/member7.dat")


def searching(bench):
    tree, run = bench.tree, bench.run
    bench.time(SCRAPY, lambda: subprocess.check_output([BIN / "scrapy", "version"], cwd="/"), 5)
    run(SEARCH, "search", "copyright", "--limit=50", times=5)
    for words in (
        "search copyrihgt",
        "search copyright --direct --limit=50",
        "search is:file --all --format=urls",
        "search is:file --sort=path --limit=50",
        "search is:file --counts",
        "du",
        "du --by=ext",
        "dupes --limit=50",
        "keywords",
        "sites list",
        "watch list",
        "jobs",
        "db status",
        "completion bash",
    ):
        run(f"`{words}`", *words.split(), times=3)
    (names := bench.home / "names.txt").write_text("\n".join(bench.names()))
    run("`search --names`, a twentieth as many", "search", "--names", names, "--all")
    run("`du URL --depth 3`", "du", tree.url, "--depth=3")
    run("`du URL --depth 64`", "du", tree.url, "--depth=64")
    run("`copies`", "copies", f"{tree.url}/news/1.txt", times=3)
    run("`sites show`", "sites", "show", tree.site, times=3)


def fetching(bench):
    tree, run, to = bench.tree, bench.run, f"--to={bench.home}/got"
    run("`diff URL DIR`", "diff", tree.url, tree.root)
    run("`diff URL URL`, of the two sites", "diff", tree.url, bench.flat.url, status=1)
    run("`cat`", "cat", f"{tree.url}/news/1.txt", times=3)
    run("`get --query`, 100 files", "get", "--query=news ext:txt added:<1d", to)
    run("`get URL --dry-run`", "get", tree.url, "--dry-run", to)
    run("`get --names --dry-run`", "get", "--names", bench.home / "names.txt", "--dry-run", to)
    run("`get URL --verify`, the tenth", "get", f"{tree.url}/runs", "--verify", to)
    run("`get URL`, the same again", "get", f"{tree.url}/runs", to)


def calling(bench):
    tree, python = bench.tree, bench.python
    python("`walk`", f"list(ftpcrawl.walk({tree.url!r}))")
    python("`Catalog.search`, every file", "list(ftpcrawl.Catalog().search('is:file'))")
    python("`Catalog.sites`", "ftpcrawl.Catalog().sites()")
    python("`Catalog.crawl`, unchanged", f"ftpcrawl.Catalog().crawl({tree.url!r})")
    to = str(bench.home / "called")
    python("`Catalog.get`, 100 files", f"ftpcrawl.Catalog().get('{tree.url}/news', to={to!r})")
    python("fsspec `ls`, the one folder", f"{_FILE_SYSTEM}fs.ls({bench.flat.site!r})")
    python("fsspec `glob`, the tree", f"{_FILE_SYSTEM}fs.glob('{tree.site}/**/*.html')")
    python("fsspec `cat`, 100 files", f"{_FILE_SYSTEM}fs.cat('{tree.site}/news/*.txt')")


def pages(bench):
    tree, flat, paths = bench.tree.site, bench.flat.site, bench.paths
    with contextlib.ExitStack() as stack:
        website = Website(bench.ftpcrawl, "--no-manager")
        bench.time("`serve`, until it answers", lambda: stack.enter_context(website))
        operator, visitor = website.operator(), website.visitor
        del operator.headers["Cache-Control"], visitor.headers["Cache-Control"]
        for case, path in {
            "/": "/",
            "/search?q=e": "/search?q=e",
            "/search?q=e, half-way through": f"/search?q=e&page={paths // 80}",
            "/search?q=copyrihgt": "/search?q=copyrihgt",
            "/api/search?q=copyright": "/api/search?q=copyright",
            "/browse, the root": f"/browse/{tree}/",
            "/browse, the one folder, last page": f"/browse/{flat}/?page={paths // 200}",
            "/browse, the subfolders by size": f"/browse/{tree}/runs?sort=size",
            "/space, the same": f"/space/{tree}/runs",
            "/duplicates?size=>1kb": "/duplicates?size=>1kb",
            "/site": f"/site/{tree}",
            "/file": f"/file/{tree}/news/1.txt",
            "/file, the zip": f"/file/{tree}/runs/all.zip",
            "/download": f"/download/{tree}/news/1.txt",
            "/download, a member": f"/download/{tree}/runs/all.zip?member=part7/member7.dat",
            "/zip, 100 files": f"/zip/{tree}/news",
            "/new": "/new",
            "/new.atom": "/new.atom",
            "/api/changes": "/api/changes",
            "/export?q=is:file": "/export?q=is:file",
            "/metrics": "/metrics",
            "/admin": "/admin",
            "/admin/site": f"/admin/site?id={tree}",
            "/admin/jobs": "/admin/jobs",
            "/admin/watches": "/admin/watches",
        }.items():
            client = operator if path.startswith("/admin") else visitor
            bench.time(case, lambda c=client, p=path: c.get(p).raise_for_status(), 3)
        names = {"names": bench.names()[: paths // 200]}
        bench.time(
            "/api/names", lambda: visitor.post("/api/names", json=names).raise_for_status(), 3
        )


def removing(bench):
    tree, run, home = bench.tree, bench.run, bench.home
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
    run("`sites remove`, the one folder", "sites", "remove", bench.flat.site)
    run("`db purge` after that", "db", "purge")
    plain = {"LC_ALL": "C", "PATH": os.defpath}
    listing = subprocess.check_output(["ls", "-lR"], cwd=tree.root, env=plain)
    (home / "ls-lR.gz").write_bytes(gzip.compress(listing, 1))
    run("`import`", "import", "ftp://import.test", home / "ls-lR.gz")
