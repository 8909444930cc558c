"""What a source has learnt of its server, in terms that need no knowledge of its protocol."""

from typing import Any, NamedTuple

from ftpcrawl.model.sites.state import Contact

_LONGEST_GREETING, _LARGEST_CERTIFICATE = 2_000, 16_000  # bytes


class Traits(NamedTuple):
    """What a server can do, as its behaviour has shown. None means that it is not known."""

    method: str | None = None  # of listing
    pipelining: bool | None = None  # many requests take one round trip
    data_mode: str | None = None
    login_limit: int | None = None
    tls: bool | None = None  # its connections are encrypted
    utc_offset_minutes: int | None = None  # of the times in its listings
    by_path: bool | None = None  # it lists a folder that it does not let anyone enter
    time_zone: str | None = None  # the name of one that fits the times in its listings
    shows_dot_files: bool | None = None

    def fields(self) -> dict[str, Any]:
        """Return them as they are stored and shown, which is not at all before a first listing."""
        fields = self._asdict() if self.method else {}
        for name in ("by_path", "time_zone", "shows_dot_files"):  # which few servers have
            if not fields.get(name):
                fields.pop(name, None)
        return fields


class Handshake(NamedTuple):
    """What a server shows of itself before any login."""

    greeting: bytes = b""  # as it was sent; of HTTP the Server header, and of SSH the version
    encryption: str | None = None  # such as TLSv1.3; None if the connection had none
    certificate: bytes | None = None  # in DER
    host_key: str | None = None  # its kind and its fingerprint

    def limited(self) -> "Handshake":
        """Return it at a size that can be stored."""
        fits = len(self.certificate or b"") <= _LARGEST_CERTIFICATE
        certificate = self.certificate if fits else None
        return self._replace(greeting=self.greeting[:_LONGEST_GREETING], certificate=certificate)


class Findings(NamedTuple):
    """What has come of a source's contacts so far."""

    contact: Contact | None = None  # None if nothing has been tried, or there is no server
    has_logged_in: bool = False
    greeting: str | None = None  # the part of it that does not vary
    offers_tls: bool = False
    tells_sizes: bool = False  # so a link whose size it does not tell leads to no file
    hides_links: bool = False  # its listings may show a link as what it leads to
    traits: Traits = Traits()
    most_links: int | None = None  # that it follows in one path, if it never tells where it is
    files_per_connection: int = 1  # small ones, that can be under way at once
    handshake: Handshake = Handshake()
    has_borrowed_login: bool = False  # at another host, from .netrc
