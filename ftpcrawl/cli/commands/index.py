"""`ftpcrawl index`, and the way of the other commands to an index that is up to date."""

import os
import select
import sys
from collections.abc import Callable
from typing import TypeVar

from ftpcrawl.cli.arguments import IndexArguments
from ftpcrawl.cli.terminal import progress_bar
from ftpcrawl.config.options import Options
from ftpcrawl.operations.opening import Catalog, open_catalog
from ftpcrawl.rows import human_size
from ftpcrawl.search.engine import Engine, IndexView
from ftpcrawl.tuning import collect_garbage_seldom

_T = TypeVar("_T")
_FOLLOW_SECONDS = 2
_NICENESS = 19


def index(arguments: IndexArguments) -> None:
    collect_garbage_seldom()
    with open_catalog(Options.load()) as catalog, progress_bar("Indexing") as progress:
        engine = Engine(catalog)
        if arguments.verify:
            engine.folder.discard_if_corrupt()
        if arguments.rebuild:
            engine.rebuild(progress)
        if arguments.follow:
            _follow_until_input_ends(engine)
        entries = engine.view(progress).results.searcher.num_docs - 1
    size = human_size(engine.folder.size())
    print(f"The index is up to date: {entries:,} entries, {size} in {engine.folder.path}")


def _follow_until_input_ends(engine: Engine) -> None:
    os.nice(_NICENESS)  # the crawl and its database come first
    while not select.select([sys.stdin], [], [], _FOLLOW_SECONDS)[0]:
        engine.view()


def on_index(catalog: Catalog, job: Callable[[IndexView], _T]) -> _T:
    with progress_bar("Indexing") as progress:
        return Engine(catalog).run(job, progress)


def current_index(catalog: Catalog) -> IndexView:
    return on_index(catalog, lambda index: index)
