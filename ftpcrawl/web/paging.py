"""Pages of rows, and the links between them."""

import math
from dataclasses import dataclass
from typing import Annotated

from fastapi import Query

DEEPEST_ROW = 100_000  # each page ranks all the rows before it
_EACH_SIDE = 4

PageNumber = Annotated[int, Query(ge=1, le=DEEPEST_ROW)]


def offset_of(page: int, size: int) -> int:
    return min((page - 1) * size, DEEPEST_ROW)


@dataclass(frozen=True)
class Pager:
    current: int
    size: int
    total: int
    parameter: str = "page"

    @property
    def last(self) -> int:
        return max(math.ceil(min(self.total, DEEPEST_ROW) / self.size), 1)

    @property
    def is_cut_short(self) -> bool:
        return self.total > DEEPEST_ROW and self.current >= self.last

    @property
    def slots(self) -> list[int | None]:
        """Always as many, with the current page in the middle, so that no link moves."""
        around = range(self.current - _EACH_SIDE, self.current + _EACH_SIDE + 1)
        return [page if 1 <= page <= self.last else None for page in around]
