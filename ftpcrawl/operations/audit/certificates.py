"""Read a certificate that a server has shown."""

import hashlib
from datetime import datetime
from typing import NamedTuple

from cryptography import x509

from ftpcrawl.model.clock import now

_LONGEST_NAME = 300


class Certificate(NamedTuple):
    subject: str | None = None
    issuer: str | None = None
    expires: datetime | None = None
    fingerprint: str | None = None  # as `--pin` takes it
    faults: str | None = None  # any of `self-signed` and `expired`, or `unreadable`


def read_certificate(der: bytes) -> Certificate:
    fingerprint = hashlib.sha256(der).hexdigest()
    try:
        parsed = x509.load_der_x509_certificate(der)
        subject, issuer = parsed.subject.rfc4514_string(), parsed.issuer.rfc4514_string()
        expires = parsed.not_valid_after_utc
    except (ValueError, TypeError, x509.InvalidVersion):
        return Certificate(fingerprint=fingerprint, faults="unreadable")
    faults = {"self-signed": subject == issuer, "expired": expires < now()}
    found = ", ".join(fault for fault, is_so in faults.items() if is_so) or None
    return Certificate(subject[:_LONGEST_NAME], issuer[:_LONGEST_NAME], expires, fingerprint, found)
