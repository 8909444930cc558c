"""The commands that run the spider: `crawl`, `import` and `ranges scan`."""

import json
import logging
import sys

from ftpcrawl.cli.arguments import (
    CrawlArguments,
    ImportArguments,
    ScanArguments,
)
from ftpcrawl.cli.crawl_progress import crawl_progress
from ftpcrawl.cli.parameters import site_options
from ftpcrawl.crawl.launch import Launch
from ftpcrawl.rows import RowWriter
from ftpcrawl.walk import report


def crawl(arguments: CrawlArguments) -> int:
    given = {
        "sites": arguments.sites,
        "registered": arguments.registered,
        "exclude_ranges": arguments.exclude_ranges,
        "ports": arguments.ports,
        "seeds": arguments.seeds,
    }
    sources = {name: value or None for name, value in given.items()}
    return _run(arguments, sources | json.loads(arguments.as_job or "{}"))


def import_listing(arguments: ImportArguments) -> int:
    return _run(arguments, {"sites": [arguments.site], "_ls_lr": arguments.file})


def scan_saved(arguments: ScanArguments) -> int:
    return _run(arguments, {"ranges": "saved"})


def _run(
    arguments: CrawlArguments | ImportArguments | ScanArguments, sources: dict[str, object]
) -> int:
    launch = Launch.quiet({})
    with crawl_progress(lambda: launch.walks, is_live=True):
        messages = logging.StreamHandler(sys.stderr)
        messages.setLevel(logging.INFO if "_job" in sources else logging.WARNING)
        status = launch.run(site_options(arguments) | sources, messages)
    RowWriter(sys.stdout, report.SUMMARY_FIELDS, arguments.format).write(launch.summary_rows())
    return status
