"""The address of a site is a server, an account and a base. This module reads and writes URLs."""

import contextlib
import ipaddress
import posixpath
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes

from ftpcrawl.errors import UsageError
from ftpcrawl.model.bases import NO_BASE, Base
from ftpcrawl.model.paths import ROOT, quote_path

PLAIN, EXPLICIT_TLS, IMPLICIT_TLS = "ftp", "ftpes", "ftps"
HTTP, HTTPS, SFTP = "http", "https", "sftp"
HOME = b"/~"  # the login's own folder on an SFTP server, as curl writes it


class Scheme(NamedTuple):
    port: int  # unless the URL gives one
    family: str  # the scheme of the protocol without TLS, which chooses the source
    printed_as: str | None = None  # in our URLs, if other programs do not know it
    is_scannable: bool = False  # its servers greet a scan
    usual_path: bytes = ROOT  # of a URL that has none
    has_queries: bool = False  # so `?` and `#` end a path; elsewhere people paste them as they are
    needs_login: bool = False  # with no user in the URL, the client has one of its own


SCHEMES = {
    PLAIN: Scheme(21, PLAIN, is_scannable=True),
    EXPLICIT_TLS: Scheme(21, PLAIN, printed_as=PLAIN, is_scannable=True),
    IMPLICIT_TLS: Scheme(990, PLAIN),
    HTTPS: Scheme(443, HTTP, has_queries=True),
    HTTP: Scheme(80, HTTP, has_queries=True),
    SFTP: Scheme(22, SFTP, usual_path=HOME, needs_login=True),
}
_NO_SECRET = ("", "ftp", "anonymous", "guest")
_SCHEME = r"[A-Za-z][\w+.-]*://"
_LOGIN = re.compile(
    r"(?:(?P<scheme>[A-Za-z][\w+.-]*)://)?(?:(?P<user>[^:/]*)(?::(?P<password>[^/]*))?@)?"
)
_URL = re.compile(
    _LOGIN.pattern + r"(?P<host>\[[^\]]*\]|[^:/@]*)(?::(?P<port>[^/]*))?(?P<path>/.*)?",
    re.DOTALL,
)
_SLASHED_PASSWORD = re.compile(rf"(?:{_SCHEME})?[\w-]+:\d*/(?!/)[^/]*@[\w-]+\.\w")
_HOST_NAME = re.compile(r"(?!-)(?:[a-z0-9_-]+\.)*[a-z0-9_-]*[a-z_-][a-z0-9_-]*")
_LINE_BREAKS = re.compile(rb"[\r\n\0]")


class TypedPassword(str):
    """One that was given for this run, and so does not come from .netrc or the catalogue."""


