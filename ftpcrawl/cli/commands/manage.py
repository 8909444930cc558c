"""`ftpcrawl manage` and `ftpcrawl jobs`."""

import signal
import sys

from ftpcrawl.cli.arguments import FormatArguments
from ftpcrawl.cli.parameters import Arguments
from ftpcrawl.cli.terminal import log_to_standard_error
from ftpcrawl.config.options import Options
from ftpcrawl.manager.keeper import keeping_database
from ftpcrawl.manager.service import Manager
from ftpcrawl.operations.admin import jobs
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.rows import RowWriter


def manage(_: Arguments) -> None:
    Options.load()  # a bad setting is a usage error, not something to wait out
    log_to_standard_error()
    manager = Manager()
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: manager.stop())
    print("Keeping the scheduled sites and saved ranges fresh.", flush=True)
    with keeping_database():
        manager.run()


def list_jobs(arguments: FormatArguments) -> None:
    with open_catalog(Options.load()) as catalog:
        rows = jobs.summaries(catalog)
    RowWriter(sys.stdout, jobs.JobRow._fields, arguments.format).write(rows)
