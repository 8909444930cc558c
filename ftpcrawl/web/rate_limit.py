"""How often each visitor may do something, in bounded memory."""

import threading
import time
from collections.abc import Callable, Hashable

from cachetools import TTLCache

MOST_KEYS = 50_000  # past this, the longest unused is forgotten early


class RateLimit:
    """A key's period begins with its first use."""

    def __init__(
        self, times: int, seconds: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._times = times
        self._uses = TTLCache[int, list[None]](MOST_KEYS, seconds, clock)
        self._lock = threading.Lock()

    def take(self, key: Hashable) -> bool:
        """Count one more use, and say whether it is allowed."""
        with self._lock:
            uses = self._uses.setdefault(hash(key), [])  # storing it again would renew its period
            if is_allowed := len(uses) < self._times:
                uses.append(None)
            return is_allowed

    def give_back(self, key: Hashable) -> None:
        with self._lock:
            del self._uses.get(hash(key), [])[-1:]
