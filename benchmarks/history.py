"""`diff` beside `rclone check`, a comparison with the past, and snapshots."""

import os
import random
from functools import partial
from pathlib import Path

from benchmarks import clients, storage, trees
from benchmarks.figures import Figure
from benchmarks.scenarios import Result, in_turns
from ftpcrawl.model.clock import now
from tests.support.servers import FtpServer

_REMOVED = 100  # files, between the two crawls
# `clients.run` wants the status 0, and `diff` has 1 when it finds a difference.
_FINDS_SOME = ["/bin/sh", "-c", '"$@"; test $? = 1', "sh"]


def _diff(options, *arguments, expected=frozenset()):
    command = [*_FINDS_SOME * bool(expected), clients.FTPCRAWL, "diff", *map(str, arguments)]
    timing, lines = clients.run(command, storage.environment(options))
    if {tuple(line.split("\t")[:2]) for line in lines} != {(path, "only_a") for path in expected}:
        raise SystemExit(f"diff {arguments} differs from the disk: {lines[:5]}")
    return timing


def _rclone_check(url, folder):
    *login, remote = clients.rclone_remote(url)
    command = [clients.program("rclone"), "check", "--quiet", "--size-only", *login, remote, folder]
    return clients.run(command)[0]


def diff(sample):
    with storage.database() as (options, _), FtpServer("vsftpd", sample.root) as server:
        storage.crawl(options, server.url, sample.root)
        with_folder, with_itself, rclone = in_turns(
            partial(_diff, options, server.url, sample.root),
            partial(_diff, options, server.url, server.url),
            partial(_rclone_check, server.url, str(sample.root)),
        )
    yield Result("diff URL DIR", with_folder, "rclone check --size-only", rclone, 2)
    yield Result("diff URL URL", with_itself, "rclone check --size-only", rclone, 2)


def _remove_some(root, seed):
    """Remove files that have a neighbour, so that no folder is left empty. Return their paths."""
    firsts = sorted(Path(top, min(files)) for top, _, files in os.walk(root) if len(files) > 1)
    chosen = random.Random(seed).sample(firsts, _REMOVED)
    for path in chosen:
        path.unlink()
    return {str(path.relative_to(root)) for path in chosen}


def past(sample):
    entries = len(clients.expected(sample.root)) + 1
    with (
        storage.database() as (options, _),
        trees.copy_of(sample.root) as root,
        FtpServer("vsftpd", root) as server,
    ):
        storage.crawl(options, server.url, root)
        then, removed = f"--as-of={now().isoformat()}", _remove_some(root, sample.seed)
        storage.crawl(options, server.url, root)
        plain, packed = (str(Path(options.home, name)) for name in ("s.jsonl", "s.jsonl.gz"))
        run = partial(storage.run, options)
        cases = {
            f"diff --as-of, {_REMOVED} files removed": (
                partial(_diff, options, server.url, then, expected=removed)
            ),
            "du --as-of": partial(run, "du", server.url, then),
            f"export of {entries:,} entries": partial(run, "export", server.url, plain, then),
            "the same, as .gz": partial(run, "export", server.url, packed, then),
            "diff SNAPSHOT DIR": partial(_diff, options, packed, root, expected=removed),
        }
        for case, timing in zip(cases, in_turns(*cases.values()), strict=True):
            is_export = case.startswith(("export", "the same"))
            yield Figure(case, timing.seconds, "s", high=3 if is_export else float("inf"))
            yield Figure("its memory", timing.megabytes, "MB", high=250)
        run("sites", "remove", server.site)
        run("db", "purge")
        yield Figure("import of that snapshot", run("import", packed).seconds, "s")
        storage.check(options, sample.root)


COMPARED = {"diff": diff}
MEASURED = {"past": past}
