"""The systemd units' commands work as their user, who may write only to the units' folders."""

import configparser
import json
import os
import re
import shlex
import subprocess
import tarfile

import httpx
import psutil
import pytest

from ftpcrawl.catalog.db.embedded.program import mongod_command
from ftpcrawl.catalog.db.embedded.server import EmbeddedServer
from ftpcrawl.config.options import Options
from tests.support.commands import BIN, CHECKOUT
from tests.support.servers import free_port
from tests.support.website import wait_until

NOBODY = 65_534
# The interpreter may lie in root's home, so the user may read anything.
AS_NOBODY = f"""setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups --no-new-privs
    --securebits=+no_setuid_fixup
    --inh-caps=+dac_read_search --ambient-caps=+dac_read_search""".split()


class Unit:
    """It sets up what systemd would, with `top` in the place of the root folder."""

    def __init__(self, name, top):
        text = (CHECKOUT / "deploy" / name).read_text().replace("/var/", f"{top}/var/")
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(re.sub(r"/opt/\w+/bin", str(BIN), text))
        self._keys = keys = parser["Service"]
        for key, parent in (("StateDirectory", "var/lib"), ("CacheDirectory", "var/cache")):
            if key in keys:
                (folder := top / parent / keys[key]).mkdir(parents=True)
                folder.chmod(int(keys.get(f"{key}Mode", "755"), 8))
                os.chown(folder, os.getuid() or NOBODY, -1)
                folder.parent.chmod(0o555)
        self.state = top / "var/lib" / keys["StateDirectory"]
        self.environment = dict(pair.split("=") for pair in keys["Environment"].split())
        self.environment |= {"PATH": os.defpath, "HOME": "/nonexistent"}

    def start(self, key, *more, **variables):
        command = shlex.split(self._keys[key].removeprefix("-"))
        return subprocess.Popen(
            [*AS_NOBODY * (os.getuid() == 0), *command, *more],
            cwd=self._keys.get("WorkingDirectory", "/"),
            env=self.environment | variables,
            stdout=subprocess.PIPE,
            text=True,
        )


def mirror_with_mongod(folder):
    """Return a conda channel whose small package runs the real mongod that the tests have."""
    index = {"name": "mongodb", "version": "7.0.0", "build": "0", "build_number": 0}
    paths = [{"_path": "bin/mongod", "path_type": "hardlink"}]
    files = {
        "info/index.json": json.dumps(index),
        "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}),
        "bin/mongod": f'#!/bin/sh\nexec {shlex.join(mongod_command(Options()))} "$@"\n',
    }
    (noarch := folder / "noarch").mkdir(parents=True)
    with tarfile.open(noarch / "mongodb-7.0.0-0.tar.bz2", "w:bz2") as archive:
        for name, text in files.items():
            (source := folder / "source").write_text(text)
            source.chmod(0o755)
            archive.add(source, name)
    packages = {"mongodb-7.0.0-0.tar.bz2": index | {"subdir": "noarch"}}
    (noarch / "repodata.json").write_text(json.dumps({"packages": packages}))
    return folder.as_uri()


@pytest.fixture
def unit(root):
    unit = Unit("ftpcrawl.service", root)
    unit.environment["FTPCRAWL_CONDA_CHANNEL"] = mirror_with_mongod(root / "mirror")
    unit.mongod = EmbeddedServer(Options(home=str(unit.state)))
    yield unit
    unit.mongod.stop()


def test_the_service_downloads_mongodb_and_stops_it(unit):
    with unit.start("ExecStart", "--port=0") as service:
        try:
            url = re.search(r"http://\S+", service.stdout.readline())[0]
            wait_until(lambda: httpx.get(f"{url}api/sites", trust_env=False).is_success)
            assert psutil.Process(unit.mongod.pid()).uids().real == (os.getuid() or NOBODY)
            with unit.start("ExecStop", MAINPID=str(service.pid)):
                assert service.wait(60) == 0
        finally:
            service.kill()
    assert unit.mongod.pid()  # as after a crash, nothing has stopped it yet
    assert unit.start("ExecStopPost").communicate()[0] == "Stopped.\n"
    assert unit.mongod.pid() is None


def test_a_node_starts(root):
    unit, port = Unit("scrapyd.service", root), free_port()
    settings = (CHECKOUT / "deploy/scrapyd.conf").read_text()
    (unit.state / "scrapyd.conf").write_text(f"{settings}http_port = {port}\n")
    with unit.start("ExecStart") as node:
        try:
            assert any("Site starting" in line for line in node.stdout)
            status = httpx.get(f"http://127.0.0.1:{port}/daemonstatus.json", trust_env=False)
        finally:
            node.kill()
    assert status.json()["status"] == "ok"
