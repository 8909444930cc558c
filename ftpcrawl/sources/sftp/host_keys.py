"""Decide whether a server's key is trusted: by the pin if there is one, or else by known_hosts."""

import contextlib
import hashlib
from pathlib import Path
from typing import Any

from asyncssh import SSHClient, SSHClientConnectionOptions, SSHKey, SSHKnownHosts
from asyncssh.public_key import get_default_public_key_algs

from ftpcrawl.model.sites.state import Event
from ftpcrawl.model.sites.wording import pin_advice
from ftpcrawl.model.source_errors import SiteLostError

_FILES = {
    "UserKnownHostsFile": ["~/.ssh/known_hosts"],
    "GlobalKnownHostsFile": ["/etc/ssh/ssh_known_hosts"],
}
_SSH_PORT = 22


class HostKeys(SSHClient):
    """The judge of one login. A server has several keys, and shows one on each connection."""

    def __init__(self, configured: SSHClientConnectionOptions, pin: str) -> None:
        host, port = configured.host_key_alias or configured.host, configured.port
        found = _known_hosts(configured).match(host, "", None if port == _SSH_PORT else port)
        self._known, self._authorities, self._revoked, *_ = found
        self._pin = pin
        self._asks_for_known = bool(self._known or self._authorities) and not pin
        self._refused: list[SSHKey] = []
        self._refused_before = 0  # this connection

    def arguments(self) -> dict[str, Any]:
        """Return asyncssh's options for the next connection. None of them turns the check off."""
        self._refused_before = len(self._refused)
        if self._asks_for_known:
            return {"known_hosts": (self._known, self._authorities, self._revoked)}
        seen = {name for key in self._refused for name in key.sig_algorithms}
        names = [name.decode() for name in get_default_public_key_algs() if name not in seen]
        # In the order of OpenSSH, so that a message has the fingerprint that `ssh` would show.
        names.sort(key=lambda name: ("ed25519" not in name, "ecdsa" not in name))
        return {"known_hosts": ([], [], self._revoked), "server_host_key_algs": names}

    def validate_host_public_key(self, host: str, addr: str, port: int, key: SSHKey) -> bool:
        """asyncssh asks this of a key that `known_hosts` lacks, before it sends any login."""
        if self._pin in (key.get_fingerprint(), hashlib.sha256(key.public_data).hexdigest()):
            return True
        self._refused.append(key)
        return False

    def wants_another_key(self) -> bool:
        """After a failed exchange, return whether to ask the server for a key of another kind."""
        if self._asks_for_known:  # it may have none of the known kinds, and so have shown none
            self._asks_for_known = False
            return not self._refused
        return bool(self._pin) and len(self._refused) > self._refused_before

    def refusal(self) -> SiteLostError | None:
        if not self._refused:
            return None
        advice = pin_advice(self._refused[0].get_fingerprint())
        if self._pin or self._known:
            cause = f"its host key has changed, so no login was sent; {advice}"
            return SiteLostError(cause, Event.OTHER_SERVER)
        return SiteLostError(f"its host key is not known, so no login was sent; {advice}")


def _known_hosts(configured: SSHClientConnectionOptions) -> SSHKnownHosts:
    """As `ssh` does, pass over a file that is absent and a line that is damaged."""
    known = SSHKnownHosts()
    for option, usual in _FILES.items():
        names: Any = configured.config.get(option, usual)
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                for line in Path(name).expanduser().read_text("utf-8-sig", "replace").splitlines():
                    with contextlib.suppress(ValueError):
                        known.load(line)
    return known
