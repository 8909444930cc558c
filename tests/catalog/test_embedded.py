import os
import re
import signal
import stat
from pathlib import Path
from urllib.parse import unquote

import psutil

from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.config.options import Options
from tests.support.scripted import WithStat, scripted
from tests.support.website import wait_until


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
        assert uri == again

        socket = Path(unquote(re.fullmatch(r"mongodb://(.*)/ftpcrawl\n", uri)[1]))
        assert [stat.S_IMODE(p.stat().st_mode) for p in (socket.parent, mongod.folder)] == [
            0o700
        ] * 2
        sockets = psutil.Process(mongod.pid()).net_connections("all")
        assert {each.laddr for each in sockets if each.laddr} == {str(socket)}

        os.kill(mongod.pid(), signal.SIGKILL)
        wait_until(lambda: mongod.pid() is None)  # a signal is delivered in its own time
        assert ftpcrawl.search("pdf") == ["c.pdf"]
        assert "files: 16\n" in ftpcrawl("db", "status").stdout
        assert ftpcrawl("db", "stop").stdout == "Stopped.\n"
        assert mongod.pid() is None
        assert ftpcrawl("db", "stop").stdout == "It was not running.\n"
    finally:
        mongod.stop()


def test_a_named_mongod_that_fails_is_quoted(ftpcrawl, tmp_path):
    program = tmp_path / "mongod"
    program.write_text("#!/bin/sh\necho Illegal instruction; exit 1\n")
    program.chmod(0o755)
    ftpcrawl.environment["FTPCRAWL_MONGOD"] = str(program)
    assert "did not start: Illegal instruction" in ftpcrawl("db", "uri", status=1).stderr


def test_a_mirror_that_has_nothing(ftpcrawl, tmp_path):
    ftpcrawl.environment["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    ftpcrawl.environment["FTPCRAWL_CONDA_CHANNEL"] = (tmp_path / "mirror").as_uri()
    assert "set FTPCRAWL_CONDA_CHANNEL" in ftpcrawl("db", "uri", status=1).stderr


def test_the_shell_says_how_to_install_mongosh(ftpcrawl):
    ftpcrawl.environment["PATH"] = "/nonexistent"
    assert "npm install --global mongosh" in ftpcrawl("db", "shell", status=1).stderr
