"""What all requests share."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from cachetools import TTLCache
from starlette.requests import HTTPConnection

from ftpcrawl.config.operators import Operators
from ftpcrawl.config.options import Options
from ftpcrawl.model.durations import HOUR
from ftpcrawl.operations.admin.settings import derived_secret
from ftpcrawl.web.rate_limit import RateLimit
from ftpcrawl.web.turns import AT_ONCE, Turns
from ftpcrawl.web.view_cache import ViewCache

Notice = tuple[str, str]  # `good` or `bad`, and a sentence in English
_MOST_NOTICES = 1_000
_HASHES_AT_ONCE = 2  # each takes 64 MB


class Services:
    def __init__(self, options: Options) -> None:
        self.view_cache = ViewCache()
        self.operators = Operators(options)
        self.secret = derived_secret(options, "website")
        self.notices = TTLCache[str, Sequence[Notice]](_MOST_NOTICES, 600)
        self.turns = Turns()
        # Not asyncio's own threads, which look up host names and check passwords.
        self.searching = ThreadPoolExecutor(AT_ONCE, "search")
        self.hashing = asyncio.Semaphore(_HASHES_AT_ONCE)
        self.streams = Counter[str]()  # downloads by site, and exports
        self.wrong_passwords = RateLimit(10, 600)
        self.proposals = RateLimit(5, HOUR)
        self.statistics = RateLimit(1, HOUR)  # counting a visitor's search or download


def services_of(request: HTTPConnection) -> Services:
    services: Services = request.app.state.services
    return services
