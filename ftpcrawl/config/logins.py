"""What it takes to log in, and logins from the user's .netrc file."""

import codecs
import netrc
import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.urls import HTTP, Address, account_name

Logins = dict[str, tuple[str, str, str]]  # host: user, account, password


class Login(NamedTuple):
    address: Address
    options: Options
    offered_tls: bool  # before, so the password must not go in the clear now
    may_borrow: bool = True  # a login that .netrc has for another host, to which it redirects


def read_netrc() -> Logins:
    path = Path(os.environ.get("NETRC") or "~/.netrc").expanduser()
    try:
        hosts = _parse(path.read_bytes().removeprefix(codecs.BOM_UTF8))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except netrc.NetrcParseError as error:  # its message may quote a password
        raise UsageError(f"{path} has a syntax error near line {error.lineno}.") from None
    # A `default` entry would send its password to every host that is crawled.
    return {
        host.lower(): (user, account, password)
        for host, (user, account, password) in hosts.items()
        if host != "default" and account_name(user, password)
    }


def _parse(content: bytes) -> dict[str, list[str]]:
    """The parser takes only a file's name, and only UTF-8, though a password may be any bytes."""
    with open(os.memfd_create("netrc"), "w", encoding="utf-8") as copy:
        print(content.decode("latin-1"), file=copy, flush=True)
        hosts = netrc.netrc(f"/proc/self/fd/{copy.fileno()}").hosts
    return {
        host: [(each or "").encode("latin-1").decode(errors="surrogateescape") for each in login]
        for host, login in hosts.items()
    }


def with_login(address: Address, logins: Logins) -> Address:
    """Complete an address that names no user, or a user but no password or account."""
    if address.scheme == HTTP:  # which would send it in the clear
        return address
    user, account, password = logins.get(address.host, ("", "", ""))
    if user and address.password is None and address.user in ("", user):
        address = replace(address, user=user, password=password)
    return replace(address, account=account) if user == address.user else address
