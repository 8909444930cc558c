"""The connections to one origin, and the requests that wait for them."""

import asyncio
import time
from collections import deque

from ftpcrawl.config.options import Options
from ftpcrawl.model.source_errors import ContactError, SiteLostError
from ftpcrawl.sources.http.client.connection import Connection, GarbledError, HungUpError
from ftpcrawl.sources.http.client.dialing import Dialer
from ftpcrawl.sources.http.client.messages import Exchange, Response
from ftpcrawl.sources.http.client.pace import TOO_FAST, BusyError, Pace
from ftpcrawl.sources.http.client.queueing import Queueing
from ftpcrawl.sources.source import back_off

_FEW_CONNECTIONS, _MORE_CONNECTIONS = 4, 8
_MOST_QUEUED = 128  # requests on one connection
_MOST_INTERRUPTIONS = 4  # of one request, by connections that had worked
_MOST_FAULTS = 3  # before queueing is given up, and as many again before reuse is
_EXTRA_RETRIES_ONCE_REACHED = 3
_LIMIT_RETEST_SECONDS = 30


def usual_size(options: Options, *, is_slow: bool = False) -> int:
    if options.delay:
        return 1
    return options.connections or (_MORE_CONNECTIONS if is_slow else _FEW_CONNECTIONS)


