import os
import re
import signal
import stat
from pathlib import Path
from urllib.parse import unquote

import psutil
import pymongo
import pytest

from ftpcrawl.catalog.database import connect
from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError
from tests.support.scripted import WithStat, scripted
from tests.support.website import Website, wait_until

pytestmark = pytest.mark.long


def test_its_whole_life(ftpcrawl, tmp_path):
    home = tmp_path / ("a home, with a path too long for a socket." * 2)
    ftpcrawl.environment["FTPCRAWL_HOME"] = str(home)
    mongod = EmbeddedServer(Options(home=str(home)))
    assert "stopped" in ftpcrawl("db", "status").stdout
    try:
        with scripted(WithStat) as server:
            commands = [("db", "uri"), ("crawl", server.url), ("db", "uri"), ("crawl", server.url)]
            at_once = [ftpcrawl.start("ftpcrawl", *command) for command in commands]
            uri, _, again, _ = (ftpcrawl.finish(process).stdout for process in at_once)
        assert (uri, (mongod.folder / "version").read_text()) == (again, "7.0")

        timed = ftpcrawl.start("python", "-X", "importtime", "-m", "ftpcrawl", "sites")
        assert "OpenSSL" not in ftpcrawl.finish(timed).stderr

        socket = Path(unquote(re.fullmatch(r"mongodb://(.*)/ftpcrawl\n", uri)[1]))
        assert [stat.S_IMODE(p.stat().st_mode) for p in (socket.parent, mongod.folder)] == [
            0o700
        ] * 2
        sockets = psutil.Process(mongod.pid()).net_connections("all")
        assert {each.laddr for each in sockets if each.laddr} == {str(socket)}

        # Each start is slow under emulation, so one follows several losses.
        running = mongod.pid()
        (mongod.folder / "pid").unlink()
        assert f"running as process {running}\n" in ftpcrawl("db", "status").stdout
        socket.unlink()
        assert ftpcrawl.search("pdf") == ["c.pdf"]
        assert mongod.pid() != running

        with Website(ftpcrawl, "--no-manager") as website:
            os.kill(running := mongod.pid(), signal.SIGTERM)
            wait_until(lambda: mongod.pid() not in (running, None))
            wait_until(lambda: website.visitor.get("/healthz").is_success)
        assert "files: 16\n" in ftpcrawl("db", "status").stdout

        (mongod.folder / "pid").unlink()
        ftpcrawl.environment["FTPCRAWL_MONGO_URI"] = "mongodb://%2Fnonexistent.sock"
        assert ftpcrawl("db", "stop").stdout == "Stopped.\n"
        assert (mongod.pid(), mongod.is_lost()) == (None, False)
        del ftpcrawl.environment["FTPCRAWL_MONGO_URI"]
        assert ftpcrawl("db", "stop").stdout == "It was not running.\n"
    finally:
        mongod.stop()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo No such library; echo Bye; exit 1", "No such library (see"),
        ("""echo '{"s":"I","msg":"Hi"}'; echo '{"s":"F","msg":"Bad"}'; exit 1""", "Bad (see"),
        ("kill -ILL $$", "this processor lacks instructions that MongoDB needs: AVX"),
        ("echo Illegal instruction; exit 132", "this processor lacks"),
        ("kill -KILL $$", "it was killed, perhaps for lack of memory"),
        ("exit 3", "it ended with status 3"),
    ],
)
def test_a_mongod_that_fails_is_explained(script, cause, ftpcrawl, tmp_path):
    program = tmp_path / "mongod"
    program.write_text(f"#!/bin/sh\nulimit -c 0\n{script}\n")
    program.chmod(0o755)
    ftpcrawl.environment["FTPCRAWL_MONGOD"] = str(program)
    assert f"did not start: {cause}" in ftpcrawl("db", "uri", status=1).stderr


def test_an_old_server_is_refused_before_anything_is_written(mongod, monkeypatch):
    build = {"version": "5.3.2", "versionArray": [5, 3, 2, 0]}
    monkeypatch.setattr(pymongo.MongoClient, "server_info", lambda _: build)
    with pytest.raises(FtpcrawlError, match=r"version 5\.3\.2, and ftpcrawl needs 6\.0 or later"):
        connect(Options(mongo_uri=mongod.uri, mongo_database="too_old"))
    with pymongo.MongoClient(mongod.uri) as client:
        assert "too_old" not in client.list_database_names()


def test_unacknowledged_writes_are_refused(ftpcrawl):
    ftpcrawl.environment["FTPCRAWL_MONGO_URI"] = "mongodb://%2Fnonexistent.sock/?w=0"
    assert "has w=0" in ftpcrawl("db", "status", status=2).stderr


def test_a_mirror_that_has_nothing(ftpcrawl, tmp_path):
    ftpcrawl.environment["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    ftpcrawl.environment["FTPCRAWL_CONDA_CHANNEL"] = (tmp_path / "mirror").as_uri()
    assert "set FTPCRAWL_CONDA_CHANNEL" in ftpcrawl("db", "uri", status=1).stderr


def test_the_shell_says_how_to_install_mongosh(ftpcrawl):
    ftpcrawl.environment["PATH"] = "/nonexistent"
    assert "npm install --global mongosh" in ftpcrawl("db", "shell", status=1).stderr


@pytest.mark.upgrade
def test_moving_to_a_newer_mongodb(ftpcrawl, tmp_path):
    with scripted(WithStat, {"pub/kept.txt": 1}) as server:
        ftpcrawl("crawl", server.url)
    ftpcrawl("db", "backup", "catalogue.zip")
    ftpcrawl("db", "stop")
    (tmp_path / "home/mongodb").rename(tmp_path / "mongodb-old")
    ftpcrawl.environment["FTPCRAWL_MONGODB_VERSION"] = "8.3"
    ftpcrawl("db", "restore", "catalogue.zip")
    del ftpcrawl.environment["FTPCRAWL_MONGODB_VERSION"]
    ftpcrawl("db", "stop")
    assert ftpcrawl.search("kept") == ftpcrawl.search("kept", "--direct") == ["kept.txt"]
    with pymongo.MongoClient(ftpcrawl("db", "uri").stdout.strip()) as client:
        assert client.server_info()["version"].startswith("8.3.")
