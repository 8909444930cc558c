"""The Python API, the file system and Scrapy's items, and the commands about space."""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

from benchmarks import clients, search, storage, website
from benchmarks.clients import FTPCRAWL, Timing
from benchmarks.delay import FAR, NEAR, delayed_network
from benchmarks.figures import Figure, megabytes
from benchmarks.scenarios import Result, in_turns
from tests.support.servers import FtpServer

_ROWS = 1_000_000
_PART_FOLDERS = range(150, 400)
_GLOB = "**/*.html"
_SPACE = [
    "du --by site",
    "du --by type",
    "du --by ext",
    "du --by year",
    "du --by ext --where size:>1mb",
    "search is:file --counts",
    "dupes size:>1mb --limit=50",
    "dupes --limit=50",
]


def _python(script, expected, environment=None):
    timing, (printed,) = clients.run([sys.executable, "-c", script], environment)
    if int(printed) != expected:
        raise SystemExit(f"{script} gave {printed}, and not {expected}.")
    return timing


def _own_megabytes(command, environment):
    peak = 0
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(TypeError):  # it has just ended
                peak = max(peak, megabytes(process.pid, "RssAnon"))
            time.sleep(0.02)
    return peak


def walk(sample):
    script = "import ftpcrawl; print(sum(1 for _ in ftpcrawl.walk({!r})))"
    with FtpServer("vsftpd", sample.root) as server:
        ours, table, jsonl = in_turns(
            partial(_python, script.format(server.url), len(clients.expected(sample.root))),
            *(partial(clients.ftpcrawl, {server.url: sample.root}, s) for s in ("table", "jsonl")),
        )
    yield Result("walk(), loopback", ours, "list --format jsonl", jsonl, 1 / 1.3)
    yield Result("walk(), loopback", ours, "list", table, 1 / 1.3)


def glob(sample):
    """fsspec's own file system would take an hour, so it is timed on a part and scaled."""
    folders = [folder for folder, _, _ in os.walk(sample.root)]
    sizes = Counter(top for each in map(Path, folders) for top in (each, *each.parents))
    part = min(top for top, size in sizes.items() if size in _PART_FOLDERS)
    script = "import fsspec; print(len(fsspec.filesystem({}).glob({!r})))"
    with (
        storage.database() as (options, _),
        delayed_network(0.030),
        FtpServer("proftpd", sample.root, host=NEAR) as server,
    ):
        site = f"{FAR}:{server.port}"
        storage.crawl(options, f"ftp://{site}", sample.root)
        call = script.format("'ftpcrawl'", f"{site}/{_GLOB}"), len(list(sample.root.glob(_GLOB)))
        (ours,) = in_turns(partial(_python, *call, storage.environment(options)))
        where = (
            f"'ftp', host='{FAR}', port={server.port}",
            f"/{part.relative_to(sample.root)}/{_GLOB}",
        )
        seconds = _python(script.format(*where), len(list(part.glob(_GLOB)))).seconds
    scaled = Timing(seconds * len(folders) / sizes[part], 0)
    peer = f"fsspec's ftp: {seconds:.0f} s for {sizes[part]} folders, scaled"
    yield Result(f"glob of {len(folders):,} folders, 30 ms", ours, peer, scaled, 100)


def items(sample):
    scrapy = str(Path(FTPCRAWL).with_name("scrapy"))
    pipelines = {"pipelines.store.StorePipeline": None}
    with FtpServer("vsftpd", sample.root) as server:
        for case, more in (("no pipeline", {}), ("a pipeline", {f"{__name__}.Passes": 150})):
            setting = f"ITEM_PIPELINES={json.dumps(pipelines | more)}"
            command = [
                scrapy,
                "crawl",
                "ftp",
                "-a",
                f"sites={server.url}",
                "-s",
                setting,
                "--nolog",
            ]
            yield Figure(
                f"scrapy crawl with {case}, no store", clients.run(command)[0].seconds, "s"
            )


class Passes:
    def process_item(self, item):
        return item


def streams(_):
    script = (
        "import ftpcrawl; print(sum(1 for _ in ftpcrawl.Catalog().search('is:file', limit={})))"
    )
    with storage.database() as (options, _):
        website.indexed_site(options, search.corpus(1))
        environment = storage.environment(options)

        def command(*words):
            return clients.run([FTPCRAWL, *words], environment)[0]

        ours, theirs = in_turns(
            partial(_python, script.format(_ROWS), _ROWS, environment),
            partial(command, "search", "is:file", f"--limit={_ROWS}"),
        )
        yield Figure(f"Catalog.search, {_ROWS:,} rows", ours.seconds, "s")
        yield Figure("its time over the command's", ours.seconds / theirs.seconds, "", high=1.3)
        for rows in (_ROWS // 10, _ROWS):
            peak = _own_megabytes([sys.executable, "-c", script.format(rows)], environment)
            yield Figure(f"memory for {rows:,} rows, less the mapped index", peak, "MB")
        for words in _SPACE:
            limit = float("inf") if words.startswith("dupes") else 2  # it shows its progress
            yield Figure(words, command(*words.split()).seconds, "s", high=limit)


COMPARED = {each.__name__: each for each in (walk, glob)}
MEASURED = {each.__name__: each for each in (items, streams)}
