"""`itertools.batched`, which Python 3.11 lacks, with lists for batches."""

import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

_T = TypeVar("_T")


def batched(items: Iterable[_T], size: int) -> Iterator[list[_T]]:
    iterator = iter(items)
    while batch := list(itertools.islice(iterator, size)):
        yield batch


def read_ahead(items: Iterable[_T]) -> Iterator[_T]:
    """Yield the items, while a thread gets the next. That helps where getting one is a wait."""
    remaining, end = iter(items), object()
    with ThreadPoolExecutor(1) as thread:
        coming: Future[Any] = thread.submit(next, remaining, end)
        while (item := coming.result()) is not end:
            coming = thread.submit(next, remaining, end)
            yield item
