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
from ftpcrawl.web.access import in_turns
from ftpcrawl.web.connections import ImpatientHttp
from ftpcrawl.web.rate_limit import MOST_KEYS, RateLimit
from ftpcrawl.web.turns import AT_ONCE, Turns
from tests.support.stored import store_files
from tests.support.website import OPERATOR, Website, serving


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


def test_one_visitor_cannot_take_every_turn():
    async def crowd():
        turns, served, gate = Turns(), [], asyncio.Event()

        async def ask(visitor):
            async with turns.taken_by(visitor):
                served.append(visitor)
                if visitor == "greedy":
                    await gate.wait()

        greedy = [asyncio.create_task(ask("greedy")) for _ in range(201)]
        await asyncio.create_task(ask("other"))
        before = list(served)
        gate.set()
        return before, await asyncio.gather(*greedy, return_exceptions=True)

    before, outcomes = asyncio.run(crowd())
    assert (before[-1], len(before) < AT_ONCE) == ("other", True)
    assert [error.status_code for error in outcomes if error] == [429]


def test_each_chunk_of_an_export_takes_a_turn():
    turns = Turns()
    state = SimpleNamespace(services=SimpleNamespace(turns=turns))
    request = SimpleNamespace(client=None, app=SimpleNamespace(state=state))

    async def turns_held():
        chunks = (f"made in {len(turns._lines)}" for _ in range(2))
        return [f"{c}, sent in {len(turns._lines)}" async for c in in_turns(request, chunks)]

    assert asyncio.run(turns_held()) == ["made in 1, sent in 0"] * 2


def test_a_costly_query_is_refused_and_advice_keeps_what_is_private(ftpcrawl, catalog):
    store_files(catalog, "a", {"/pub/ubuntu.iso": 1, "/own/secretplan.iso": 1, "/pub/a/b/½": 1})
    ftpcrawl("sites", "publish", "a/pub")
    with Website(ftpcrawl, "--no-manager") as website:
        visitor, stars = website.visitor, "/".join("*" * 100)
        assert visitor.search("ubunto")["suggestions"] == [{"q": "ubuntu", "total": 1}]
        assert visitor.search("secretplam")["suggestions"] == []
        assert "secretplan" in website.operator().get("/search?q=secretplam").text
        assert "可用的筛选条件" in visitor.get("/search?q=owner:bob&lang=zh").text
        for path in ("/api/search", "/search", "/export"):
            refusal = visitor.get(path, params={"q": f"{stars}e*", "lang": "en"})
            assert (refusal.status_code, "too costly" in refusal.text) == (400, True), path

        rebuild = ftpcrawl.start("ftpcrawl", "index", "--rebuild")
        while rebuild.poll() is None:
            assert visitor.get("/api/search?q=ubuntu").json()["total"] == 1
        ftpcrawl.finish(rebuild)
