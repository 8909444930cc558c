"""Prove that a server answers queued requests, all of them and in order.

Two requests whose answers are known, and differ, are sent again in one burst.
"""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from ftpcrawl.sources.http.client.connection import Connection
from ftpcrawl.sources.http.client.messages import Exchange, Response

_LARGEST_SAMPLE_BYTES = 65_536
_ORDER = (0, 1, 0, 0)
_LEAST_PATIENCE_SECONDS, _PATIENCE_IN_ANSWERS = 1, 10


class _Sample(NamedTuple):
    exchange: Exchange
    mark: object
    seconds: float


class Queueing:
    def __init__(self, on_verdict: Callable[[], None], *, is_allowed: bool) -> None:
        self._on_verdict = on_verdict
        self.is_safe: bool | None = None if is_allowed else False
        self.reason = "Requests were not queued, since " + (
            "there was no need." if is_allowed else "that is turned off."
        )
        self._samples: list[_Sample] = []
        self._trial: asyncio.Task[None] | None = None

    @property
    def can_be_tried(self) -> bool:
        return self.is_safe is None and len(self._samples) == 2 and not self._trial

    def note(self, exchange: Exchange, response: Response) -> None:
        is_wanted = self.is_safe is None and len(self._samples) < 2 and exchange.is_repeatable
        is_small = response.received <= _LARGEST_SAMPLE_BYTES
        if is_wanted and is_small and response.is_success and not exchange.answer.done():
            mark = _mark(response)
            if all(each.mark != mark for each in self._samples):
                self._samples.append(_Sample(exchange, mark, time.monotonic() - exchange.sent_at))

    def try_on(self, connection: Connection) -> None:
        """Begin the trial on an idle connection."""
        samples = [self._samples[at] for at in _ORDER]
        trials = [Exchange(e.method, e.url, e.request, is_alone=True) for e, _, _ in samples]
        for each in trials:
            connection.send(each)
        self._trial = asyncio.create_task(self._judge(connection, trials, samples))

    def give_up(self, cause: str) -> None:
        if self.is_safe is not False:
            self.is_safe, self.reason = False, f"Requests were not queued, since {cause}."

    def stop(self) -> None:
        if self._trial:
            self._trial.cancel()

    async def _judge(
        self, connection: Connection, trials: list[Exchange], samples: list[_Sample]
    ) -> None:
        served = connection.sent  # or else it closed, and the rest were answered on another
        slowest = max(each.seconds for each in samples)
        answers = asyncio.gather(*(each.answer for each in trials), return_exceptions=True)
        try:
            patience = _LEAST_PATIENCE_SECONDS + _PATIENCE_IN_ANSWERS * slowest
            marks = [_mark(each) for each in await asyncio.wait_for(answers, patience)]
        except TimeoutError:
            marks = []
        if marks != [each.mark for each in samples] or connection.served < served:
            self.give_up("the server failed a trial of that")
            connection.close()
        elif self.is_safe is None:
            self.is_safe, self.reason = True, "Requests were queued, as a trial showed to be safe."
        self._samples.clear()
        self._on_verdict()


def _mark(answer: Response | BaseException) -> object:
    if isinstance(answer, BaseException):
        return None
    return answer.status, answer.length, answer.mtime, answer.received
