"""A real nginx in front of the website, configured as the docs say."""

import contextlib
import re
import socket
import subprocess
import tempfile
from pathlib import Path

from ftpcrawl.catalog.db.embedded.packages import cached, unpack_debian
from tests.support.commands import CHECKOUT
from tests.support.servers import free_port
from tests.support.website import wait_until


@contextlib.contextmanager
def nginx(website_port):
    """Yields its URL."""
    program = cached("nginx", lambda root: unpack_debian(["nginx"], root)) / "usr/sbin/nginx"
    location = re.search(r"(?s)```nginx\n(.*?)```", (CHECKOUT / "docs/website.md").read_text())[1]
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        paths = " ".join(f"{kind}_temp_path {folder};" for kind in kinds)
        server = f"listen 127.0.0.1:{port}; {location.replace('8021', str(website_port))}"
        Path(folder, "nginx.conf").write_text(
            f"""daemon off; master_process off; pid {folder}/pid; events {{}}
            http {{ access_log off; {paths} server {{ {server} }} }}"""
        )
        with subprocess.Popen([program, "-e", "stderr", "-c", f"{folder}/nginx.conf"]) as process:
            try:
                wait_until(lambda: _is_listening(port), 20)
                yield f"http://127.0.0.1:{port}"
            finally:
                process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
