"""`ftpcrawl diff`."""

import contextlib
import functools
import sys

from ftpcrawl.batches import batched
from ftpcrawl.cli.arguments import Arguments
from ftpcrawl.config.options import Options
from ftpcrawl.operations import comparing
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.rows import RowWriter


def diff(arguments: Arguments) -> int:
    with contextlib.ExitStack() as stack:
        opened = functools.cache(lambda: stack.enter_context(open_catalog(Options.load())))
        a, b = (comparing.tree_at(text, opened) for text in (arguments.a, arguments.b))
        writer, status = RowWriter(sys.stdout, comparing.FIELDS, arguments.format), 0
        writer.write([])
        for rows in batched(comparing.differences(a, b), 2_000):
            writer.write(rows)
            status = 1
    return status
