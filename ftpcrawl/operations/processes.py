"""Start another of ftpcrawl's commands, with this process's database."""

import os
import subprocess
import sys
from pathlib import Path

from ftpcrawl.config.options import Options

Process = subprocess.Popen[bytes]


def log_path(options: Options, name: str) -> Path:
    return options.home_folder / "logs" / f"{name}.log"


def spawn(options: Options, log_name: str, *arguments: str) -> Process:
    """Start a command. Its output replaces the last log of that name, so logs do not grow."""
    chosen = {"HOME": options.home_folder, "MONGO_URI": options.mongo_uri}
    chosen["MONGO_DATABASE"] = options.database_name
    path = log_path(options, log_name)
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with path.open("wb") as log:
        return subprocess.Popen(
            # -P: nothing in the working directory may stand in for a module.
            [sys.executable, "-P", "-m", "ftpcrawl", *arguments],
            env=os.environ | {f"FTPCRAWL_{name}": str(value) for name, value in chosen.items()},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            process_group=0,  # Ctrl-C is for the parent, which ends its children once
        )


def last_line(path: Path) -> str:
    lines = path.read_text(errors="replace").splitlines()
    return next((line[:300] for line in reversed(lines) if line.startswith("ftpcrawl: ")), "")
