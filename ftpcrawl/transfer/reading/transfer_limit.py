"""Learn how many transfers a site allows at once, from refusals in any words.

A transfer that is refused while others run is tried again among fewer. If it then works, that is
the site's limit. If it is refused even when alone, the refusal is about the file.
"""

import asyncio
import re
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ftpcrawl.model.names import shown
from ftpcrawl.model.source_errors import BusyError, RefusedError

Attempt = Callable[[Callable[[], None]], Awaitable[None]]  # it calls that when a byte comes
_ANY = sys.maxsize
_RETEST_SECONDS = 120
_SETTLING_SECONDS = 0.25  # a server may count a transfer for a moment after its end
_MOST_WORDINGS = 100
_FINE_BELOW = 8  # transfers; among more, each try is among several fewer


@dataclass(eq=False)
class _Turn:
    most: int  # transfers, with itself, among which it may start
    admitted: asyncio.Future[None] | None = None
    number: int = 0  # in the order of admission
    others: int = 0  # that ran beside it
    has_begun: bool = False


class TransferLimit:
    def __init__(self) -> None:
        self._limit, self._expires = _ANY, 0.0
        self._running: set[_Turn] = set()
        self._waiting: list[_Turn] = []
        self._admissions = 0
        self._trial: _Turn | None = None  # nothing else starts until it has its answer
        self._means_limit: dict[str, bool] = {}  # by the words of a refusal

    @property
    def room(self) -> int:
        """How many more transfers could start now."""
        return max(self._most() - len(self._running) - len(self._waiting), 0)

    async def run(self, path: bytes, attempt: Attempt, *, is_spare: bool = False) -> None:
        """Make the attempt in its turn. A spare transfer is made only once, and teaches nothing."""
        most, words = _ANY, ""
        while True:
            turn = _Turn(most)
            try:
                await self._take(turn, words, attempt)
                return
            except (BusyError, RefusedError) as error:
                words = _wording(error, path)
                was_alone = not turn.others and most in (_ANY, 1)
                if turn.has_begun or is_spare or was_alone or self._means_limit.get(words) is False:
                    raise self._meaning(error, words, turn) from None
            most = max(min(turn.others, most - 1 - most // _FINE_BELOW), 1)

    async def _take(self, turn: _Turn, last_words: str, attempt: Attempt) -> None:
        def begin() -> None:
            if not turn.has_begun:
                turn.has_begun = True
                if turn is self._trial:
                    self._learn_limit(turn.most, last_words)

        try:
            if self._waiting or not self._may_start(turn):
                turn.admitted = asyncio.get_running_loop().create_future()
                self._waiting.append(turn)
                self._admit_waiting()
                await turn.admitted
            else:
                self._admit(turn)
            if turn.most == 1 and last_words not in self._means_limit:
                await asyncio.sleep(_SETTLING_SECONDS)
            await attempt(begin)
        finally:
            if turn in self._running:
                self._running.remove(turn)
                was_followed = self._admissions > turn.number
                turn.others = max(turn.others, len(self._running), was_followed)
            else:
                self._waiting.remove(turn)
            if turn is self._trial:
                self._trial = None
            self._admit_waiting()

    def _learn_limit(self, most: int, words: str) -> None:
        if self._most() == _ANY:
            self._expires = time.monotonic() + _RETEST_SECONDS
            self._limit = most
        self._limit, self._trial = min(self._limit, most), None
        self._remember(words, means_limit=True)
        # Not from here, since a transfer is passing on its bytes.
        asyncio.get_running_loop().call_soon(self._admit_waiting)

    def _meaning(self, error: Exception, words: str, turn: _Turn) -> Exception:
        if isinstance(error, BusyError) or turn.has_begun:
            return error
        if self._means_limit.get(words):  # other clients may count towards it
            return BusyError(str(error))
        if turn.most == 1:
            self._remember(words, means_limit=False)
        return error

    def _remember(self, words: str, *, means_limit: bool) -> None:
        if len(self._means_limit) < _MOST_WORDINGS:
            self._means_limit[words] = means_limit

    def _most(self) -> int:
        return self._limit if time.monotonic() < self._expires else _ANY

    def _may_start(self, turn: _Turn) -> bool:
        return not self._trial and len(self._running) < min(turn.most, self._most())

    def _admit(self, turn: _Turn) -> None:
        self._admissions += 1
        turn.number, turn.others = self._admissions, len(self._running)
        self._running.add(turn)
        if turn.most != _ANY:
            self._trial = turn

    def _admit_waiting(self) -> None:
        for turn in list(self._waiting):
            if turn.admitted and not turn.admitted.done() and self._may_start(turn):
                self._waiting.remove(turn)
                self._admit(turn)
                turn.admitted.set_result(None)


def _wording(error: Exception, path: bytes) -> str:
    """Return the words of a refusal without the file's name, or numbers such as a count."""
    name = re.escape(shown(path.rpartition(b"/")[2]))
    return re.sub(rf"(?:/.*)?(?<!\w){name}(?!\w)|(?<=\D)[\d.]+", "", str(error))
