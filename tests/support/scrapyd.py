"""A real scrapyd, outside the checkout, in an environment that has only the dependencies."""

import configparser
import contextlib
import shutil
import signal
import subprocess
import sysconfig
import venv
from pathlib import Path

import httpx

from tests.support.commands import BIN, CHECKOUT
from tests.support.servers import free_port, signal_family
from tests.support.website import wait_until

NODE_PASSWORD = "n0de-Pw"
_DEPLOYED = (
    "ftpcrawl",
    "spiders",
    "pipelines",
    "pyproject.toml",
    "setup.py",
    "README.md",
    "scrapy.cfg",
)


def bare_python(folder):
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for installed in Path(sysconfig.get_path("purelib")).iterdir():
        if "ftpcrawl" not in installed.name:
            (packages / installed.name).symlink_to(installed)
    python = folder / "bin/python"
    assert subprocess.run([python, "-Ic", "import ftpcrawl"], capture_output=True).returncode
    return python


class Scrapyd:
    """Each has a home of its own, as on another machine."""

    def __init__(self, folder, environment, jobs=4):
        self.folder, self._jobs = folder, jobs
        self.environment = environment | {"FTPCRAWL_HOME": str(folder / "home")}
        self.environment.pop("PYTHONPATH", None)
        self.port = free_port()
        self.name = f"http://127.0.0.1:{self.port}"
        self.url = self.name.replace("//", f"//deployer:{NODE_PASSWORD}@")

    def __enter__(self):
        self.folder.mkdir()
        settings = {"http_port": self.port, "poll_interval": 0.2, "max_proc": self._jobs}
        settings |= {"username": "deployer", "password": NODE_PASSWORD}
        config = configparser.ConfigParser()
        config.read_string((CHECKOUT / "deploy/scrapyd.conf").read_text())
        config.read_dict({"scrapyd": settings})
        with (self.folder / "scrapyd.conf").open("w") as file:
            config.write(file)
        command = [bare_python(self.folder / "venv"), "-m", "scrapyd"]
        with (self.folder / "output").open("w") as output, contextlib.ExitStack() as stack:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=output, stderr=output
            )
            stack.push(self)
            wait_until(lambda: "Site starting" in (self.folder / "output").read_text())
            self._deploy()
            stack.pop_all()
        return self

    def __exit__(self, *_):
        self.signal(signal.SIGKILL)
        self.process.wait()

    def signal(self, number):
        """To the node and all its jobs, as when its machine dies or is suspended."""
        signal_family(self.process, number)

    def ask(self, endpoint, **form):
        method, url = "POST" if form else "GET", f"{self.url}/{endpoint}"
        form = form and {"project": "ftpcrawl", **form}
        response = httpx.request(method, url, data=form or None, timeout=60, trust_env=False)
        return response.json() if endpoint.endswith(".json") else response.text

    def schedule(self, **arguments):
        return self.ask("schedule.json", spider="ftp", **arguments)["jobid"]

    def log_when_finished(self, job):
        wait_until(lambda: job in [each["id"] for each in self.ask("listjobs.json")["finished"]])
        return self.ask(f"logs/ftpcrawl/ftp/{job}.log")

    def _deploy(self):
        # From a copy, since it builds where it runs and other tests may be doing the same.
        copy = self.folder / "checkout"
        copy.mkdir()
        for name in _DEPLOYED:
            (shutil.copytree if "." not in name else shutil.copy)(CHECKOUT / name, copy / name)
        config = (copy / "scrapy.cfg").read_text().replace("http://localhost:6800", self.name)
        (copy / "scrapy.cfg").write_text(
            f"{config}username = deployer\npassword = {NODE_PASSWORD}\n"
        )
        command = [BIN / "scrapyd-deploy"]
        subprocess.run(command, cwd=copy, env=self.environment, check=True, capture_output=True)
        shutil.rmtree(copy)
