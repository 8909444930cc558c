"""Start and stop the private mongod.

It opens no TCP port. It listens on a Unix socket in a folder that only its owner can enter,
which keeps out other hosts and other users without a password.
"""

import contextlib
import fcntl
import hashlib
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO
from urllib.parse import quote

from ftpcrawl.catalog.db.embedded.failure import cause_of_exit
from ftpcrawl.catalog.db.embedded.program import DEFAULT_VERSION, mongod_command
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
        self._stop_mark = self.folder / "stopped"
        # The server locks both and each names it, so either can be deleted. The first is ours,
        # and is held from the start; mongod takes the second once it has loaded.
        self._pid_files = (self.folder / "pid", self.folder / "data/mongod.lock")
        self._socket = self.folder / "mongod.sock"
        if not _USABLE_SOCKET.fullmatch(str(self._socket)):
            name = hashlib.sha256(os.fsencode(self.folder)).hexdigest()[:16]
            self._socket = Path(f"/tmp/ftpcrawl-{os.getuid()}/{name}.sock")

    @property
    def uri(self) -> str:
        return f"mongodb://{quote(str(self._socket), safe='')}/{self._options.database_name}"

    def pid(self) -> int | None:
        """The server holds a lock for as long as it lives, so a reused id cannot mislead."""
        for path in self._pid_files:
            with contextlib.suppress(FileNotFoundError), path.open() as file:
                if not _try_lock(file, fcntl.LOCK_SH):
                    return int(file.read().strip() or 0)
        return None

    def has_data(self) -> bool:
        return (self.folder / "data").exists()

    def is_lost(self) -> bool:
        """Return whether it has ended or cannot be reached, although `stop` was not called."""
        if self._stop_mark.exists() or not self.has_data():
            return False
        with self._turn():  # a start or a stop may be under way
            is_reachable = self.pid() is not None and self._socket.is_socket()
            return not is_reachable and not self._stop_mark.exists()

    def is_emulated(self) -> bool:
        with contextlib.suppress(OSError):
            return "qemu" in Path(f"/proc/{self.pid()}/exe").readlink().name
        return False

    def disk_trouble(self) -> str:
        """A sentence, if the disk is full: the server then aborts, and cannot even log why."""
        is_full = shutil.disk_usage(self.folder).free < _LEAST_FREE_BYTES
        return f" The disk of {self.folder} is full; free some space." if is_full else ""

    def start(self, *, unless_stopped: bool = False) -> None:
        """Return once it takes connections, whoever started it."""
        try:
            for folder in (self.folder, self._socket.parent):
                _make_private(folder)
            with self._turn():
                if unless_stopped and self._stop_mark.exists():
                    return
                self._stop_mark.unlink(missing_ok=True)
                if self.pid() and not self._socket.is_socket():
                    # mongod makes its socket only as it starts.
                    print("The embedded MongoDB has no socket; restarting it.", file=sys.stderr)
                    self._end()
                if not self._wait_until_listening():
                    self._launch()
        except OSError as error:
            raise FtpcrawlError(f"The embedded MongoDB could not be set up: {error}.") from error

    def stop(self) -> bool:
        """Return whether it was running. It stays stopped until a command needs it."""
        if not self.folder.exists():
            return False
        with self._turn():
            with contextlib.suppress(OSError):  # a full disk must not prevent the stop
                self._stop_mark.touch()
            was_running = self.pid() is not None
            self._end()
        return was_running

    def _end(self) -> None:
        if pid := self.pid():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
        for path in self._pid_files:
            with contextlib.suppress(FileNotFoundError), path.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH)

    def _launch(self) -> None:
        """The version is remembered with the data, which another may be unable to open."""
        record = self.folder / "version"
        version = self._options.mongodb_version or (
            record.read_text() if record.exists() else DEFAULT_VERSION
        )
        process = self._spawn(mongod_command(replace(self._options, mongodb_version=version)))
        if not self._wait_until_listening(process):
            cause = cause_of_exit(self._log.read_text(errors="replace"), process.wait())
            raise FtpcrawlError(
                f"The embedded MongoDB did not start: {cause} (see {self._log})."
                f"{self.disk_trouble()}"
            )
        if not self._options.mongod:
            record.write_text(version)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with (self.folder / "start.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _spawn(self, command: list[str]) -> subprocess.Popen[bytes]:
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
        with self._pid_files[0].open("w") as pid_file, self._log.open("w") as log:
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
        return self._process

    def _wait_until_listening(self, child: subprocess.Popen[bytes] | None = None) -> bool:
        """Return False if it is not running, or exits first."""
        deadline = time.monotonic() + _START_SECONDS
        while self.pid() is not None or (child and child.poll() is None):
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(str(self._socket)) == 0:
                    return True
            if time.monotonic() > deadline:
                raise FtpcrawlError(f"The embedded MongoDB does not answer; see {self._log}.")
            time.sleep(_POLL_SECONDS)
        return False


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
