"""Connect and log in as `ssh` would, with no secret sent to a server that is not proved."""

import asyncio
import logging
import os
import socket
from pathlib import Path
from typing import Any

import asyncssh
from asyncssh import SSHClientConnection, SSHClientConnectionOptions
from asyncssh.public_key import load_identities

from ftpcrawl.config.logins import Login
from ftpcrawl.config.options import NO_KEY, NO_PROXY
from ftpcrawl.model.names import printable
from ftpcrawl.model.sites.state import Event
from ftpcrawl.model.source_errors import SiteLostError, TryAgainError
from ftpcrawl.model.urls import SCHEMES, to_bytes
from ftpcrawl.sources.sftp.host_keys import HostKeys

asyncssh.set_log_level(logging.WARNING)  # Scrapy would otherwise log each request

_CONNECT_SECONDS = 20
_ALWAYS: dict[str, Any] = {
    # Whatever ~/.ssh/config says, the server is lent nothing and is asked only for SFTP.
    "agent_forwarding": False,
    "x11_forwarding": False,
    "request_pty": False,
    "command": None,
    "utf8_decode_errors": "replace",
    "window": 32 * 2**20,  # more than is ever asked for at once
    "max_pktsize": 2**17,
}
_ONLY_A_PASSWORD: dict[str, Any] = {"client_keys": None, "gss_host": None, "host_based_auth": False}


async def log_in(login: Login) -> SSHClientConnection:
    """Raise SiteLostError if another try would not help, and otherwise TryAgainError."""
    try:
        arguments, host_keys = await asyncio.to_thread(_prepare, login)
    except (OSError, ValueError) as error:
        cause = f"the SSH settings or keys here cannot be used ({words_of(error)})"
        raise SiteLostError(cause, Event.PASSWORD_MISSING) from None
    while True:
        try:
            return await _connect(login, arguments | host_keys.arguments(), host_keys)
        except (asyncssh.HostKeyNotVerifiable, asyncssh.KeyExchangeFailed) as error:
            if not host_keys.wants_another_key():
                cause = f"its identity cannot be checked, so no login was sent ({words_of(error)})"
                raise host_keys.refusal() or SiteLostError(cause) from None
        except asyncssh.PermissionDenied:
            raise _refusal(login) from None
        except (asyncssh.Error, OSError, ValueError) as error:
            if "too many authentication failures" not in str(error).lower():
                raise host_keys.refusal() or TryAgainError(_failure(error)) from None
            if "password" not in arguments or arguments["client_keys"] is None:
                raise _refusal(login) from None
            arguments |= _ONLY_A_PASSWORD  # the keys had used up its tries


def words_of(error: BaseException) -> str:
    """Return the text of an error, which may be the server's, fit to be shown."""
    usual = "it timed out" if isinstance(error, TimeoutError) else "no reason was given"
    return printable(str(error)[:200]) or usual


def _prepare(login: Login) -> tuple[dict[str, Any], HostKeys]:
    address, options = login.address, login.options
    arguments = {"host": address.host, **_ALWAYS}
    if address.user:
        arguments["username"] = address.user
    if address.port != SCHEMES[address.scheme].port:
        arguments["port"] = address.port
    # An empty tuple is for ~/.ssh/config, where a jump host would be given the keys.
    arguments["config"] = None if options.ssh_key == NO_KEY else ()
    configured = SSHClientConnectionOptions(**arguments, client_keys=None)
    if not configured.config.get("Ciphers"):  # asyncssh's first choice takes thrice the time
        arguments["encryption_algs"] = "^aes128-gcm@openssh.com,aes256-gcm@openssh.com"
    if address.password:
        arguments["password"] = to_bytes(address.password)
    return arguments | _keys(options.ssh_key, configured), HostKeys(configured, options.pin)


def _keys(named: str, configured: SSHClientConnectionOptions) -> dict[str, Any]:
    """A key that has a passphrase is used through the agent. With none, the usual are tried."""
    if named == NO_KEY:
        return _ONLY_A_PASSWORD
    usual: Any = configured.config.get("IdentityFile", [])
    files = [named] if named else [name for name in usual if Path(name).expanduser().exists()]
    # A file may hold only the public half of a key that the agent has.
    pairs = asyncssh.load_keypairs(files, skip_public=True)
    if not files or not (named or configured.config.get("IdentitiesOnly")):
        return {"client_keys": pairs}
    halves = [f"{name}.pub" if os.path.exists(f"{name}.pub") else name for name in files]
    identities = [pair.public_data for pair in pairs] + [*load_identities(halves, True)]
    if not identities:
        raise ValueError(f"{files[0]} is not a key in the format of OpenSSH")
    return {"client_keys": pairs, "agent_identities": identities}


async def _connect(
    login: Login, arguments: dict[str, Any], host_keys: HostKeys
) -> SSHClientConnection:
    address, options = login.address, login.options
    if options.proxy not in ("", NO_PROXY):
        from ftpcrawl.sources.proxy import Proxy

        proxy = Proxy(options.proxy, options.timeout / 3)
        arguments = arguments | {"sock": await proxy.connect(address.host, address.port)}
    seconds = min(_CONNECT_SECONDS, options.timeout)
    return await asyncssh.connect(
        client_factory=lambda: host_keys, connect_timeout=seconds, **arguments
    )


def _refusal(login: Login) -> SiteLostError:
    if login.address.password:
        return SiteLostError("the login was refused", Event.PASSWORD_REFUSED)
    cause = "it took no key; give a password, name a key with --ssh-key, or add one to ssh-agent"
    return SiteLostError(cause, Event.PASSWORD_MISSING)


def _failure(error: Exception) -> str:
    if isinstance(error, ConnectionRefusedError):
        return "the connection was refused"
    if isinstance(error, socket.gaierror):
        return "its host name was not found"
    return f"the connection failed ({words_of(error)})"
