"""What all requests share."""

import asyncio
from collections import Counter

from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from starlette.requests import HTTPConnection

from ftpcrawl.catalog.passwords import derived_secret
from ftpcrawl.operators import Operators
from ftpcrawl.options import Options
from ftpcrawl.web.library import Library

_HASHES_AT_ONCE = 2  # each takes 64 MB


class Services:
    def __init__(self, options: Options) -> None:
        self.library = Library()
        self.operators = Operators(options)
        self.secret = derived_secret(options, "website")
        self.hashing = asyncio.Semaphore(_HASHES_AT_ONCE)
        self.streams = Counter[str]()  # downloads by site, and exports
        self._limiter = MovingWindowRateLimiter(MemoryStorage())

    def allows(self, rate: str, *key: str) -> bool:
        """Count one more of something that may happen at that rate, such as `5/hour`."""
        return self._limiter.hit(parse(rate), *key)

    def forgive(self, rate: str, *key: str) -> None:
        self._limiter.clear(parse(rate), *key)


def services_of(request: HTTPConnection) -> Services:
    services: Services = request.app.state.services
    return services