class Pool:
    def __init__(self, dialer: Dialer, options: Options, retries: int) -> None:
        """`retries` is how often to connect again before all that waits is given SiteLostError."""
        self.dialer, self._options, self._retries = dialer, options, retries
        self.pace = Pace(options.delay, options.timeout)
        is_allowed = options.pipelining and not options.delay
        self.queueing = Queueing(self._wake, is_allowed=is_allowed)
        self.answers = 0
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[Exchange] = deque()
        self._connections: list[Connection] = []
        self._opening: set[asyncio.Task[None]] = set()
        self._most_requests: int | None = None  # after which the server closes a connection
        self._limit, self._limit_expires = 0, 0.0  # on connections, as the server has shown
        self._failures = self._faults = 0
        self._is_awake = False
        self._alarm: asyncio.TimerHandle | None = None

    @property
    def size(self) -> int:
        is_short_lived = (self._most_requests or _MOST_QUEUED) < _MOST_QUEUED
        is_slow = self.queueing.is_safe is False or is_short_lived
        size = usual_size(self._options, is_slow=is_slow)
        return min(size, self._limit) if time.monotonic() < self._limit_expires else size

    @property
    def is_idle(self) -> bool:
        return not (self._waiting or any(each.queue for each in self._connections))

    async def ask(self, exchange: Exchange) -> Response:
        self._waiting.append(exchange)
        self._wake()
        try:
            return await exchange.answer
        except asyncio.CancelledError:
            for connection in list(self._connections):
                if list(connection.queue) == [exchange]:
                    connection.close()
            raise

    def close_idle(self) -> None:
        for connection in list(self._connections):
            if not connection.queue:
                connection.close()

    def close(self, error: ContactError) -> None:
        """End all that is under way."""
        self.queueing.stop()
        for task in self._opening:
            task.cancel()
        for connection in list(self._connections):
            for exchange in connection.queue:
                exchange.fail(error)
            connection.close()
        while self._waiting:
            self._waiting.popleft().fail(error)

    def on_answer(self, connection: Connection, exchange: Exchange, response: Response) -> None:
        self.answers += 1
        self._wake()
        if response.status in TOO_FAST:
            self._slow_down(exchange, response)
            return
        self.pace.note_answer(exchange)
        if connection.is_last_response and response.is_success:
            self._most_requests = max(self._most_requests or 0, connection.served)
        elif connection.served == self._most_requests and self._faults < 2 * _MOST_FAULTS:
            self._most_requests = None
        elif not connection.is_last_response:
            self.queueing.note(exchange, response)
        if self._most_requests == 1 and connection.is_last_response:
            self.queueing.give_up("the server closes each connection after one answer")
        if not exchange.answer.done():
            exchange.answer.set_result(response)

    def on_end(self, connection: Connection, error: Exception | None) -> None:
        if connection not in self._connections:  # it is still being opened
            return
        self._connections.remove(connection)
        self._wake()
        if error and connection.queue:
            self._blame(connection, connection.queue[0], error)
        self._waiting.extendleft(reversed(connection.queue))

    def _blame(self, connection: Connection, first: Exchange, error: Exception) -> None:
        """Fail the first request of a broken connection, unless it may be sent again at no cost."""
        # Servers close a connection that has been idle, or has served its share.
        is_routine = isinstance(error, HungUpError) and connection.served > 0
        is_out_of_step = isinstance(error, GarbledError) and connection.served > 0
        if is_out_of_step or (first.was_queued and not is_routine):
            self._faults += 1
            if self._faults >= _MOST_FAULTS or not isinstance(error, HungUpError):
                self.queueing.give_up(f"that went wrong ({error})")
            if is_out_of_step and self._faults >= 2 * _MOST_FAULTS:
                self._most_requests = 1
        first.interruptions += 1
        is_excused = (is_routine or is_out_of_step or first.was_queued) and not connection.response
        if not is_excused or first.interruptions > _MOST_INTERRUPTIONS:
            first.fail(error)

    def _slow_down(self, exchange: Exchange, response: Response) -> None:
        # The limit may be on transfers at once, which no gap between their starts would keep to.
        if exchange.refusals and (busy := sum(bool(each.response) for each in self._connections)):
            self._set_limit(busy)
        try:
            self.pace.note_refusal(exchange, response)
        except BusyError as error:
            exchange.fail(error)
        else:
            self._waiting.appendleft(exchange)

    def _set_limit(self, connections: int) -> None:
        self._limit, self._limit_expires = connections, time.monotonic() + _LIMIT_RETEST_SECONDS

    def _wake(self) -> None:
        """Dispatch once all that is ready has run, so that many requests leave in one write."""
        if not self._is_awake:
            self._is_awake = True
            self._loop.call_soon(self._dispatch)

    def _dispatch(self) -> None:
        self._is_awake = False
        waiting, size = self._waiting, self.size
        usable = sorted(self._connections, key=lambda each: not each.queue)[:size]
        is_worth_a_trial = len(waiting) > 1 and not self.pace.was_slowed
        if self.queueing.can_be_tried and is_worth_a_trial and usable and not usable[-1].queue:
            self.queueing.try_on(usable[-1])
        while waiting:
            if waiting[0].answer.done():
                waiting.popleft()
            elif not (connection := self._free_for(waiting[0], usable)):
                self._open_more(size)
                break
            elif seconds := self.pace.take_turn():
                if self._alarm:
                    self._alarm.cancel()
                self._alarm = self._loop.call_later(seconds, self._wake)
                break
            else:
                if connection.queue:
                    self._open_more(size)
                connection.send(waiting.popleft())
        for connection in usable:
            connection.flush()

    def _free_for(self, exchange: Exchange, usable: list[Connection]) -> Connection | None:
        """Return the connection with the shortest queue, of those that can take it."""
        best, shortest = (
            None,
            _MOST_QUEUED if self.queueing.is_safe and not exchange.is_alone else 1,
        )
        for connection in usable:
            queue = connection.queue
            is_spent = connection.is_last_response or connection.sent == self._most_requests
            if len(queue) < shortest and not (is_spent or (queue and queue[0].is_alone)):
                best, shortest = connection, len(queue)
        return best

    def _open_more(self, size: int) -> None:
        most = 1 if self._failures else size  # so that another refusal is not of our own making
        room = most - len(self._connections)
        # Once requests have had to wait for one another, more are likely to follow.
        wanted = room if self._connections else min(room, len(self._waiting))
        for _ in range(wanted - len(self._opening)):
            self._opening.add(task := asyncio.create_task(self._open()))
            task.add_done_callback(self._on_opened)

    def _on_opened(self, task: asyncio.Task[None]) -> None:
        self._opening.discard(task)
        self._wake()

    async def _open(self) -> None:
        if self._failures:
            await asyncio.sleep(back_off(self._failures))
        try:
            connection = await self.dialer.open(lambda: Connection(self, self._options.timeout))
            if not connection.is_open:
                raise HungUpError("the server closed the connection")
        except ContactError as error:
            self._note_failure(error)
        else:
            self._failures = 0
            self._connections.append(connection)

    def _note_failure(self, error: ContactError) -> None:
        if self._connections:
            self._set_limit(len(self._connections))
        elif len(self._opening) == 1:
            self._failures += 1
            extra = _EXTRA_RETRIES_ONCE_REACHED if self.answers and self._retries else 0
            if isinstance(error, SiteLostError) or self._failures > self._retries + extra:
                self._failures = 0
                self.close(SiteLostError(str(error), error.event))
