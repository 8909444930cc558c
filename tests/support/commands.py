"""Run the project's commands as a user does."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from ftpcrawl.catalog.db.embedded.packages import cached, unpack_conda
from tests.support import forking

CHECKOUT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
_SECONDS = 120
_MONGOSH = "mongosh@2.12.0"


class Outcome(subprocess.CompletedProcess):
    def checked(self, status):
        assert "Traceback" not in (self.stderr or ""), self.stderr
        assert status is None or self.returncode == status, self.stderr
        return self

    @property
    def rows(self):
        return [json.loads(line) for line in self.stdout.split("\n") if line]

    @property
    def entries(self):
        """As `trees.on_disk` gives them. The raw path comes from the row's URL."""
        rows = self.rows
        found = {unquote_to_bytes(urlsplit(r["url"]).path): (r["type"], r["size"]) for r in rows}
        assert len(found) == len(rows), "an entry was given twice"
        return found


class Commands:
    def __init__(self, environment):
        self.environment = environment

    def start(self, program, *arguments, **more):
        options = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "stdin": subprocess.DEVNULL,
        }
        return subprocess.Popen(
            [BIN / program, *map(str, arguments)],
            cwd=CHECKOUT if program == "scrapy" else self.environment["HOME"],
            env=self.environment,
            encoding="utf-8",
            **options | more,
        )

    def finish(self, process, status=0, seconds=_SECONDS):
        with process:
            try:
                stdout, stderr = process.communicate(timeout=seconds)
            finally:
                process.kill()
        return Outcome(process.args, process.returncode, stdout, stderr).checked(status)

    def __call__(self, *arguments, status=0):
        """Run ftpcrawl to its end. `start` runs the installed program, with its own imports."""
        words = list(map(str, arguments))
        return Outcome(words, *forking.run(words, self.environment, _SECONDS)).checked(status)

    def scrapy(self, *arguments, status=0):
        return self.finish(self.start("scrapy", "crawl", "ftp", *arguments), status)

    def list(self, *arguments, status=0):
        return self("list", "--format=jsonl", *arguments, status=status)

    def search(self, *arguments):
        return sorted(row["name"] for row in self("search", "--format=jsonl", *arguments).rows)


def mongosh_path():
    """A PATH with MongoDB's own shell on it, from npm."""
    path = os.environ["PATH"]
    if not shutil.which("npm"):
        node = cached("nodejs", lambda prefix: unpack_conda(["nodejs >=20"], "conda-forge", prefix))
        path = f"{node}/bin:{path}"

    def install(folder):
        command = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", folder, _MONGOSH]
        subprocess.run(command, env=os.environ | {"PATH": path}, check=True, capture_output=True)

    return f"{cached(_MONGOSH, install)}/node_modules/.bin:{path}"
