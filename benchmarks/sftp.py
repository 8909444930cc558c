"""SFTP beside rclone and OpenSSH's `sftp`, each with its defaults, 30 ms from a real OpenSSH."""

import contextlib
import os
import random
import time
from functools import partial

from benchmarks import clients, trees
from benchmarks.clients import FTPCRAWL
from benchmarks.delay import FAR, NEAR, delayed_network
from benchmarks.fetching import timed_copy, write_random, write_small_files
from benchmarks.scenarios import Result, in_turns
from tests.support.openssh import HOST_KEYS, KEY, PIN, SshServer, openssh, write_key
from tests.support.servers import USER

_PATHS_FOR_7000_FILES = 8_500
_LARGE_BYTES = 500_000_000


class Clients:
    """The command lines for one server. Each checks its host key, and logs in with the same key."""

    def __init__(self, port, scratch):
        self._port, self._key = port, str(write_key(scratch / "key", KEY))
        self._known = scratch / "known_hosts"
        keys = (key.export_public_key().decode() for key in HOST_KEYS)
        self._known.write_text("".join(f"[{FAR}]:{port} {key}" for key in keys))
        self._url = f"sftp://{USER}@{FAR}:{port}"

    def ftpcrawl(self, *words, path=""):
        return [FTPCRAWL, *words, self._url + path, f"--pin={PIN}", f"--ssh-key={self._key}"]

    def rclone(self, verb, *words):
        login = [f"--sftp-host={FAR}", f"--sftp-port={self._port}", f"--sftp-user={USER}"]
        keys = [f"--sftp-key-file={self._key}", f"--sftp-known-hosts-file={self._known}"]
        return [clients.program("rclone"), verb, "--config=", "-q", *login, *keys, ":sftp:", *words]

    def get(self, path, to):
        return self.ftpcrawl("get", f"--to={to}", path=f"/~/{path}")

    def rclone_copy(self, _, to):
        return self.rclone("copy", str(to))

    def sftp(self, path, to):
        if path:
            to.mkdir()
        login = ["-F", "none", "-i", self._key, f"-oUserKnownHostsFile={self._known}"]
        programs = openssh() / "usr/bin"
        command = [str(programs / "sftp"), "-S", str(programs / "ssh"), "-qr", *login]
        return [*command, f"-P{self._port}", f"{USER}@{FAR}:{path or '.'}", str(to)]


@contextlib.contextmanager
def _serving(root, scratch):
    with delayed_network(0.030), SshServer(root=root, host=NEAR) as server:
        yield Clients(server.port, scratch)


def _list(root, times):
    def ours():
        timing, lines = clients.run(commands.ftpcrawl("list"))
        rows = (line.split("\t") for line in lines)
        found = [
            (path[2:], None if kind != "file" else int(size)) for kind, size, _, _, path in rows
        ]
        clients.check("ftpcrawl", found, clients.expected(root))
        return timing

    with trees.scratch() as scratch, _serving(root, scratch) as commands:
        (timing,) = in_turns(ours, times=times)
        peer, lines = clients.run(commands.rclone("lsf", "-R", "--format=ps", "--separator=\t"))
    rows = (line.split("\t") for line in lines)
    found = [("/" + p.rstrip("/"), None if p.endswith("/") else int(size)) for p, size in rows]
    clients.check("rclone", found, clients.expected(root))
    files = sum(size is not None for _, size in found)
    yield Result(f"SFTP, list {files:,} files, 30 ms", timing, "rclone", peer, 10)


def sftp_list(sample):
    return _list(trees.tree(_PATHS_FOR_7000_FILES, sample.seed), 3)


def sftp_list_large(sample):
    return _list(sample.root, 1)


def sftp_get(sample):
    with trees.scratch() as scratch:
        folders = write_small_files(sample, root := scratch / "root")
        with _serving(root, scratch) as commands:
            copy = partial(timed_copy, url="", root=root, scratch=scratch)
            case, ours = f"SFTP, get 2,000 files in {folders} folders, 30 ms", copy(commands.get)
            yield Result(case, ours, "rclone copy", copy(commands.rclone_copy), 3)
            yield Result(case, ours, "sftp -r", copy(commands.sftp), 1)


def sftp_get_large(sample):
    with trees.scratch() as scratch:
        (root := scratch / "root").mkdir()
        write_random(root / "large.bin", _LARGE_BYTES, random.Random(sample.seed))
        os.utime(root / "large.bin", (time.time() - 60,) * 2)
        with _serving(root, scratch) as commands:
            copy = partial(timed_copy, url="large.bin", root=root, scratch=scratch)
            ours, peer = in_turns(partial(copy, commands.get), partial(copy, commands.sftp))
    yield Result("SFTP, get one file of 500 MB, 30 ms", ours, "sftp", peer, 0.9)


COMPARED = {each.__name__: each for each in (sftp_list, sftp_list_large, sftp_get, sftp_get_large)}
