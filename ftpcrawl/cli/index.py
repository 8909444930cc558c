"""`ftpcrawl index`, and the way of the other commands to an index that is up to date."""

import contextlib
import os
import select
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from ftpcrawl.cli.arguments import Arguments
from ftpcrawl.config.options import Options
from ftpcrawl.operations.opening import Catalog, open_catalog
from ftpcrawl.rows import human_size
from ftpcrawl.search.engine import Engine, IndexView
from ftpcrawl.search.index.follower import Progress
from ftpcrawl.tuning import collect_garbage_seldom

_T = TypeVar("_T")
_QUIET_SECONDS = 0.3  # a shorter wait needs no bar
_FOLLOW_SECONDS = 2
_NICENESS = 19


def index(arguments: Arguments) -> None:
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


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    began = time.monotonic()
    bar: Any = None

    def show(done: int, total: int) -> None:
        nonlocal bar
        if not bar and sys.stderr.isatty() and time.monotonic() - began > _QUIET_SECONDS:
            from rich import console, progress

            bar = progress.Progress(console=console.Console(stderr=True), transient=True)
            bar.add_task(label)
            bar.start()
        if bar:
            bar.update(bar.task_ids[0], completed=done, total=max(total, done) if total else None)

    try:
        yield show
    finally:
        if bar:
            bar.stop()
