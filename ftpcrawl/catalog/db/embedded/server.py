"""Start and stop the private mongod.

It opens no TCP port. It listens on a Unix socket in a folder that only its owner can enter,
which keeps out other hosts and other users without a password.
"""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from urllib.parse import quote

from ftpcrawl.catalog.db.embedded.program import mongod_command
from ftpcrawl.config.options import Options
from ftpcrawl.errors import FtpcrawlError

# A socket's path is limited to about 100 bytes, and mongod splits the option at commas.
_USABLE_SOCKET = re.compile(r"[\w/.-]{1,100}", re.ASCII)
_START_SECONDS = 300  # recovery after a crash can be long
_POLL_SECONDS = 0.05
_LEAST_FREE_BYTES = 100 * 2**20  # one file of its journal


class EmbeddedServer:
    def __init__(self, options: Options) -> None:
        self._options = options
        self.folder = options.home_folder / "mongodb"
        self._log = self.folder / "mongod.log"
        self._socket = self.folder / "mongod.sock"
        if not _USABLE_SOCKET.fullmatch(str(self._socket)):
            name = hashlib.sha256(os.fsencode(self.folder)).hexdigest()[:16]
            self._socket = Path(f"/tmp/ftpcrawl-{os.getuid()}/{name}.sock")

    @property
    def uri(self) -> str:
        return f"mongodb://{quote(str(self._socket), safe='')}/{self._options.database_name}"

    def pid(self) -> int | None:
        """The server holds a lock for as long as it lives, so a reused id cannot mislead."""
        try:
            with (self.folder / "pid").open() as file:
                return None if _try_lock(file, fcntl.LOCK_SH) else int(file.read() or 0)
        except FileNotFoundError:
            return None

    def has_crashed(self) -> bool:
        """A clean shutdown empties its lock file."""
        lock = self.folder / "data/mongod.lock"
        return self.pid() is None and lock.exists() and lock.stat().st_size > 0

    def is_emulated(self) -> bool:
        with contextlib.suppress(OSError):
            return "qemu" in Path(f"/proc/{self.pid()}/exe").readlink().name
        return False

    def disk_trouble(self) -> str:
        """A sentence, if the disk is full: the server then aborts, and cannot even log why."""
        is_full = shutil.disk_usage(self.folder).free < _LEAST_FREE_BYTES
        return f" The disk of {self.folder} is full; free some space." if is_full else ""

    def start(self) -> None:
        """Return once it takes connections, whoever started it."""
        try:
            for folder in (self.folder, self._socket.parent):
                _make_private(folder)
            with self._turn():
                was_running = self.pid() is not None
                if not (was_running and self._wait_until_listening()):
                    self._spawn()
                    if not self._wait_until_listening():
                        raise FtpcrawlError(f"The embedded MongoDB did not start: {self._cause()}")
        except OSError as error:
            raise FtpcrawlError(f"The embedded MongoDB could not be set up: {error}.") from error

    def stop(self) -> bool:
        """Return whether it was running."""
        if self.pid() is None:
            return False
        with self._turn():
            if pid := self.pid():
                os.kill(pid, signal.SIGTERM)
                with (self.folder / "pid").open() as file:
                    fcntl.flock(file, fcntl.LOCK_SH)
        return True

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with (self.folder / "start.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _spawn(self) -> None:
        command = mongod_command(self._options)
        (self.folder / "data").mkdir(exist_ok=True)
        self._socket.unlink(missing_ok=True)
        command += [
            f"--dbpath={self.folder / 'data'}",
            f"--bind_ip={self._socket}",
            "--nounixsocket",  # the usual one, in /tmp
            "--quiet",
            "--slowms=60000",  # with `quiet`, keeps the log small over months
            "--setParameter=diagnosticDataCollectionEnabled=false",
        ]
        with (self.folder / "pid").open("w") as pid_file, self._log.open("w") as log:
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                pass_fds=[pid_file.fileno()],
                start_new_session=True,
            )
            pid_file.write(str(self._process.pid))

    def _wait_until_listening(self) -> bool:
        """False if it exits first."""
        deadline = time.monotonic() + _START_SECONDS
        while self.pid() is not None:
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(str(self._socket)) == 0:
                    return True
            if time.monotonic() > deadline:
                raise FtpcrawlError(f"The embedded MongoDB does not answer; see {self._log}.")
            time.sleep(_POLL_SECONDS)
        return False

    def _cause(self) -> str:
        cause = "it gave no reason"
        for line in reversed(self._log.read_text(errors="replace").splitlines()):
            try:
                record = json.loads(line)
                if record["s"] in "FE":
                    cause = f"{record['msg']} {record.get('attr', '')}"
            except (ValueError, TypeError, KeyError):
                cause = line or cause
        return f"{cause[:300].strip()} (see {self._log}).{self.disk_trouble()}"


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _make_private(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise FtpcrawlError(f"{folder} belongs to another user; run ftpcrawl as that user.")
    if stat.S_IMODE(folder.stat().st_mode) != 0o700:
        folder.chmod(0o700)
