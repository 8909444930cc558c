import asyncio
import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from ftpcrawl.config.logins import Login
from ftpcrawl.config.options import Options, parse_site_options
from ftpcrawl.model.urls import parse_url
from ftpcrawl.sources.opening import open_source
from tests.support.openssh import SshServer


@pytest.fixture(scope="package")
def shared_server():
    home = Path(tempfile.mkdtemp(prefix="tree-"))
    with SshServer(root=home) as server:
        yield server
    shutil.rmtree(home)


@pytest.fixture
def server(shared_server):
    """A real OpenSSH, whose user has an empty home."""
    yield shared_server
    for each in shared_server.root.iterdir():
        if each.is_dir() and not each.is_symlink():
            each.chmod(0o755)
            shutil.rmtree(each)
        else:
            each.unlink()


@pytest.fixture(autouse=True)
def ssh_folder(tmp_path, monkeypatch):
    """The client's ~/.ssh, which is empty. No test reaches the keys or agent of its real user."""
    monkeypatch.setitem(os.environ, "HOME", str(tmp_path))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    (folder := tmp_path / ".ssh").mkdir()
    return folder


@pytest.fixture
def using():
    """Runs `work(source, options)` on a source of its own, and returns what that does."""

    def run(url, work, **given):
        async def main():
            options = Options(**parse_site_options(given))
            login = Login(parse_url(url).address, options, False)
            with contextlib.closing(open_source(login)) as source:
                return await asyncio.wait_for(work(source, options), 60)

        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.run(main())

    return run
