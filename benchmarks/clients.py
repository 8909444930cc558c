"""Run each client as a whole process, and count a run only if its output equals the disk."""

import csv
import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ftpcrawl.catalog.db.embedded.packages import cached, unpack_debian
from tests.support.trees import on_disk

FTPCRAWL = str(Path(sys.executable).with_name("ftpcrawl"))

_TABLE_FIELDS = ("type", "size", "mtime", "site", "path")
_READERS = {
    "table": lambda lines: csv.DictReader(
        lines, _TABLE_FIELDS, delimiter="\t", quoting=csv.QUOTE_NONE
    ),
    "jsonl": lambda lines: map(json.loads, lines),
    "csv": csv.DictReader,
}


class Timing(NamedTuple):
    seconds: float
    megabytes: float


@functools.cache
def program(package, path=None):
    """Installed, or else unpacked from Debian's package. `path` is below /usr."""
    path = path or f"bin/{package}"
    return shutil.which(Path(path).name) or str(
        cached(package, lambda root: unpack_debian([package], root)) / "usr" / path
    )


@functools.cache
def expected(root):
    return {(os.fsdecode(path), size) for path, (_, size) in on_disk(root).items()}


def run(command, environment=None):
    """Return the timing and the lines of output."""
    # A child's peak memory starts from that of its parent, so a small one stands between.
    measure = (
        "import os, sys, time; began = time.monotonic();"
        "_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[2], sys.argv[2:]), 0);"
        "open(sys.argv[1], 'w').write(f'{time.monotonic() - began} {usage.ru_maxrss / 1000}');"
        "sys.exit(status != 0)"
    )
    with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as figures:
        wrapped = [sys.executable, "-ISc", measure, figures.name, *command]
        subprocess.run(wrapped, stdout=output, env=environment, check=True, timeout=3600)
        output.seek(0)
        return Timing(*map(float, figures.read().split())), os.fsdecode(output.read()).splitlines()


def check(client, found, wanted):
    if len(found) != len(wanted) or set(found) != wanted:
        difference = sorted(set(found) ^ wanted, key=str)[:5]
        raise SystemExit(f"{client}'s output differs from the disk: {difference}")


def ftpcrawl(sites, style="table", program=(FTPCRAWL,)):
    """`sites` maps each URL to the folder that it serves."""
    timing, lines = run([*program, "list", *sites, f"--format={style}"])
    check_rows(sites, _READERS[style](lines))
    return timing


def check_rows(sites, rows):
    found = {url.partition("//")[2]: [] for url in sites}
    for row in rows:
        size = None if row["size"] in (None, "", "-") else int(row["size"])
        found[row["site"]].append((row["path"], size))
    for entries, root in zip(found.values(), sites.values(), strict=True):
        check("ftpcrawl", entries, expected(root))


@functools.cache
def _obscured():
    return subprocess.check_output([program("rclone"), "obscure", "x@"], text=True).strip()


def rclone_remote(url):
    host, port = url.partition("//")[2].split(":")
    login = [f"--ftp-host={host}", f"--ftp-port={port}", "--ftp-user=anonymous"]
    hidden = "--ftp-force-list-hidden"  # or it misses dot files on vsftpd
    return ["--config=", hidden, *login, f"--ftp-pass={_obscured()}", ":ftp:"]


def rclone(sites, *options, at_once=1):
    def list_site(url):
        # Without times, which would cost it a command for each file on vsftpd.
        command = [program("rclone"), "lsf", "-R", "--format=ps", "--separator=\t"]
        return subprocess.check_output([*command, *options, *rclone_remote(url)], timeout=3600)

    _obscured()
    began = time.monotonic()
    with ThreadPoolExecutor(at_once) as pool:
        outputs = list(pool.map(list_site, sites))
    seconds = time.monotonic() - began
    for output, root in zip(outputs, sites.values(), strict=True):
        rows = (line.split("\t") for line in os.fsdecode(output).splitlines())
        found = [("/" + p.rstrip("/"), None if p.endswith("/") else int(s)) for p, s in rows]
        check("rclone", found, expected(root))
    return Timing(seconds, 0)


def lftp(sites):
    ((url, root),) = sites.items()
    timing, lines = run(
        [program("lftp"), "--norc", "-e", "set ftp:list-options -a; find; quit", url]
    )
    found = [line[1:].rstrip("/") for line in lines if line != "./"]
    check("lftp", found, {path for path, _ in expected(root)})
    return timing
