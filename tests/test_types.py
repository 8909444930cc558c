"""The types catch the mistakes that they are there for."""

import importlib
import re
import subprocess
import sys
from pathlib import Path
from typing import get_type_hints

import click

from ftpcrawl.cli.grammar import PROGRAM

_ROOT = Path(__file__).parents[1]
_PROGRAM = """\
from ftpcrawl import worker
from ftpcrawl.cli.arguments import GetArguments
from ftpcrawl.config.options import Options
from ftpcrawl.model.entries import Entry
from ftpcrawl.model.jobs import Job
from ftpcrawl.model.listings import Listing
from ftpcrawl.model.sites.site import Site
from ftpcrawl.operations import tasks
from ftpcrawl.transfer.request import Request

arguments: GetArguments
job: Job
site: Site
listing: Listing
entry: Entry
options: Options
request: Request

print(arguments.dry_run)
print(arguments.dry_rnu)  # wrong
print(job.sent)
print(job.snet)  # wrong
print(site.state.name == "replaced")
print(site.state.name == "replcaed")  # wrong
print(listing.status == "complete")
print(listing.status == "compelte")  # wrong
print(site.traits.login_limit)
print(site.traits.login_limt)  # wrong
worker.call(tasks.get, options, request, [], "", [])
worker.call(tasks.gte, options, request, [], "", [])  # wrong
Listing(listing.directory, status=listing.status)
Listing(listing.directory, status=entry.type)  # wrong
"""


def test_mypy_rejects_each_mistake_and_no_right_spelling(tmp_path):
    program = tmp_path / "mistakes.py"
    program.write_text(_PROGRAM)
    # From the root it has the project's settings, and the cache that `make lint` has filled.
    command = [sys.executable, "-m", "mypy", program]
    said = subprocess.run(command, cwd=_ROOT, capture_output=True, text=True).stdout
    lines = _PROGRAM.splitlines()
    rejected = [lines[int(n) - 1] for n in re.findall(r"mistakes\.py:(\d+): error", said)]
    assert rejected == [line for line in lines if line.endswith("# wrong")], said
    assert len(rejected) == 7


def _commands(group):
    for command in group.commands.values():
        if isinstance(command, click.Group):
            yield from _commands(command)
        else:
            yield command


def test_each_command_names_a_function_that_takes_its_arguments():
    for command in _commands(PROGRAM):
        arguments = command.callback()
        module, name = arguments.function.split(".")
        function = getattr(importlib.import_module(f"ftpcrawl.cli.commands.{module}"), name)
        taken = [kind for key, kind in get_type_hints(function).items() if key != "return"]
        assert taken == [type(arguments)], arguments.function