@dataclass(frozen=True)
class Address:
    host: str
    port: int = 21
    user: str = ""  # empty for anonymous
    scheme: str = PLAIN
    password: str | None = field(default=None, repr=False)
    account: str = field(default="", repr=False, compare=False)  # for ACCT, from .netrc
    base: Base = NO_BASE
    # It was typed with no scheme, so it means FTP only where nothing else is known.
    is_bare: bool = field(default=False, repr=False, compare=False)

    @property
    def family(self) -> str:
        return SCHEMES[self.scheme].family

    @property
    def is_scannable(self) -> bool:
        return SCHEMES[self.scheme].is_scannable

    @property
    def has_login(self) -> bool:
        """True if the server may show us what it does not show everybody."""
        return bool(self.user) or SCHEMES[self.scheme].needs_login

    @property
    def usual_path(self) -> bytes:
        return SCHEMES[self.scheme].usual_path

    @property
    def usual_folder(self) -> bytes:
        """The folder of the site that a URL with no path means."""
        return self.base.to_site(self.usual_path) or self.base.on_site

    @cached_property
    def server(self) -> str:
        """`host`, `host:port` or `user@host`, and after that `+scheme` unless it is FTP."""
        account = f"{self.user}@" if self.user else ""
        if self.family == PLAIN:
            return account + self._host_and_port(PLAIN)
        return f"{account}{self._host_and_port(self.scheme)}+{self.scheme}"

    @cached_property
    def name(self) -> str:
        """The server and the base's path there. No two sites have the same."""
        return self.server + self._quoted_base

    @cached_property
    def origin(self) -> str:
        """The server's URL as other programs take it: no password, and `ftp` for explicit TLS."""
        return self._origin(SCHEMES[self.scheme].printed_as or self.scheme)

    @property
    def exact_origin(self) -> str:
        """The server's URL with its own scheme, which `parse_url` reads back."""
        return self._origin(self.scheme)

    @property
    def base_url(self) -> str:
        return self.origin + self._quoted_base

    @property
    def typed_host(self) -> str:
        """The host for a form that has other fields for the port and the user."""
        host = bracketed(self.host)
        return host if self.scheme == PLAIN else f"{self.scheme}://{host}"

    def url_of(self, path: bytes) -> str:
        """Return the server's URL for a path of the site, or "" if that is outside the base."""
        if self.base == NO_BASE:
            return self.origin + quote_path(path)
        on_server = self.base.to_server(self.base.on_site if self.base.is_below(path) else path)
        return self.origin + quote_path(on_server) if on_server else ""

    def is_at(self, other: "Address") -> bool:
        """True if each path is the same file at both, whatever their passwords and TLS."""
        return (self.server, self.base) == (other.server, other.base)

    def with_tls_of(self, named: "Address") -> "Address":
        """Take the scheme of another name for it. A plain URL does not undo TLS."""
        adds_tls = named.family == self.family != named.scheme
        return replace(self, scheme=named.scheme) if adds_tls else self

    def may_move_to(self, other: "Address") -> bool:
        """Another account sees other files, but a new protocol may have no such account."""
        return self.user == other.user or self.family != other.family

    def moved_to(self, named: "Address") -> "Address":
        """Return the named address, with this account if it has none.

        A bare host keeps the scheme and the base too. A URL of the kind that we print for this
        address does not undo its TLS.
        """
        keeps_scheme = named.is_bare or named.scheme == SCHEMES[self.scheme].printed_as
        scheme = self.scheme if keeps_scheme else named.scheme
        port = SCHEMES[scheme].port if named.port == SCHEMES[named.scheme].port else named.port
        base = self.base if named.is_bare and named.base == NO_BASE else named.base
        user = named.user or self.user
        return replace(named, port=port, user=user, scheme=scheme, base=base, is_bare=False)

    @property
    def _quoted_base(self) -> str:
        return quote_path(self.base.on_server).removesuffix("/")

    def _origin(self, scheme: str) -> str:
        account = f"{quote(self.user, safe='')}@" if self.user else ""
        return f"{scheme}://{account}{self._host_and_port(scheme)}"

    def _host_and_port(self, scheme: str) -> str:
        host = bracketed(self.host)
        return host if self.port == SCHEMES[scheme].port else f"{host}:{self.port}"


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
        return UsageError(f"{without_password(text)!r} is not a usable URL: {cause}.")

    text = text.strip()
    url = _URL.fullmatch(
        f"[{text}]" if re.fullmatch(r"[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:]*", text) else text
    )
    if not url or (url["port"] == "" and not url["scheme"]):
        raise malformed("write ftp://host/path or ftp://user:password@host/path")
    scheme = (url["scheme"] or PLAIN).lower()
    if scheme not in SCHEMES:
        raise malformed("it must begin with ftp://, ftpes://, ftps://, sftp:// or http(s)://")
    port = url["port"] or str(SCHEMES[scheme].port)
    if not _is_port(port):
        hint = " (in a password, write / as %2F)" if "@" in (url["path"] or "") else ""
        raise malformed(f"its port must be a number from 1 to 65535{hint}")
    if _SLASHED_PASSWORD.match(text):
        raise malformed("write a / in a password as %2F, or an @ in a path as %40")
    host = normal_host(url["host"])
    if not host:
        raise malformed("its host is neither a name nor an address")
    quoted = url["path"] or ""
    if SCHEMES[scheme].has_queries:
        quoted, _, query = quoted.partition("#")[0].partition("?")
        if query and not quoted.endswith("/"):  # a folder's only sorts its index
            raise malformed("it has a query; write a ? in a name as %3F")
    path = unquote_to_bytes(to_bytes(quoted)) or SCHEMES[scheme].usual_path
    user = unquote(url["user"] or "")
    password = url["password"] and unquote(url["password"], errors="surrogateescape")
    if not user.isprintable() or not is_sendable(path + to_bytes(password or "")):
        raise malformed("it holds a line break or another control character")
    account = account_name(user, password, scheme)
    if user and not account:
        password = password or ""  # so that .netrc does not complete it
    password = password and TypedPassword(password)
    address = Address(host, int(port), account, scheme, password, is_bare=not url["scheme"])
    return Location(address, posixpath.normpath(b"/" + path.lstrip(b"/")))


