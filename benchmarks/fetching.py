"""`get` beside rclone, lftp and curl. A run counts only if every byte equals the server's."""

import hashlib
import json
import os
import random
import shutil
import subprocess
import time
from functools import partial
from pathlib import Path

from benchmarks import clients, trees
from benchmarks.clients import FTPCRAWL
from benchmarks.delay import FAR, NEAR, delayed_network
from benchmarks.figures import Figure
from benchmarks.scenarios import Result, in_turns
from tests.support.servers import FtpServer

_SMALL_FILES = 2_000
_THROTTLE = 2_000_000  # bytes a second, on each connection
_KILLS = 30


def _get(url, to):
    return [FTPCRAWL, "get", url, "--to", str(to)]


def _rclone(url, to):
    return [clients.program("rclone"), "copy", "--quiet", *clients.rclone_remote(url), str(to)]


def _lftp(url, to):
    script = f"set ftp:list-options -a; mirror -P 4 / {to}; quit"
    return [clients.program("lftp"), "--norc", "-e", script, url]


def _curl(url, to):
    return [clients.program("curl"), "-sS", "--create-dirs", "--output-dir", str(to), "-O", url]


def _environment(scratch):
    return os.environ | {"FTPCRAWL_HOME": str(scratch / "home"), "FTPCRAWL_MONGO_URI": ""}


def timed_copy(client, url, root, scratch, *, is_rerun=False):
    to = scratch / client.__name__
    if not is_rerun:
        shutil.rmtree(to, ignore_errors=True)
        os.sync()  # or it would pay for the last client's writes
    timing, _ = clients.run(client(url, to), _environment(scratch))
    subprocess.run(["diff", "--recursive", "--brief", root, to], check=True)
    return timing


def write_random(path, size, chance):
    with path.open("wb") as file:
        block = chance.randbytes(min(size, 2**20))
        for start in range(0, size, 2**20):
            file.write((start.to_bytes(8) + block)[: min(2**20, size - start)])


