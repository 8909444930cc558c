"""An FTP server says that a path is missing only where its refusal can mean nothing else."""

import contextlib

import pytest

from ftpcrawl.config.logins import Login
from ftpcrawl.config.options import Options
from ftpcrawl.model.listings import Directory
from ftpcrawl.model.urls import parse_url
from ftpcrawl.sources.opening import open_source
from ftpcrawl.sources.source import Question
from tests.support.files import write_files
from tests.support.scripted import Script, scripted
from tests.support.servers import KINDS, FtpServer


async def missing(server, paths, *, lists=False):
    login = Login(parse_url(server.url).address, Options(), False)
    with contextlib.closing(open_source(login, for_files=True)) as source:
        if lists:
            await source.list([Directory(b"/")], 1000)
        return [each.is_missing for each in await source.stat(list(map(Question, paths)))]


@pytest.mark.parametrize("kind", [*KINDS, "inetutils", "gridftp"])
def test_real_servers_say_what_is_missing(kind, root, run):
    write_files(root, {"pub/a": b"a"})
    gone = [b"/pub/b", b"/none/a", b"/pub/access denied", b"/pub/caf\xc3\xa9"]
    with FtpServer(kind, root) as server:
        assert run(missing(server, gone)) == [True] * len(gone)
        assert run(missing(server, [b"/pub/a", b"/pub", b"/pub/b"])) == [False, False, True]


@pytest.mark.parametrize(
    ("of_the_listed", "of_the_other", "is_missing"),
    [
        ("213 1", "550 Could not get file size.", True),
        ("213 1", "550 Permission denied", False),
        ("213 1", "550 Input/output error", False),
        ("213 1", "550 The load is too high", False),
        ("213 1", "450 No such file", False),
        ("550 File not found", "550 File not found", False),
        ("502 Unknown", "502 Unknown", False),
    ],
)
def test_other_refusals_do_not(of_the_listed, of_the_other, is_missing, run):
    class Sizes(Script):
        features = ("SIZE",)

        def do_TYPE(self, _):
            self.reply("200 OK")

        def do_SIZE(self, path):
            self.reply(of_the_listed if path == b"/a.txt" else of_the_other)

    with scripted(Sizes) as server:
        assert run(missing(server, [b"/other"], lists=True)) == [is_missing]


def test_proftpd_is_asked_by_name_only_in_folders_that_it_has_entered(root, run):
    write_files(root, {f"{folder}/{n}": bytes(n) for folder in "ac" for n in range(10)})
    asked = [Question(b"/%c/%d" % (folder, n)) for folder in b"abc" for n in range(10)]

    async def told(server):
        login = Login(parse_url(server.url).address, Options(), False)
        with contextlib.closing(open_source(login, for_files=True)) as source:
            await source.list([Directory(b"/")], 1000)
            return [(each.version.size, each.is_missing) for each in await source.stat(asked)]

    there = [(n, False) for n in range(10)]
    with FtpServer("proftpd", root) as server:
        assert run(told(server)) == there + [(None, True)] * 10 + there
