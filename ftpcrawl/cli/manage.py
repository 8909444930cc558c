"""`ftpcrawl manage` and `ftpcrawl jobs`."""

import argparse
import logging
import signal
import sys

from ftpcrawl.catalog import summaries
from ftpcrawl.catalog.db.connection import open_catalog
from ftpcrawl.catalog.jobs import job_queue
from ftpcrawl.config.options import Options
from ftpcrawl.manager.service import Manager
from ftpcrawl.rows import RowWriter


def log_to_standard_error() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("ftpcrawl").setLevel(logging.INFO)


def manage(_: argparse.Namespace) -> None:
    Options.load()  # a bad setting is a usage error, not something to wait out
    log_to_standard_error()
    manager = Manager()
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: manager.stop())
    print("Keeping the scheduled sites and saved ranges fresh.", flush=True)
    manager.run()


def list_jobs(arguments: argparse.Namespace) -> None:
    with open_catalog(Options.load()) as catalog:
        rows = [list(summaries.of_job(job).values()) for job in job_queue.all_jobs(catalog)]
    RowWriter(sys.stdout, summaries.JOB_FIELDS, arguments.format).write(rows)
