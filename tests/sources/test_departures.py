"""A file arrives whatever an FTP server says of its size and time, or else it is an error."""

import contextlib
import random
import socket
import ssl
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftpcrawl.config.logins import Login
from ftpcrawl.config.options import Options
from ftpcrawl.model.source_errors import ChangedError
from ftpcrawl.model.urls import parse_url
from ftpcrawl.sources.ftp import retrieval
from ftpcrawl.sources.ftp.connection.replies import Reply
from ftpcrawl.sources.ftp.told_values import size_in, time_in
from ftpcrawl.sources.opening import open_source
from ftpcrawl.sources.source import Question
from ftpcrawl.transfer.growing import stream_even_if_growing
from ftpcrawl.transfer.reader import Reader
from tests.support.files import NOON, WithFiles, serving
from tests.support.servers import write_certificate

CONTENT = random.Random(1).randbytes(600_000)


@contextlib.contextmanager
def source_of(server, **options):
    login = Login(parse_url(server.url).address, Options(**options), False)
    with contextlib.closing(open_source(login, for_files=True)) as source:
        yield source


async def fetched(server):
    with source_of(server) as source:
        file = await Reader(source, Options()).open(b"/f")
        return b"".join([piece async for piece in stream_even_if_growing(file)])


def reply(text):
    return Reply(int(text[:3]), text.encode() + b"\r\n")


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("213 1234", 1234),
        ("250 1234 bytes", 1234),
        ("213 File size is 1234 bytes.", 1234),
        ("213 /pub/2020 1234", 1234),
        ("213 1234 /pub/2020", 1234),
        ("213-Status:\r\n Size:1234\r\n213 End", 1234),
        ("213 2020", 2020),
        ("213 -1", None),
        ("213 1.2", None),
        ("213 12 MB", None),
        ("213 1,234", None),
        ("213 OK", None),
        ("213 " + "9" * 30, None),
        ("550 1234", None),
    ],
)
def test_a_size_is_read_or_not_known(text, size):
    assert size_in(reply(text), b"/pub/2020") == size


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("213 20200913122600", NOON),
        ("253 20200913122600.123", NOON),
        ("213 191200913122600", NOON),
        ("213 Modified 20200913122600 UTC", NOON),
        ("213-Status:\r\n 20200913122600\r\n213 End", NOON),
        ("213 00000000000000", None),
        ("213 2020091312260012", None),
        ("213 Sun Sep 13 2020", None),
        ("250-Listing 20200913122600\r\n type=dir; 20200913\r\n250 End", None),
    ],
)
def test_a_time_is_read_or_not_known(text, time):
    assert time_in(reply(text)) == time


@given(st.text("0123456789 -.:=kB\r\n/a", max_size=40))
def test_no_reply_is_a_failure(text):
    assert (size_in(reply("213 " + text), b"/a") or 0) >= 0
    assert isinstance(time_in(reply("213 " + text)), int | None)


@pytest.mark.parametrize("code", [200, 250, 253])
def test_values_under_other_codes_cost_no_connection(run, code):
    class Misnumbers(WithFiles):
        def reply(self, *lines):
            is_a_value = len(lines) == 1 and str(lines[0]).startswith("213 ")
            super().reply(*([f"{code}{lines[0][3:]}"] if is_a_value else lines))

    async def versions(server):
        with source_of(server, connections=1) as source:
            return [each.version for each in await source.stat([Question(b"/f")] * 10)]

    with serving(Misnumbers, {"f": b"abc"}) as server:
        assert run(versions(server)) == [(3, NOON)] * 10
        assert sum(line.startswith(b"USER") for line in server.commands) == 1


@pytest.mark.parametrize(
    "said", ["213 0", "213 5", "213 300000", "213 2147483647", "213 -5", "202 No", None]
)
def test_a_size_that_is_wrong_gives_way_to_the_listing(run, said):
    class Wrong(WithFiles):
        def do_SIZE(self, _):
            if not said:
                raise EOFError
            self.reply(said)

    with serving(Wrong, {"f": CONTENT}) as server:
        assert run(fetched(server)) == CONTENT


@pytest.mark.parametrize("said", [0, 5, 700_000])
def test_if_both_are_wrong_only_a_size_of_0_is_excused(run, said):
    class Wrong(WithFiles):
        def do_SIZE(self, _):
            self.reply(f"213 {said}")

    with serving(Wrong, {"f": CONTENT}) as server:
        server.show({"f": said})
        with pytest.raises(ChangedError) if said else contextlib.nullcontext():
            assert run(fetched(server)) == CONTENT


class Grows(WithFiles):
    def send_file(self, data, content, start):
        self.server.files[b"/f"] = self.changed(content), self.server.files[b"/f"][1] + 1
        data.sendall(self.server.files[b"/f"][0][start:])

    def changed(self, content):
        return content + b"a line\n"


class IsRewritten(Grows):
    def changed(self, content):
        return b"%d\n" % len(content) + content


@pytest.mark.parametrize("content", [b"short\n", CONTENT], ids=len)
def test_a_log_that_grows_is_given_as_far_as_it_was_written(run, content):
    with serving(Grows, {"f": content}) as server:
        assert run(fetched(server)) == content + b"a line\n"
    with serving(IsRewritten, {"f": content}) as server, pytest.raises(ChangedError):
        run(fetched(server))


@pytest.mark.parametrize("ending", ["closes", "resets", "forgets"])
def test_an_empty_file_needs_no_handshake(run, ending, tmp_path, monkeypatch):
    monkeypatch.setattr(retrieval, "_EMPTY_SECONDS", 0.1)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(write_certificate(tmp_path / "server.pem"))

    class SkipsTheHandshake(WithFiles):
        features = ("AUTH TLS",)

        def do_AUTH(self, _):
            self.reply("234 Go on")
            self.request = context.wrap_socket(self.request, server_side=True)

        def do_PBSZ(self, _):
            self.reply("200 OK")

        do_PROT = do_PBSZ

        def do_RETR(self, _):
            self.reply("150 Here it comes")
            if ending != "forgets":
                with self.listener.accept()[0] as data:
                    data.recv(10_000)
                    linger = struct.pack("ii", ending == "resets", 0)
                    data.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            self.reply("226 Done")

        def handle(self):
            super().handle()
            self.request.close()

    with serving(SkipsTheHandshake, {"f": b""}) as server:
        server.url = server.url.replace("ftp:", "ftpes:")
        assert run(fetched(server)) == b""
    assert b"PROT P" in server.commands
