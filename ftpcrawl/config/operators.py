"""The website's logins. They are a file in the home, so they work while MongoDB does not."""

import hashlib
import json
import re
import time

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from ftpcrawl.config.options import Options
from ftpcrawl.config.privatefile import write_private
from ftpcrawl.errors import UsageError
from ftpcrawl.model.urls import to_bytes

_SHORTEST_PASSWORD = 8
_hasher = PasswordHasher()


class Operators:
    def __init__(self, options: Options) -> None:
        self._path = options.home_folder / "operators.json"
        self._logouts = options.home_folder / "logouts"

    def names(self) -> list[str]:
        return sorted(self._read())

    def add(self, name: str, password: str) -> None:
        if not re.fullmatch(r"[\w.@-]{1,64}", name):
            raise UsageError("A name is up to 64 letters, digits, dots, dashes and underscores.")
        if len(password) < _SHORTEST_PASSWORD:
            raise UsageError(f"The password must have {_SHORTEST_PASSWORD} characters or more.")
        self._write(self._read() | {name: _hasher.hash(to_bytes(password))})

    def remove(self, name: str) -> None:
        hashes = self._read()
        if not hashes.pop(name, None):
            raise UsageError("There is no such operator; see `ftpcrawl operators list`.")
        self._write(hashes)

    def verify(self, name: str, password: str) -> bool:
        stored = self._read().get(name)
        if not stored:
            _hasher.hash("")  # as slow as a check, so the time does not tell which names exist
            return False
        try:
            return _hasher.verify(stored, to_bytes(password))
        except (VerificationError, InvalidHashError):
            return False

    def stamp(self, name: str) -> str | None:
        """It changes with the password, which ends that operator's sessions."""
        stored = self._read().get(name)
        return stored and hashlib.sha256(stored.encode()).hexdigest()[:32]

    def end_session(self, until: float) -> None:
        """A session is known by when it would expire. It is remembered until then."""
        write_private(self._logouts / str(until), b"")
        for ended in self.ended_sessions():
            if ended < time.time():
                (self._logouts / str(ended)).unlink(missing_ok=True)

    def ended_sessions(self) -> set[float]:
        return {float(logout.name) for logout in self._logouts.glob("[0-9]*")}

    def has_ended(self, until: float) -> bool:
        return until < time.time() or (self._logouts / str(until)).exists()

    def _read(self) -> dict[str, str]:
        try:
            return dict(json.loads(self._path.read_bytes()))
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError):
            raise UsageError(
                f"{self._path} is damaged; delete it and add the logins again."
            ) from None

    def _write(self, hashes: dict[str, str]) -> None:
        write_private(self._path, json.dumps(hashes, indent=2).encode())
