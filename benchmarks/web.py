"""Directory indexes beside rclone and curl. A run counts only if its output equals the disk."""

import contextlib
import csv
import os
import random
import subprocess
import tempfile
import threading
import time
from functools import partial
from pathlib import Path
from unittest import mock

from benchmarks import clients, trees
from benchmarks.clients import FTPCRAWL
from benchmarks.delay import FAR, NEAR, delayed_network
from benchmarks.fetching import timed_copy, write_random, write_small_files
from benchmarks.figures import Figure
from benchmarks.scenarios import Result, in_turns
from tests.support.servers import write_certificate
from tests.support.web_servers import WebServer

SMALL_TREE = 8_500  # paths, of which about 7,000 are files
# The tree has files named index.html, which would be sent in place of their folders' indexes.
_NO_OWN_PAGES = {"nginx": "index no-such-file;", "apache": "DirectoryIndex disabled"}
_SYSTEM_STORE = Path("/etc/ssl/certs/ca-certificates.crt")


@contextlib.contextmanager
def _trusted_certificate(host):
    """It is added to a copy of the system's store, so that each client pays for reading that."""
    with tempfile.TemporaryDirectory() as scratch:
        certificate = write_certificate(Path(scratch, "server.pem"), host)
        (store := Path(scratch, "store.pem")).write_bytes(
            _SYSTEM_STORE.read_bytes() + certificate.read_bytes()
        )
        with mock.patch.dict(os.environ, SSL_CERT_FILE=str(store)):
            yield certificate


@contextlib.contextmanager
def _far_server(kind, root):
    """Yield the URL of a server 30 ms away. nginx offers TLS and HTTP/2."""
    with _trusted_certificate(FAR) as certificate, delayed_network(0.030):
        pem = certificate if kind == "nginx" else None
        with WebServer(kind, root, _NO_OWN_PAGES[kind], pem, host=NEAR) as server:
            yield server.url.replace(NEAR, FAR)


def _with_connections(url, run):
    """Return a client's timing, and the most connections that it was seen to have at once."""
    port, counts, is_over = f":{int(url.rpartition(':')[2]):04X}", [0], threading.Event()

    def count():
        while not is_over.wait(0.1):
            rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
            counts.append(sum(row[2].endswith(port) and row[3] == "01" for row in rows))

    (counter := threading.Thread(target=count)).start()
    try:
        return run(), max(counts)
    finally:
        is_over.set()
        counter.join()


def _shown(root):
    """What an index shows of a tree: no dot files."""
    return {(path, size) for path, size in clients.expected(root) if "/." not in path}


def _list(url, root):
    timing, lines = clients.run([FTPCRAWL, "list", url, "--format=table"])
    rows = csv.reader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)
    found = [(path, None if size == "-" else int(size)) for _, size, _, _, path in rows]
    clients.check("ftpcrawl", [each for each in found if "/." not in each[0]], _shown(root))
    return timing


def _list_by_rclone(url, root):
    command = [clients.program("rclone"), "lsf", "-R", "--format=ps", "--separator=\t"]
    timing, lines = clients.run([*command, "--config=", f"--http-url={url}", ":http:"])
    rows = (line.split("\t") for line in lines)
    found = [("/" + p.rstrip("/"), None if p.endswith("/") else int(s)) for p, s in rows]
    clients.check("rclone", [each for each in found if "/." not in each[0]], _shown(root))
    return timing


def _compare_lists(kind, root, target):
    files = sum(size is not None for _, size in _shown(root))
    with _far_server(kind, root) as url:
        (ours,), own = _with_connections(url, lambda: in_turns(partial(_list, url, root)))
        theirs, its = _with_connections(url, partial(_list_by_rclone, url, root))
    case = f"list {files:,} files, 30 ms, {kind}, on {own} connections"
    yield Result(case, ours, f"rclone, on {its}", theirs, target)


def web_nginx(sample):
    return _compare_lists("nginx", trees.tree(SMALL_TREE, sample.seed), 10)


def web_nginx_large(sample):
    return _compare_lists("nginx", sample.root, 10)


def web_apache(sample):
    return _compare_lists("apache", trees.tree(SMALL_TREE, sample.seed), 3)


def _get(url, to):
    return [FTPCRAWL, "get", url, "--to", str(to)]


def _rclone(url, to):
    remote = ["--config=", f"--http-url={url}", ":http:"]
    return [clients.program("rclone"), "copy", "--quiet", *remote, str(to)]


def _curl(url, to):
    output = ["--create-dirs", "--output-dir", str(to), "-O"]
    return [clients.program("curl"), "-sS", "--cacert", os.environ["SSL_CERT_FILE"], *output, url]


def web_get(sample):
    with trees.scratch() as scratch:
        write_small_files(sample, root := scratch / "root")
        subprocess.run(
            ["find", root, "-name", ".*", "-prune", "-exec", "rm", "-r", "{}", "+"], check=True
        )
        subprocess.run(["find", root, "-type", "d", "-empty", "-delete"], check=True)
        files = sum(len(names) for _, _, names in os.walk(root))
        with _far_server("nginx", root) as url:
            copy = partial(timed_copy, url=url, root=root, scratch=scratch)
            case = f"get {files:,} files, 30 ms, nginx"
            yield Result(case, copy(_get), "rclone copy", copy(_rclone), 3)
            again = in_turns(*(partial(copy, each, is_rerun=True) for each in (_get, _rclone)))
            yield Result("the same, unchanged", again[0], "rclone copy", again[1], 10)


def web_get_large(sample):
    with trees.scratch() as scratch, _trusted_certificate("127.0.0.1") as certificate:
        (root := scratch / "root").mkdir()
        write_random(root / "large.bin", 2 * 2**30, random.Random(sample.seed))
        os.utime(root / "large.bin", (time.time() - 60,) * 2)
        for scheme, pem in (("HTTP", None), ("HTTPS", certificate)):
            with WebServer("nginx", root, certificate=pem) as server:
                url = f"{server.url}/large.bin"
                copy = partial(timed_copy, url=url, root=root, scratch=scratch)
                ours, curl = in_turns(partial(copy, _get), partial(copy, _curl))
            yield Result(f"get 2 GiB on loopback, {scheme}", ours, "curl", curl, 0.8)


def web_flat(_):
    root = trees.flat(1_000_000)
    with WebServer("nginx", root) as server:
        timing = _list(server.url, root)
    yield Figure("a page of a million names, memory", timing.megabytes, "MB", high=150)
    yield Figure("a page of a million names, time", timing.seconds, "s")


_COMPARED = (web_nginx, web_nginx_large, web_apache, web_get, web_get_large)
COMPARED = {each.__name__: each for each in _COMPARED}
MEASURED = {"web_flat": web_flat}
