"""Run `ftpcrawl` in a process forked from one that has its imports, which are most of its time."""

import multiprocessing
import os
import sys
import tempfile
import traceback
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        __name__,
        *(
            f"ftpcrawl.cli.commands.{name}"
            for name in ("crawl", "listing", "get", "search", "sites", "serve")
        ),
        "ftpcrawl.cli.main",
        "ftpcrawl.crawl.catalog_session",
        "ftpcrawl.crawl.spider",
        "ftpcrawl.sources.ftp.source",
        "scrapy.core.engine",
        "twisted.internet.asyncioreactor",
        "twisted.internet.endpoints",
        "uvloop",
    ]
)


def start(arguments, environment, outputs):
    """Return the process. `outputs` are the paths of its output and its errors."""
    process = _CONTEXT.Process(target=_main, args=(arguments, environment, outputs))
    process.start()
    return process


def run(arguments, environment, seconds):
    """Return the exit status, the output and the errors."""
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [Path(scratch, name) for name in ("stdout", "stderr")]
        (process := start(arguments, environment, outputs)).join(seconds)
        if (status := process.exitcode) is None:
            process.kill()
            raise TimeoutError(f"ftpcrawl {arguments} did not end")
        return status, *(path.read_text("utf-8") for path in outputs)


def _main(arguments, environment, outputs):
    from ftpcrawl.cli import main

    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(environment["HOME"])
    sys.argv, tempfile.tempdir = ["ftpcrawl", *arguments], None
    try:
        main.run()
    except Exception:
        traceback.print_exc()
        sys.exit(1)
