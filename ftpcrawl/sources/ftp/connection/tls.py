"""TLS for one session (RFC 4217): its control connection, and data connections that resume it."""

import hashlib
import ipaddress
import re
import socket
from typing import cast

from OpenSSL import SSL
from OpenSSL.crypto import FILETYPE_ASN1, X509, dump_certificate
from twisted.internet.interfaces import IOpenSSLClientConnectionCreator
from zope.interface import implementer

from ftpcrawl.model.source_errors import ContactError, SiteLostError
from ftpcrawl.sources.ftp.connection.errors import FtpError

_TOO_OLD = re.compile(
    "unsupported protocol|protocol version|legacy|key too small|handshake failure"
)


@implementer(IOpenSSLClientConnectionCreator)
class Tls:
    """Completes any handshake. Whether to trust the server is asked afterwards."""

    def __init__(self, host: str, *, verify: bool, is_pinned: bool, allows_old: bool) -> None:
        self._host = host
        self._chain_is_valid = verify
        self._takes_any_certificate = not (verify or is_pinned)
        self._context = SSL.Context(SSL.TLS_CLIENT_METHOD)
        self._context.set_min_proto_version(SSL.TLS1_VERSION if allows_old else SSL.TLS1_2_VERSION)
        if allows_old:  # such servers also have short keys, SHA-1 and no RFC 5746
            self._context.set_cipher_list(b"DEFAULT:@SECLEVEL=0")
            self._context.set_options(SSL.OP_LEGACY_SERVER_CONNECT)
        self._context.set_verify(SSL.VERIFY_PEER, self._note_verification)
        if verify:
            self._context.set_default_verify_paths()
        self._control = self._connection(None)

    def clientConnectionForTLS(self, tlsProtocol: object) -> SSL.Connection:
        return self._control

    def secure_data(self, data: socket.SocketType) -> SSL.Connection:
        """vsftpd, ProFTPD and FileZilla take a resumed session as proof that this is us."""
        connection = self._connection(data)
        if session := self._control.get_session():
            connection.set_session(session)
        connection.set_connect_state()
        return connection

    @property
    def version(self) -> str:
        return self._control.get_protocol_version_name()

    @property
    def certificate(self) -> bytes | None:
        """The server's, in DER."""
        certificate = self._control.get_peer_certificate()
        return dump_certificate(FILETYPE_ASN1, certificate) if certificate else None

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.certificate).hexdigest() if self.certificate else ""

    def distrust(self) -> str | None:
        """Why the certificate fails verification, if it does."""
        import service_identity
        from service_identity.pyopenssl import verify_hostname, verify_ip_address

        if not self._chain_is_valid:
            return "is self-signed, expired or from an unknown authority"
        try:
            verify = verify_ip_address if _is_address(self._host) else verify_hostname
            verify(self._control, self._host)
        except (service_identity.VerificationError, service_identity.CertificateError, ValueError):
            return "is for another host"
        return None

    def _connection(self, over: socket.SocketType | None) -> SSL.Connection:
        connection = SSL.Connection(self._context, cast(socket.socket | None, over))
        if not _is_address(self._host):
            connection.set_tlsext_host_name(self._host.encode())
        return connection

    def _note_verification(
        self, connection: SSL.Connection, certificate: X509, _: int, depth: int, passed: int
    ) -> bool:
        if connection is self._control:
            self._chain_is_valid = self._chain_is_valid and bool(passed)
            return True
        # A data connection that resumes no session must show the same certificate.
        known = self._control.get_peer_certificate(as_cryptography=True)
        return self._takes_any_certificate or depth > 0 or certificate.to_cryptography() == known


def handshake_error(cause: BaseException | None) -> ContactError:
    """Return the failure of a handshake in plain words. OpenSSL gives a list of tuples."""
    stack = cause.args[0] if isinstance(cause, SSL.Error) and cause.args else None
    reason = stack[0][-1] if isinstance(stack, list) and stack else "the server hung up"
    if _TOO_OLD.search(reason):
        return SiteLostError(
            f"its TLS is too old to be safe ({reason}), so no login was sent; to use it all the "
            "same, add --allow-old-tls (under Scrapy, -a allow_old_tls=yes)"
        )
    return FtpError(f"the TLS handshake failed ({reason})")


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
