"""Servers that bend HTTP must cost at most the item that they are wrong about."""

import gzip
import random
import select
from dataclasses import replace

import pytest

from ftpcrawl.model.source_errors import ChangedError, RefusedError
from ftpcrawl.sources.http.client import pace, queueing
from ftpcrawl.sources.source import Question
from tests.http.walking import read, walked, with_walk
from tests.support.files import NOON
from tests.support.scripted_web import Answer, Handler, file, page, redirect, scripted_web, usual

DATA = random.Random(2).randbytes(400_000)
TREE = {f"/{n % 12}/{n}": b"x" * n for n in range(120)}
SIZES = {path.encode(): ("file", len(content)) for path, content in TREE.items()}
LOGIN = "<html><form><input name=p type='password'></form></html>"
NOTICE = "<!DOCTYPE html><html><h1>Back soon</h1></html>"


def files_of(found):
    return {path: each for path, each in found.sizes.items() if each[0] == "file"}


class DropsQueued(Handler):
    """It reads all that has come, and answers the first request of it."""

    def respond(self, asked):
        self.rfile = self.connection.makefile("rb")
        return super().respond(asked)


class ClosesOnQueued(Handler):
    rbufsize = 0

    def has_more(self):
        return bool(select.select([self.connection], [], [], 0)[0])

    def respond(self, asked):
        had_more = self.has_more()
        return super().respond(asked) and not had_more


class SwapsQueued(ClosesOnQueued):
    def respond(self, asked):
        if self.has_more() and (second := self.read()):
            Handler.respond(self, second)
        return Handler.respond(self, asked)


class SendsBodyForHead(Handler):
    def respond(self, asked):
        self.wfile.write(self.answer(asked).wire("GET"))
        return True


class HangsUpOnHead(Handler):
    def respond(self, asked):
        return asked.method != "HEAD" and super().respond(asked)


class ClosesUnannounced(Handler):
    served = 0

    def respond(self, asked):
        self.served += 1
        return super().respond(asked) and self.served < 3


@pytest.mark.parametrize("handler", [DropsQueued, ClosesOnQueued, SwapsQueued])
def test_a_server_that_fails_the_trial_is_sent_one_request_at_a_time(handler, monkeypatch):
    monkeypatch.setattr(queueing, "_LEAST_PATIENCE_SECONDS", 0.2)
    with scripted_web(TREE, handler=handler) as server:
        found = walked(server.url, connections=1)
    assert (files_of(found), found.findings.traits.pipelining) == (SIZES, False)


@pytest.mark.parametrize("handler", [SendsBodyForHead, HangsUpOnHead, ClosesUnannounced])
def test_connections_that_break_lose_nothing(handler):
    with scripted_web(TREE, handler=handler) as server:
        found = walked(server.url)
    assert (files_of(found), found.troubles) == (SIZES, {})


@pytest.mark.parametrize(
    "fault", [Answer(500), Answer(403), Answer(404), Answer(503), redirect("/0/12"), page(LOGIN)]
)
def test_a_file_that_cannot_be_asked_about_stays_with_no_size(fault, monkeypatch):
    monkeypatch.setattr(pace, "_MOST_REFUSALS", 2)
    with scripted_web(TREE, lambda asked: asked.path == "/0/12" and fault) as server:
        found = walked(server.url + "/0", retries=0)
    expected = {path: each for path, each in SIZES.items() if path.startswith(b"/0/")}
    assert (found.sizes, found.troubles) == (expected | {b"/0/12": ("file", None)}, {})


def test_only_404_and_410_say_that_a_file_is_missing():
    statuses = [404, 410, 403, 500]

    async def stat(walk):
        return await walk.source.stat([Question(b"/%d" % status) for status in statuses])

    with scripted_web(bend=lambda asked: Answer(int(asked.path[1:]))) as server:
        stats = with_walk(server.url, stat, retries=0)
    assert [each.is_missing for each in stats] == [True, True, False, False]
    assert [bool(each.failure) for each in stats] == [False, False, False, True]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (page(NOTICE), "its page is no directory index"),
        (page(LOGIN), "its page is a login form"),
        (redirect("/"), "it redirects to a folder above it"),
        (Answer(502), "the server failed (502 Bad Gateway)"),
        (Answer(503, headers={"Retry-After": 3600}), "the server asks for a wait of 3,600 seconds"),
        (replace(page(NOTICE), cut_at=9), "the server closed the connection"),
        (page(NOTICE, Long="x" * 600_000), "the head of the server's answer has no end"),
    ],
)
def test_a_folder_that_gives_no_index_fails_alone(fault, cause):
    files = {"/bad/a": b"a", "/good/a": b"a"}
    with scripted_web(files, lambda asked: asked.path == "/bad/" and fault) as server:
        found = walked(server.url, retries=0)
    ((folder, (status, reason)),) = found.troubles.items()
    assert (folder, status, cause in reason, b"/good/a" in found.entries) == (
        "/bad",
        "failed",
        1,
        1,
    )


def test_retry_after_is_waited_for():
    answers = iter([Answer(429, headers={"Retry-After": 1})])
    with scripted_web({"/a": b"a"}, lambda _: next(answers, None)) as server:
        assert read(f"{server.url}/a", retries=0) == b"a"
    assert server.asked[0].headers["user-agent"].startswith("ftpcrawl/")


