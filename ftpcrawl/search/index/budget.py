"""What a search may cost. Each step is paid for before it is taken, so a refusal comes at once."""

import math
from typing import Self

from ftpcrawl.search.query.ast import QueryError

# Costs are nanoseconds on the processor of docs/performance.md. They are estimated from the index,
# and not timed, so a query that is answered on an idle server is answered on a busy one.
_VISITORS = 500_000_000
_VISITORS_PER_ENTRY = 60  # so that even in the largest catalogue, any one term can be searched for


class TooCostlyError(QueryError):
    def __init__(self) -> None:
        super().__init__("That search is too broad. Add a rarer word, or use fewer wildcards.")


class Budget:
    def __init__(self, nanoseconds: float = math.inf) -> None:
        self.left = nanoseconds

    @classmethod
    def of_a_visitor(cls, entries: int) -> Self:
        return cls(max(_VISITORS, _VISITORS_PER_ENTRY * entries))

    def spend(self, nanoseconds: float) -> None:
        if nanoseconds > self.left:
            raise TooCostlyError
        self.left -= nanoseconds
