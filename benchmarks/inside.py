"""Looking inside archives: many real ones, very large ones, and hostile ones."""

import json
import os
import random
import shutil
import subprocess
import sys
import time
import zipfile

import psutil

from benchmarks import clients, storage, trees
from benchmarks.delay import FAR, NEAR, delayed_network
from benchmarks.figures import Figure
from ftpcrawl.catalog.db.embedded.packages import cached, unpack_debian
from tests.support.servers import FtpServer

_JARS = 500
_JAVA = ["gradle", "maven", "jmeter", "jabref", "libjetty9-extra-java", "activemq", "scala"]
_MEMBERS, _MEMBER_SIZE = 1_000, 2**32 // 1_000 + 1
_SERIAL_LOOP = """
import fsspec, json, sys, zipfile
remote = fsspec.filesystem("ftp", host=sys.argv[1], port=int(sys.argv[2]))
for path in remote.ls("/", detail=False):
    with remote.open(path) as file:
        print(json.dumps([path, zipfile.ZipFile(file).namelist()]))
"""


def jars():
    """The jars in some of Debian's Java programs, and in all that those depend on."""
    folder = cached("jars", lambda root: unpack_debian(_JAVA, root))
    return sorted(path for path in folder.rglob("*.jar") if not path.is_symlink())


def genisoimage():
    return clients.program("genisoimage")


def _members(options):
    command = [clients.FTPCRAWL, "search", "is:member", "--all", "--format=jsonl"]
    rows = map(json.loads, clients.run(command, storage.environment(options))[1])
    return sorted((row["url"].rpartition("/")[2], row["member"], row["size"]) for row in rows)


def _check(options, expected):
    if (found := _members(options)) != sorted(expected):
        raise SystemExit(f"The members differ: {sorted(set(found) ^ set(expected))[:5]}")


def _logged(root, log):
    """vsftpd logs each command, and how many bytes it sent for each RETR."""
    lines = ["xferlog_enable=YES", "log_ftp_protocol=YES", f"vsftpd_log_file={log}"]
    return FtpServer("vsftpd", root, [*lines, f"pasv_address={FAR}"], host=NEAR)


def inside_jars(sample):
    with trees.scratch() as root, trees.scratch() as logs, delayed_network(0.030):
        expected = []
        for number, jar in enumerate(random.Random(sample.seed).sample(jars(), _JARS)):
            shutil.copy(jar, root / (name := f"{number}.jar"))
            infos = zipfile.ZipFile(jar).infolist()
            expected += [(name, i.filename, i.file_size) for i in infos if not i.is_dir()]
        with _logged(root, log := logs / "log") as server, storage.database() as (options, _):
            crawl = "crawl", f"ftp://{FAR}:{server.port}", "--inside"
            ours = storage.run(options, *crawl).seconds
            _check(options, expected)
            first = log.read_text().count('"RETR ')
            storage.run(options, *crawl)
            again = log.read_text().count('"RETR ') - first
            theirs, lines = clients.run([sys.executable, "-c", _SERIAL_LOOP, FAR, str(server.port)])
    yield Figure(f"{_JARS} jars of {len(expected):,} members, 30 ms: crawl --inside", ours, "s")
    yield Figure("its RETR commands", first, "", _JARS)
    yield Figure(f"zipfile over fsspec's ftp, {len(lines)} jars", theirs.seconds, "s")
    yield Figure("that time over ours", theirs.seconds / ours, "", 3)
    yield Figure("RETR commands in a recrawl", again, "", high=0)


def _write_large(root, parts):
    names = [f"folder{n % 20}/member{n}.bin" for n in range(_MEMBERS)]
    with zipfile.ZipFile(root / "zip/large.zip", "w") as archive:
        for name in names:
            (parts / name).parent.mkdir(exist_ok=True)
            (parts / name).touch()
            os.truncate(parts / name, _MEMBER_SIZE)
            archive.write(parts / name, name)
    subprocess.run([genisoimage(), "-quiet", "-RJo", root / "iso/large.iso", parts], check=True)
    return names


def inside_large(_):
    """What the server sent is counted on the wire, so it includes what a cut transfer wasted."""
    with trees.scratch() as root, trees.scratch() as parts, delayed_network(0.030):
        (root / "zip").mkdir(), (root / "iso").mkdir()
        names = _write_large(root, parts)
        for kind in ("zip", "iso"):
            with _logged(root, parts / "log") as server, storage.database() as (options, _):
                url, before = f"ftp://{FAR}:{server.port}/{kind}", psutil.net_io_counters()
                seconds = storage.run(options, "crawl", url, "--inside").seconds
                sent = psutil.net_io_counters().bytes_sent - before.bytes_sent
                _check(options, [(f"large.{kind}", name, _MEMBER_SIZE) for name in names])
            share = 100 * sent / (root / f"{kind}/large.{kind}").stat().st_size
            yield Figure(f"a 4 GiB {kind} of {_MEMBERS:,} members, 30 ms", seconds, "s")
            yield Figure("all bytes on the network, of its size", share, "%", high=1)


def _write_hostile(root):
    for name, count in (("million", 1_000_000), ("most", 100_000)):
        with zipfile.ZipFile(root / f"{name}.zip", "w") as archive:
            for number in range(count):
                archive.writestr(f"{number}.txt", b"")
    with (
        zipfile.ZipFile(root / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("zeros", "w", force_zip64=True) as member,
    ):
        for _ in range(2**11):
            member.write(bytes(2**20))


def _crawl_with_children(options, url):
    """Return the seconds, the peak memory of the crawl and its parsers together, and its log."""
    command, peak = [clients.FTPCRAWL, "crawl", url, "--inside"], 0
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    began = time.monotonic()
    with psutil.Popen(command, env=storage.environment(options), **streams) as crawl:
        while crawl.poll() is None:
            try:
                parsers = [p for p in crawl.children() if "parser_process" in str(p.cmdline())]
                peak = max(peak, sum(p.memory_info().rss for p in [crawl, *parsers]) / 10**6)
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.01)
        return time.monotonic() - began, peak, crawl.stderr.read()


def inside_hostile(_):
    cases = {
        "million": ("a zip of a million members, refused", "table of contents is over"),
        "bomb": ("a zip bomb, refused", "times its size"),
        "most": ("a zip of 100,000 members, the most that is taken", ""),
    }
    with trees.scratch() as root, trees.scratch() as made:
        _write_hostile(made)
        for name, (case, reason) in cases.items():
            shutil.move(made / f"{name}.zip", root / "a.zip")
            with FtpServer("vsftpd", root) as server, storage.database() as (options, _):
                seconds, peak, log = _crawl_with_children(options, server.url)
                if reason not in log or len(_members(options)) != 100_000 * (not reason):
                    raise SystemExit(f"{case}: {log}")
            yield Figure(case, seconds, "s")
            yield Figure("memory of the crawl and its parser", peak, "MB", high=300)


ALL = {each.__name__: each for each in (inside_jars, inside_large, inside_hostile)}
