"""The address of a site is a server and an account on it. This module reads and writes URLs."""

import contextlib
import ipaddress
import posixpath
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes

from ftpcrawl.errors import UsageError

PLAIN, EXPLICIT_TLS, IMPLICIT_TLS = "ftp", "ftpes", "ftps"
_PORTS = {PLAIN: 21, EXPLICIT_TLS: 21, IMPLICIT_TLS: 990}
_NO_SECRET = ("", "ftp", "anonymous", "guest")
_SCHEME = r"[A-Za-z][\w+.-]*://"
# FTP has no queries or fragments, so `?` and `#` are part of the path, as people paste them.
_URL = re.compile(
    r"(?:(?P<scheme>[A-Za-z][\w+.-]*)://)?(?:(?P<user>[^:/]*)(?::(?P<password>[^/]*))?@)?"
    r"(?P<host>\[[^\]]*\]|[^:/@]*)(?::(?P<port>[^/]*))?(?P<path>/.*)?",
    re.DOTALL,
)
_SLASHED_PASSWORD = re.compile(rf"(?:{_SCHEME})?[\w-]+:\d*/(?!/)[^/]*@[\w-]+\.\w")
_HOST_NAME = re.compile(r"(?!-)(?:[a-z0-9_-]+\.)*[a-z0-9_-]*[a-z_-][a-z0-9_-]*")
_LINE_BREAKS = re.compile(rb"[\r\n\0]")


@dataclass(frozen=True)
class Address:
    host: str
    port: int = 21
    user: str = ""  # empty for anonymous
    scheme: str = PLAIN
    password: str | None = field(default=None, repr=False)
    account: str = field(default="", repr=False, compare=False)  # for ACCT, from .netrc

    @cached_property
    def name(self) -> str:
        """It is `host`, `host:port` or `user@host`, and is also the id of the first site there."""
        return f"{self.user}@{self._address(21)}" if self.user else self._address(21)

    @cached_property
    def url(self) -> str:
        """It is as other programs take it: no password, no path, and `ftp` for explicit TLS."""
        scheme = IMPLICIT_TLS if self.scheme == IMPLICIT_TLS else PLAIN
        account = f"{quote(self.user, safe='')}@" if self.user else ""
        return f"{scheme}://{account}{self._address(_PORTS[scheme])}"

    def with_tls_of(self, named: "Address") -> "Address":
        """Take the scheme of another name for it. A plain URL does not undo TLS."""
        return self if named.scheme == PLAIN else replace(self, scheme=named.scheme)

    def moved_to(self, named: "Address") -> "Address":
        """Return the named address, with this account and this scheme if it leaves them out."""
        scheme = self.with_tls_of(named).scheme
        port = _PORTS[scheme] if named.port == _PORTS[named.scheme] else named.port
        return replace(named, port=port, user=named.user or self.user, scheme=scheme)

    def _address(self, usual_port: int) -> str:
        host = bracketed(self.host)
        return host if self.port == usual_port else f"{host}:{self.port}"


class Location(NamedTuple):
    address: Address
    path: bytes


def bracketed(host: str) -> str:
    """Return the host as it stands in a URL, where an IPv6 address has brackets."""
    return f"[{host}]" if ":" in host and not host.startswith("[") else host


def split_urls(text: str) -> list[str]:
    """Split a list at its commas, but not at those inside a path or a password."""
    separator = rf"[,\s]+(?={_SCHEME})" if re.search(_SCHEME, text) else r"\s*,\s*"
    return [url for url in re.split(separator, text.strip(", \t\r\n")) if url]


