"""Start another of ftpcrawl's commands with this process's database, and tell processes apart."""

import functools
import logging
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from ftpcrawl.config.options import Options, as_variables

logger = logging.getLogger("ftpcrawl")
Process = subprocess.Popen[bytes]


@functools.cache
def boot_id() -> str:
    """Return the text that is the same for all processes until the machine is restarted."""
    return Path("/proc/sys/kernel/random/boot_id").read_text()


def log_path(options: Options, name: str) -> Path:
    return options.home_folder / "logs" / f"{name}.log"


def python_environment() -> dict[str, str]:
    """Return one in which another interpreter finds this very package, even in scrapyd's egg."""
    here = str(Path(__file__).parents[1])
    paths = [os.environ.get("PYTHONPATH", "")]
    if here != sysconfig.get_path("purelib"):
        paths.insert(0, here)
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def spawn(
    options: Options, log_name: str, *arguments: str, stdin: int = subprocess.DEVNULL
) -> Process:
    """Start a command. Its output replaces the last log of that name, so logs do not grow."""
    chosen = {"home": options.home_folder, "mongo_uri": options.mongo_uri, "key": options.key}
    variables = as_variables(chosen | {"mongo_database": options.database_name})
    path = log_path(options, log_name)
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with path.open("wb") as log:
        return subprocess.Popen(
            # -P: nothing in the working directory may stand in for a module.
            [sys.executable, "-P", "-m", "ftpcrawl", *arguments],
            env=python_environment() | variables,
            stdin=stdin,
            stdout=log,
            stderr=log,
            process_group=0,  # Ctrl-C is for the parent, which ends its children once
        )


def run_watches(options: Options) -> str | None:
    """Deliver what a crawl by hand has brought. If that fails, log the cause and return it."""
    process = spawn(options, name := "watches-by-hand", "watch", "run")
    if not (status := process.wait()):
        return None
    cause = log_path(options, name).read_text(errors="replace").strip()
    logger.warning("%s", cause := cause or f"The watches ended with the status {status}.")
    return cause


def last_line(path: Path) -> str:
    lines = path.read_text(errors="replace").splitlines()
    return next((line[:300] for line in reversed(lines) if line.startswith("ftpcrawl: ")), "")
