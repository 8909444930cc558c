"""`ftpcrawl.walk`."""

from collections.abc import Iterable
from functools import partial

from ftpcrawl import worker
from ftpcrawl.api.results import RowStream
from ftpcrawl.config.options import Options, parse_site_options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.urls import parse_url
from ftpcrawl.operations import tasks
from ftpcrawl.row_types import EntryRow

as_entry = partial(tuple.__new__, EntryRow)  # `_make` would cost as much as the listing


def walk(url: str, *more_urls: str, **options: object) -> RowStream[EntryRow]:
    """Yield the entries below each URL, as `ftpcrawl list` does. `options` are site options.

    After the last entry it raises IncompleteError if a site or a directory failed.
    """
    check_urls(urls := [url, *more_urls])
    parse_site_options(options)
    for each in urls:
        parse_url(each)
    batches = worker.stream(tasks.walk, Options.load(), urls, options)
    entries = (entry for rows in batches for entry in map(as_entry, rows))
    return RowStream(EntryRow._fields, entries)


def check_urls(urls: Iterable[object]) -> None:
    if not all(isinstance(each, str) for each in urls):
        raise UsageError("Each URL is a string; for a list of them, write `*urls`.")