def parse_url(text: str) -> Location:
    def malformed(cause: str) -> UsageError:
        return UsageError(f"{without_password(text)!r} is not an FTP URL: {cause}.")

    text = text.strip()
    url = _URL.fullmatch(
        f"[{text}]" if re.fullmatch(r"[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:]*", text) else text
    )
    if not url or (url["port"] == "" and not url["scheme"]):
        raise malformed("write ftp://host/path or ftp://user:password@host/path")
    scheme = (url["scheme"] or PLAIN).lower()
    if scheme not in _PORTS:
        raise malformed("it must begin with ftp://, ftpes:// or ftps://")
    port = url["port"] or str(_PORTS[scheme])
    if not _is_port(port):
        hint = " (in a password, write / as %2F)" if "@" in (url["path"] or "") else ""
        raise malformed(f"its port must be a number from 1 to 65535{hint}")
    if _SLASHED_PASSWORD.match(text):
        raise malformed("write a / in a password as %2F, or an @ in a path as %40")
    host = _normal_host(url["host"])
    if not host:
        raise malformed("its host is neither a name nor an address")
    path = unquote_to_bytes((url["path"] or "/").encode(errors="surrogateescape"))
    user = unquote(url["user"] or "")
    password = url["password"] and unquote(url["password"], errors="surrogateescape")
    if not user.isprintable() or not is_sendable(path + to_bytes(password or "")):
        raise malformed("it holds a line break or another control character")
    account = account_name(user, password)
    if user and not account:
        password = password or ""  # so that .netrc does not complete it
    address = Address(host, int(port), account, scheme, password)
    return Location(address, posixpath.normpath(b"/" + path.lstrip(b"/")))


class SiteName(NamedTuple):
    id: str
    address: Address
    path: bytes
    is_url: bool  # so it means the site that is at the address now, whichever has that id


def parse_site_name(text: str) -> SiteName:
    """Read a URL, or a site's id with an optional path. The second id at an address is `host~2`."""
    numbered = re.fullmatch(r"(?s)([^/]*)(~\d+)(/.*)?", text.strip())
    address, path = parse_url(numbered[1] + (numbered[3] or "") if numbered else text)
    site_id = address.name + (numbered[2] if numbered else "")
    return SiteName(site_id, address, path, bool(re.match(_SCHEME, text.strip())))


def parse_path(text: str) -> bytes:
    """A path on a server, given by itself. As in a URL, `%FF` stands for a byte."""
    return parse_url(f"host/{text}").path


def with_password(address: Address, password: str) -> Address:
    if not address.user:
        raise UsageError("A password needs a user; name the site as ftp://user@host.")
    if not is_sendable(to_bytes(password)):
        raise UsageError("The password holds a line break or a NUL.")
    return replace(address, password=password)


def with_account(address: Address, port: str, user: str, password: str) -> Address:
    """From the fields of a form. Those that are empty change nothing."""
    if port and not _is_port(port):
        raise UsageError("The port must be a number from 1 to 65535.")
    if not user.isprintable():
        raise UsageError("The user holds a line break or another control character.")
    account = account_name(user or address.user, password or address.password or None)
    if account and not address.user:  # the URL's empty password was for anonymous
        address = replace(address, password=address.password or None)
    address = replace(address, port=int(port or address.port), user=account)
    return with_password(address, password) if password and (address.user or not user) else address


def path_text(path: bytes) -> str:
    """For a person to edit, and for `parse_path` to read back as the same bytes."""
    text = path.decode(errors="surrogateescape")
    return re.sub(r"%|\s$|[^ -~]", _quoted_unless_plain, text)


def _quoted_unless_plain(found: re.Match[str]) -> str:
    is_plain = found[0].isprintable() and found[0] not in "% "
    return found[0] if is_plain else quote(found[0], errors="surrogateescape")


def account_name(user: str, password: str | None) -> str:
    """Empty for anonymous. Most servers take `ftp` for that too, but on some it is an account."""
    is_courtesy = password is not None and password.lower() in _NO_SECRET
    return "" if user.lower() == "anonymous" or (user.lower() == "ftp" and is_courtesy) else user


def _is_port(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,5}", text)) and 0 < int(text) < 65_536


def _normal_host(text: str) -> str | None:
    with contextlib.suppress(ValueError):
        return str(ipaddress.ip_address(text.removeprefix("[").removesuffix("]")))
    with contextlib.suppress(UnicodeError):
        name = text.removesuffix(".").encode("idna").decode().lower()
        if len(name) < 254 and _HOST_NAME.fullmatch(name):
            return name
    return None


def without_password(text: str) -> str:
    """Hide whatever could be a password in text that may be a URL, however malformed."""
    if "@" in text:
        return re.sub(r"(?s):(?!//).*@", ":***@", text)
    return re.sub(r"(?s)(?<=[^:/\[\]]):(?!/|\d{1,6}(?:/|$)).+", ":***", text)


def is_sendable(argument: bytes) -> bool:
    """A line break would end the command and begin another."""
    return not _LINE_BREAKS.search(argument)


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