@pytest.mark.parametrize("adds_slash", [True, False])
def test_folders_that_are_written_with_no_slash(adds_slash):
    files = {"/sub/deep/a": b"a", "/b": b"bb"}

    def bend(asked):
        answer = usual(files, asked)
        if answer.status == 302 and not adds_slash:
            answer = usual(files, asked._replace(path=asked.path + "/"))
        return replace(answer, body=answer.body.replace(b'/"', b'"').replace(b"/</a", b"</a"))

    with scripted_web(files, bend) as server:
        assert files_of(walked(server.url)) == {b"/sub/deep/a": ("file", 1), b"/b": ("file", 2)}


def test_names_are_resolved_against_the_final_url():
    files = {"/new/place/sub/a": b"a"}
    with scripted_web(files, lambda a: a.path == "/old/" and redirect("/new/place/")) as server:
        assert files_of(walked(f"{server.url}/old")) == {b"/old/sub/a": ("file", 1)}


def test_sizes_in_a_unit_that_only_a_heading_names_are_not_stored():
    row = '<a href="../">../</a>\n<a href="a">a</a> 13-Sep-2020 12:26  391\n'
    index = page(f"<title>Index of /</title><pre>Name Date Size (KB)\n{row}</pre>")
    with scripted_web({"/a": DATA}, lambda asked: asked.path == "/" and index) as server:
        assert walked(server.url).sizes == {b"/a": ("file", len(DATA))}


def _with_range(asked, change):
    start, _, last = asked.headers.get("range", "bytes=0-")[6:].partition("-")
    return file(
        DATA, asked._replace(headers={"range": "bytes={}-{}".format(*change(int(start), last))})
    )


RANGES = {
    "ignored": lambda asked: file(DATA, asked._replace(headers={})),
    "early": lambda asked: _with_range(asked, lambda start, last: (start // 4096 * 4096, last)),
    "late": lambda asked: _with_range(
        asked, lambda start, _: (start and min(start + 1, 399_999), "")
    ),
    "capped": lambda asked: _with_range(asked, lambda start, _: (start, start + 99_999)),
    "broken off": lambda asked: replace(file(DATA, asked), cut_at=150_000),
    "with no length": lambda asked: replace(
        answer := file(DATA, asked), headers=answer.headers | {"Content-Length": None}
    ),
}


@pytest.mark.parametrize("kind", RANGES)
def test_bytes_are_the_files_own_whatever_is_done_to_a_range(kind):
    with scripted_web(bend=RANGES[kind]) as server:
        assert read(f"{server.url}/a", 5_001) == DATA[5_001:]
        assert read(f"{server.url}/a", 5_001, 6_000) == DATA[5_001:6_000]
        assert read(f"{server.url}/a") == DATA


def test_a_file_that_is_replaced_within_its_second_is_not_joined():
    def bend(asked):
        is_old = not any(each.method == "GET" for each in server.asked[:-1])
        tag = '"old"' if is_old else '"new"'
        if (
            asked.headers.get("if-range", tag).startswith('"')
            and asked.headers.get("if-range", tag) != tag
        ):
            asked = asked._replace(headers={})
        answer = file(DATA if is_old else DATA[::-1], asked)
        return replace(
            answer, headers=answer.headers | {"ETag": tag}, cut_at=99_999 if is_old else None
        )

    with scripted_web(bend=bend) as server, pytest.raises(ChangedError):
        read(f"{server.url}/a")
    assert '"old"' in [each.headers.get("if-range") for each in server.asked]


@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", DATA), ("a.tgz", gzip.compress(DATA))], ids=["plain", "packed"]
)
def test_a_layer_of_gzip_that_was_not_asked_for_is_taken_off(name, content):
    headers = {"Content-Encoding": "gzip", "Content-Length": None}
    with scripted_web(bend=lambda _: Answer(200, gzip.compress(content), headers)) as server:
        assert read(f"{server.url}/{name}") == content


@pytest.mark.parametrize("methods", ["GET", "GET HEAD"])
@pytest.mark.parametrize(
    ("name", "stand_in"),
    [
        ("a.nc", page(LOGIN)),
        ("a.nc", page(NOTICE, ETag='"1"')),
        ("README", page(NOTICE)),
        ("a.nc", redirect("/login")),
        ("a.html", redirect("/login")),
        ("a.html", page(LOGIN)),
    ],
)
def test_a_login_page_is_never_taken_for_a_file(name, stand_in, methods):
    def bend(asked):
        if asked.path == "/login":
            return page(LOGIN, ETag='"1"')
        return asked.method in methods and stand_in

    with (
        scripted_web({f"/{name}": DATA}, bend) as server,
        pytest.raises(RefusedError, match="page in its place"),
    ):
        read(f"{server.url}/{name}")


def test_text_that_is_served_as_html_is_a_file_all_the_same():
    with scripted_web(bend=lambda _: page("a,b\n1,2\n")) as server:
        assert read(f"{server.url}/a.csv") == b"a,b\n1,2\n"


def test_mirrors_with_times_of_their_own_give_one_version():
    index = page(
        '<title>Index of /</title><pre><a href="a">a</a> 13-Sep-2020 12:26  400000\n</pre>'
    )
    turns = iter(range(1, 99))

    def bend(asked):
        if asked.path == "/a":
            return redirect(f"/mirror/{next(turns)}?signature=secret")
        return index if asked.path == "/" else file(DATA, asked, NOON + int(asked.path[8:]) * 10**6)

    async def versions(walk):
        return {(await walk.source.stat([Question(b"/a")]))[0].version for _ in range(3)}

    with scripted_web(bend=bend) as server:
        assert with_walk(server.url, versions) == {(len(DATA), NOON)}
        assert read(f"{server.url}/a", 7) == DATA[7:]