def write_small_files(sample, root):
    """Neighbouring folders of the sample, with up to six files of each, of up to 64 KiB."""
    chance, names = random.Random(sample.seed), []
    folders = sorted((folder, files) for folder, _, files in os.walk(sample.root) if files)
    for folder, files in folders[chance.randrange(len(folders) // 2) :]:
        names += [Path(folder, name) for name in sorted(files)[:6]]
    for source in names[:_SMALL_FILES]:
        (path := root / source.relative_to(sample.root)).parent.mkdir(parents=True, exist_ok=True)
        write_random(path, min(source.stat().st_size, 65_536), chance)
        os.utime(path, (source.stat().st_mtime,) * 2)
    return sum(1 for _ in os.walk(root))


def publish_checksums(root):
    """Write one list for the whole tree, as NCBI does."""
    files = (path for path in sorted(root.rglob("*")) if path.is_file())
    lines = [f"{hashlib.md5(f.read_bytes()).hexdigest()}  ./{f.relative_to(root)}\n" for f in files]
    (listed := root / "md5checksums.txt").write_bytes(os.fsencode("".join(lines)))
    os.utime(listed, (time.time() - 60,) * 2)


def _get_small_files(sample, kind, *options):
    with trees.scratch() as scratch, delayed_network(0.030):
        folders = write_small_files(sample, root := scratch / "root")
        publish_checksums(root)
        with FtpServer(kind, root, list(options), host=NEAR) as server:
            copy = partial(timed_copy, url=f"ftp://{FAR}:{server.port}", root=root, scratch=scratch)
            case = f"{_SMALL_FILES:,} files in {folders} folders, 30 ms, {kind}"
            ours = copy(_get)
            yield Result(case, ours, "rclone copy", copy(_rclone), 2.9)
            yield Result(case, ours, "lftp mirror -P 4", copy(_lftp), 3)
            again = in_turns(*(partial(copy, each, is_rerun=True) for each in (_get, _rclone)))
            yield Result(f"the same, unchanged, {kind}", again[0], "rclone copy", again[1], 10)


def get_vsftpd(sample):
    return _get_small_files(sample, "vsftpd", f"pasv_address={FAR}")


def get_proftpd(sample):
    return _get_small_files(sample, "proftpd")


def get_dry(sample):
    """A run counts only if it names as many files as the server has."""
    files = sum(len(names) for _, _, names in os.walk(sample.root))
    with trees.scratch() as scratch, FtpServer("vsftpd", sample.root) as server:

        def ours():
            command = [*_get(server.url, scratch / "to"), "--dry-run"]
            timing, lines = clients.run(command, _environment(scratch))
            assert len(lines) == files
            return timing

        def theirs():
            (log := scratch / "log").write_bytes(b"")
            command = [word for word in _rclone(server.url, scratch / "to") if word != "--quiet"]
            timing, _ = clients.run([*command, "--dry-run", f"--log-file={log}"])
            assert log.read_bytes().count(b"Skipped copy") == files
            return timing

        timing, peer = in_turns(ours, theirs)
    yield Result("a dry run of the whole tree, loopback", timing, "rclone copy", peer, 2)


def large_files(sample):
    """Yield each case with a function that times a client on it, its target and its repeats."""
    cases = [
        ("2 GiB on loopback", 2 * 2**30, [], 0.8, 5),
        ("50 MB, 2 MB/s on each connection", 50_000_000, [f"anon_max_rate={_THROTTLE}"], 3, 1),
    ]
    for case, size, options, target, times in cases:
        with trees.scratch() as scratch:
            (root := scratch / "root").mkdir()
            write_random(root / "large.bin", size, random.Random(sample.seed))
            os.utime(root / "large.bin", (time.time() - 60,) * 2)
            with FtpServer("vsftpd", root, options) as server:
                copy = partial(
                    timed_copy, url=f"{server.url}/large.bin", root=root, scratch=scratch
                )
                yield case, copy, target, times


def get_large(sample):
    for case, copy, target, times in large_files(sample):
        ours, curl = in_turns(partial(copy, _get), partial(copy, _curl), times=times)
        yield Result(case, ours, "curl", curl, target)


def get_many(_):
    root = trees.flat(100_000)
    with trees.scratch() as scratch, FtpServer("vsftpd", root) as server:
        for case, is_rerun in (("get of 100,000 files", False), ("the same, unchanged", True)):
            seconds, megabytes = timed_copy(_get, server.url, root, scratch, is_rerun=is_rerun)
            yield Figure(f"{case}, memory", megabytes, "MB", high=150)
            yield Figure(f"{case}, time", seconds, "s")


def get_checksums(_):
    """One file, whose digest is the last line of a list of 60 MB."""
    digest = hashlib.md5(b"x").hexdigest()
    with trees.scratch() as scratch:
        (root := scratch / "root").mkdir()
        (root / "f").write_bytes(b"x")
        with (root / "MD5SUMS").open("w") as listed:
            for number in range(750_000):
                print(
                    f"{digest}  ./genomes/{number // 100:08}/SRR{number:015}.fastq.gz", file=listed
                )
            print(f"{digest}  f", file=listed)
        with FtpServer("vsftpd", root) as server:
            command = [*_get(f"{server.url}/f", scratch / "to"), "--format=jsonl"]
            (seconds, megabytes), (row,) = clients.run(command, _environment(scratch))
    assert json.loads(row)["checked"]
    yield Figure("a checksum list of 60 MB, memory", megabytes, "MB", high=150)
    yield Figure("a checksum list of 60 MB, time", seconds, "s")


def get_kills(sample):
    """Each round replaces files by others of the same size, and ends in a kill or a restart."""
    chance, clock = random.Random(sample.seed), int(time.time()) - 86_400
    large = {f"large{n}": 6_000_000 for n in range(4)}
    sizes = large | {f"d{n % 5}/f{n}": chance.randint(0, 90_000) for n in range(120)}
    with trees.scratch() as scratch:
        root, to, versions = scratch / "root", scratch / "copy", {name: set() for name in sizes}

        def replace(name):
            nonlocal clock
            (path := root / name).parent.mkdir(parents=True, exist_ok=True)
            write_random(scratch / "next", sizes[name], chance)
            os.utime(scratch / "next", (clock := clock + 1, clock))
            versions[name].add(hash((scratch / "next").read_bytes()))
            (scratch / "next").rename(path)

        def strangers():
            there = (name for name in sizes if (to / name).exists())
            return sum(hash((to / name).read_bytes()) not in versions[name] for name in there)

        for name in sizes:
            replace(name)
        server = FtpServer("vsftpd", root, ["anon_max_rate=500000"]).__enter__()
        run = partial(subprocess.Popen, _get(server.url, to), env=_environment(scratch))
        wrong = disturbed = 0
        try:
            while disturbed < _KILLS:
                with run(stderr=subprocess.DEVNULL) as process:
                    time.sleep(chance.uniform(0.3, 3))
                    disturbed += process.poll() is None
                    if is_kill := chance.random() < 0.5:
                        process.kill()
                    else:
                        server.__exit__()
                    for name in [
                        *chance.sample(list(sizes), 12),
                        chance.choice(list(large)),
                    ]:
                        replace(name)
                    if not is_kill:
                        server.__enter__()
                wrong += strangers()
            status = run(stderr=subprocess.DEVNULL).wait()
        finally:
            server.__exit__()
        differing = subprocess.run(["diff", "-rq", root, to], capture_output=True).stdout
    yield Figure(f"{_KILLS} kills and restarts: files that were no version", wrong, "", high=0)
    yield Figure(
        "and then: differences from the server", status + differing.count(b"\n"), "", high=0
    )


COMPARED = {each.__name__: each for each in (get_vsftpd, get_proftpd, get_dry, get_large)}
MEASURED = {each.__name__: each for each in (get_many, get_checksums, get_kills)}
