"""The URLs that are asked for, and those that a server names in links and redirects."""

import posixpath
from typing import NamedTuple
from urllib.parse import quote, unquote, unquote_to_bytes, urljoin, urlsplit

from ftpcrawl.model.paths import quote_path
from ftpcrawl.model.urls import HTTP, HTTPS, SCHEMES, bracketed, normal_host

_KEPT = "%/?:@!$&'()*+,;=[]"  # RFC 3986, section 2.2. A signature holds for one spelling only.


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @property
    def authority(self) -> str:
        host = bracketed(self.host)
        return host if self.port == SCHEMES[self.scheme].port else f"{host}:{self.port}"

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}"


class Url(NamedTuple):
    """Messages may name only its origin, since the rest can hold a signature."""

    origin: Origin
    target: str  # the path and the query, as they are sent
    login: tuple[str, str] | None = None  # the user and password that were written in it

    def __repr__(self) -> str:
        return f"{self.origin}/..."

    @property
    def text(self) -> str:
        return f"{self.origin}{self.target}"

    @property
    def quoted_path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def names(self) -> list[bytes]:
        """Those in its path, decoded."""
        return [decoded_name(name) for name in self.quoted_path.split("/") if name]

    @property
    def path(self) -> bytes:
        return posixpath.join(b"/", *self.names)

    @property
    def has_slash(self) -> bool:
        return self.quoted_path.endswith("/")

    def below(self, path: bytes) -> "Url":
        """Return the URL of a path in this folder. The path begins with a slash."""
        return Url(self.origin, self.quoted_path.rstrip("/") + quote_path(path))

    def resolve(self, reference: str | bytes) -> "Url | None":
        """Return where a link or a redirect leads, or None if that is no web address."""
        try:
            parts = urlsplit(urljoin(self.text, quote(reference.strip(), safe=_KEPT + "#")))
            host, port = normal_host(unquote(parts.hostname or "")), parts.port
        except ValueError:
            return None
        if parts.scheme not in (HTTP, HTTPS) or not host:
            return None
        origin = Origin(parts.scheme, host, port or SCHEMES[parts.scheme].port)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        login = unquote(parts.username or ""), unquote(parts.password or "")
        return Url(origin, target, login if parts.username else None)

    def as_python_spells_it(self) -> "Url | None":
        """Return the other spelling of a path that is not UTF-8. See `decoded_name`."""
        path = unquote_to_bytes(self.quoted_path)
        other = path.decode(errors="surrogateescape").encode(errors="surrogatepass")
        return Url(self.origin, quote_path(other)) if other != path else None


def decoded_name(quoted: str) -> bytes:
    """Python's server writes each byte that is not UTF-8 as an encoded surrogate."""
    name = unquote_to_bytes(quoted)
    if b"\xed" in name:
        try:
            return name.decode(errors="surrogatepass").encode(errors="surrogateescape")
        except UnicodeError:
            pass
    return name
