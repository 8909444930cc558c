"""What a search may cost. Each step is paid for before it is taken, so a refusal comes at once."""

import math
from typing import Self

from ftpcrawl.search.query.ast import QueryError

# Costs are nanoseconds on the processor of docs/performance.md. They are estimated from the index,
# and not timed, so a query that is answered on an idle server is answered on a busy one.
_VISITORS = 450_000_000
_VISITORS_PER_ENTRY = 55  # so that even in the largest catalogue, any one term can be searched for


class TooCostlyError(QueryError):
    def __init__(self) -> None:
        super().__init__(
            "That search is too costly. Add a rarer word, or drop a wildcard or a term."
        )


class Budget:
    def __init__(self, nanoseconds: float = math.inf) -> None:
        self.left = nanoseconds

    @classmethod
    def of_a_visitor(cls, entries: int) -> Self:
        return cls(max(_VISITORS, _VISITORS_PER_ENTRY * entries))

    def part(self, nanoseconds: float) -> Self:
        """Return a budget of at most so much, which is taken from this one."""
        taken = min(self.left, nanoseconds)
        self.left -= taken
        return type(self)(taken)

    def spend(self, nanoseconds: float) -> None:
        if nanoseconds > self.left:
            raise TooCostlyError
        self.left -= nanoseconds
