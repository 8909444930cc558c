"""Trees of sparse files with real names: whole packages, drawn from Debian's Contents list."""

import collections
import contextlib
import os
import posixpath
import random
import subprocess
import tempfile
import time
from pathlib import Path

from ftpcrawl.catalog.db.embedded.packages import cached, private_apt

_CONTENTS = """
Acquire::IndexTargets::deb::Contents-deb {
    MetaKey "$(COMPONENT)/Contents-$(ARCHITECTURE)"; ShortDescription "Contents";
    Description "Contents"; KeepCompressed "true"; DefaultEnabled "true";
};
"""
# ProFTPD reads its tree as another user, who cannot enter a home folder.
_SERVED = Path(f"/var/tmp/ftpcrawl-trees-{os.getuid()}")
_PATHS_PER_DIRECTORY = 11.4  # 200,000 paths in about 17,500 directories
_LARGEST_PACKAGE = 1 / 25  # of the tree


def _fetch_contents(folder):
    with tempfile.TemporaryDirectory() as scratch, (folder / "Contents").open("wb") as output:
        private_apt(Path(scratch), _CONTENTS)
        lists = sorted(Path(scratch, "lists").glob("*_main_Contents-*"))
        subprocess.run(["/usr/lib/apt/apt-helper", "cat-file", *lists], stdout=output, check=True)


def contents():
    return cached("debian-contents", _fetch_contents) / "Contents"


def _packages():
    packages = collections.defaultdict(list)
    with contents().open("rb") as lines:
        for line in lines:
            path, package = line.rsplit(None, 1)
            packages[package].append(path)
    return [packages[name] for name in sorted(packages)]


def _directories_of(paths):
    found = set()
    for path in paths:
        while (path := posixpath.dirname(path)) and path not in found:
            found.add(path)
    return found


def _build(root, paths, parts, seed):
    chance = random.Random(seed)
    packages = _packages()
    chance.shuffle(packages)
    files = [set() for _ in range(parts)]
    directories = [set() for _ in range(parts)]
    total = total_directories = 0
    for package in packages:
        part = min(range(parts), key=lambda part: len(files[part]) + len(directories[part]))
        new = _directories_of(package) - directories[part]
        size = len(package) + len(new)
        # Left to chance, the number of directories varies by half between samples.
        excess = total_directories - total / _PATHS_PER_DIRECTORY
        drift = len(new) - size / _PATHS_PER_DIRECTORY
        if size > paths * _LARGEST_PACKAGE or abs(excess + drift) > max(abs(excess), paths / 1000):
            continue
        if new & files[part] or (directories[part] | new) & set(package):
            continue
        mtime = time.time() - chance.uniform(0, 3 * 365 * 86_400)
        top = os.fsencode(root / str(part) if parts > 1 else root)
        for directory in new:
            os.makedirs(os.path.join(top, directory), exist_ok=True)
        for path in package:
            with open(os.path.join(top, path), "wb") as file:
                file.truncate(int(chance.lognormvariate(9, 2)))
            os.utime(file.name, (mtime, mtime))
        files[part].update(package)
        directories[part] |= new
        total, total_directories = total + size, total_directories + len(new)
        if total >= paths:
            return
    raise SystemExit(f"The packages gave only {total:,} of {paths:,} paths.")


def tree(paths, seed, parts=1):
    """With several `parts`, the paths are shared among subfolders 0, 1 and so on."""
    name = f"tree-{paths}-{parts}-{seed}"
    return (
        cached(name, lambda folder: _build(folder / "root", paths, parts, seed), _SERVED) / "root"
    )


@contextlib.contextmanager
def copy_of(root):
    """One that can be changed, except in its files' contents, which are hard links."""
    with tempfile.TemporaryDirectory(dir=_SERVED) as scratch:
        os.chmod(scratch, 0o755)
        subprocess.run(
            ["cp", "--archive", "--link", root, copy := Path(scratch, "root")], check=True
        )
        yield copy


def flat(count):
    """One directory of empty files."""

    def fill(folder):
        (folder / "root").mkdir()
        for number in range(count):
            os.mknod(f"{folder}/root/SRR{number:08}_1.fastq.gz", 0o644)

    return cached(f"flat-{count}", fill, _SERVED) / "root"


@contextlib.contextmanager
def scratch():
    """Yield an empty folder on a disk, which a server can read as another user."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)