def is_url(text: str) -> bool:
    """True if it begins with a scheme that we know."""
    scheme, separator, _ = text.partition("://")
    return bool(separator) and scheme.lower() in SCHEMES


def split_login(text: str) -> tuple[Address, str]:
    """Read the scheme, user and password before any name of a site, and return what follows."""
    text = text.strip()
    login = _LOGIN.match(text)
    assert login, "all its parts are optional"
    return parse_url(f"{login[0]}host").address, text[login.end() :]


def with_scheme(text: str, scheme: str) -> str | None:
    """Give a host or URL a scheme, or return None if its own is of another protocol or TLS."""
    own, _, rest = text.rpartition("://")
    if scheme == PLAIN:
        return text
    return f"{scheme}://{rest}" if own.lower() in ("", SCHEMES[scheme].family, scheme) else None


def parse_path(text: str) -> bytes:
    """A path on a server, given by itself. As in a URL, `%FF` stands for a byte."""
    return parse_url(f"host/{text}").path


def with_password(address: Address, password: str) -> Address:
    if not address.user:
        raise UsageError("A password needs a user; name the site as ftp://user@host.")
    if not is_sendable(to_bytes(password)):
        raise UsageError("The password holds a line break or a NUL.")
    return replace(address, password=TypedPassword(password))


def with_account(address: Address, port: str, user: str, password: str) -> Address:
    """From the fields of a form. Those that are empty change nothing."""
    if port and not _is_port(port):
        raise UsageError("The port must be a number from 1 to 65535.")
    if not user.isprintable():
        raise UsageError("The user holds a line break or another control character.")
    account = account_name(
        user or address.user, password or address.password or None, address.scheme
    )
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


def account_name(user: str, password: str | None, scheme: str = PLAIN) -> str:
    """Empty for anonymous. Most servers take `ftp` for that too, but on some it is an account."""
    if SCHEMES[scheme].needs_login:
        return user
    is_courtesy = password is not None and password.lower() in _NO_SECRET
    return "" if user.lower() == "anonymous" or (user.lower() == "ftp" and is_courtesy) else user


def has_own_password(address: Address) -> bool:
    """Return whether the login is one that an unrelated server would not accept as well."""
    return not {address.user.lower(), (address.password or "").lower()} & set(_NO_SECRET)


def _is_port(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,5}", text)) and 0 < int(text) < 65_536


def normal_host(text: str) -> str | None:
    with contextlib.suppress(ValueError):
        return str(ipaddress.ip_address(text.removeprefix("[").removesuffix("]")))
    with contextlib.suppress(UnicodeError):
        name = text.removesuffix(".").encode("idna").decode().lower()
        if len(name) < 254 and _HOST_NAME.fullmatch(name):
            return name
    return None


def without_password(text: str) -> str:
    """Hide whatever could be a password in text that may be a URL, however malformed."""
    text = re.sub(r"(?is)(https?://[^/]*/[^?]*\?).+", r"\1***", text)  # it may hold a signature
    if "@" in text:
        return re.sub(r"(?s):(?!//).*@", ":***@", text)
    return re.sub(r"(?s)(?<=[^:/\[\]]):(?!/|\d{1,6}(?:~\d+)?(?:/|$)).+", ":***", text)


def is_sendable(argument: bytes) -> bool:
    """A line break would end the command and begin another."""
    return not _LINE_BREAKS.search(argument)


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
