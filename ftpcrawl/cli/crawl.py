"""The commands that run the spider: `crawl`, `import` and `ranges scan`."""

import argparse
import json
import logging
import sys

from ftpcrawl.cli.grammar import site_options
from ftpcrawl.cli.progress import crawl_progress
from ftpcrawl.crawl import report
from ftpcrawl.crawl.launch import Launch
from ftpcrawl.rows import RowWriter

_SPIDER_ARGUMENTS = ("sites", "registered", "ranges", "exclude_ranges", "ports", "seeds", "_ls_lr")


def crawl(arguments: argparse.Namespace) -> int:
    named = {name: getattr(arguments, name, None) or None for name in _SPIDER_ARGUMENTS}
    named["exclude_ranges"] = ",".join(named["exclude_ranges"] or [])
    from_manager = json.loads(getattr(arguments, "as_job", None) or "{}")
    launch = Launch.quiet({})
    with crawl_progress(lambda: launch.crawls, is_live=True):
        messages = logging.StreamHandler(sys.stderr)
        messages.setLevel(logging.INFO if from_manager else logging.WARNING)
        status = launch.run({**named, **site_options(arguments), **from_manager}, messages)
    RowWriter(sys.stdout, report.SUMMARY_FIELDS, arguments.format).write(launch.summary_rows())
    return status
