"""`ftpcrawl diff`."""

import contextlib
import functools
import sys

from ftpcrawl.cli.arguments import Arguments
from ftpcrawl.config.options import Options
from ftpcrawl.operations.files import comparing
from ftpcrawl.operations.opening import open_catalog
from ftpcrawl.rows import RowWriter


def diff(arguments: Arguments) -> int:
    with contextlib.ExitStack() as stack:
        opened = functools.cache(lambda: stack.enter_context(open_catalog(Options.load())))
        a, b = (comparing.tree_at(text, opened) for text in (arguments.a, arguments.b))
        writer = RowWriter(sys.stdout, comparing.FIELDS, arguments.format)
        return int(writer.write_all(comparing.differences(a, b)) > 0)
