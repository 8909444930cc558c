"""What a visitor can use up."""

import asyncio
import socket
import time
import tracemalloc
from types import SimpleNamespace

import pytest
from starlette.responses import Response

from ftpcrawl.config.operators import Operators
from ftpcrawl.config.options import Options
from ftpcrawl.web import access
from ftpcrawl.web.connections import ImpatientHttp
from ftpcrawl.web.rate_limit import MOST_KEYS, RateLimit
from tests.support.website import OPERATOR, serving


def test_each_key_has_its_own_uses_and_period():
    now = 0
    allowance = RateLimit(2, 10, lambda: now)
    assert [allowance.take(key) for key in "aabab"] == [True, True, True, False, True]
    now = 9
    allowance.give_back("b")
    assert [allowance.take(key) for key in "abb"] == [False, True, False]
    now = 11
    assert [allowance.take(key) for key in "aabb"] == [True] * 4


def test_memory_stops_growing_with_the_number_of_keys():
    allowance, sizes = RateLimit(1, 3_600), []
    tracemalloc.start()
    for batch in range(3):
        assert all(allowance.take((batch, number)) for number in range(MOST_KEYS))
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] < 1.05 * sizes[1]


REQUEST = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"


@pytest.mark.parametrize(
    "messages",
    [
        [],
        [REQUEST[:9]],
        [REQUEST, b"\r\n"],
        [REQUEST + b"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\n"],
    ],
)
def test_an_unfinished_request_is_hung_up_on_but_a_slow_answer_is_not(messages, monkeypatch):
    monkeypatch.setattr(ImpatientHttp, "request_seconds", 1)

    async def slow(scope, receive, send):
        await asyncio.sleep(1.2)
        await Response("late\n")(scope, receive, send)

    with serving(slow, http=ImpatientHttp) as port:
        client = socket.create_connection(("127.0.0.1", port), timeout=20)
        with client, client.makefile("rb") as answers:
            for message in messages:
                client.sendall(message)
                if REQUEST in message:
                    assert b"late\n" in iter(answers.readline, b"")
            assert answers.read() == b""


def test_a_session_ends_even_if_it_is_used_and_old_logouts_are_forgotten(monkeypatch, tmp_path):
    services = SimpleNamespace(operators=Operators(Options(home=str(tmp_path))))
    services.operators.add(*OPERATOR)
    request = SimpleNamespace(
        session={}, app=SimpleNamespace(state=SimpleNamespace(services=services))
    )
    access.log_in(request, "olga")
    access.log_out(request)
    access.log_in(request, "olga")
    assert access.operator_of(request) == "olga"
    later = time.time() + access.SESSION_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert access.operator_of(request) is None
    access.log_in(request, "olga")
    access.log_out(request)
    assert len(list(tmp_path.glob("logouts/*"))) == 1
