"""Published checksums: which files hold them, and what their lines say."""

import posixpath
import re
from collections import Counter
from collections.abc import Container, Iterator
from typing import NamedTuple

_ALGORITHMS = {32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512"}
_NAMED = rb"(?:md5|sha-?(?:1|224|256|384|512))"
_HEX = rb"(?P<hex>[0-9a-f]{32,128})"
_MANIFEST = re.compile(rb"(?i)%s(?:[._-]?(?:check)?sums?)?(?:\.txt)?|checksums?(?:\.txt)?" % _NAMED)
_SIDECAR = re.compile(rb"(?is)(.+)\.%s(?:sums?)?(?:\.txt)?" % _NAMED)
_FORMS = [
    re.compile(rb"(?i)\\?%s(?: [ *]|\s+)(?P<name>.+)" % _HEX),  # GNU
    re.compile(rb"(?i)\\?(?:%s|sha2-\d+) ?\((?P<name>.+)\) ?= ?%s\s*" % (_NAMED, _HEX)),  # BSD
    re.compile(rb"(?i)\s*%s\s*(?P<name>)" % _HEX),
]
_ESCAPES = {b"\\\\": b"\\", b"\\n": b"\n", b"\\r": b"\r"}


class Digest(NamedTuple):
    algorithm: str  # as hashlib names it
    hex: str
    origin: str  # where it was read, for people


def digest_in(reply: bytes, origin: str) -> Digest | None:
    """Return the first digest in a server's reply. Its length tells its algorithm."""
    found = re.search(rb"(?i)\b%s\b" % _HEX, reply)
    return _digest(found["hex"], origin) if found else None


def is_manifest(name: bytes) -> bool:
    return bool(_MANIFEST.fullmatch(name))


def is_checksum_file(path: bytes) -> bool:
    name = posixpath.basename(path)
    return is_manifest(name) or bool(subject_of(name))


def subject_of(name: bytes) -> bytes | None:
    """Return `x.iso` for `x.iso.md5`, and None for a name that is not of that kind."""
    found = _SIDECAR.fullmatch(name)
    return found[1] if found else None


def read_checksums(
    content: bytes, own_name: bytes, beside: Container[bytes], origin: str
) -> Iterator[tuple[bytes, Digest]]:
    """Yield each path that a checksum file tells of, relative to the file, with its digest.

    `beside` are the names in its folder. Its lines may name files as its maker's disk had them.
    """
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):  # as PowerShell writes it
        content = content.decode("utf-16", "replace").encode()
    lines = filter(None, map(_read_line, content.removeprefix(b"\xef\xbb\xbf").splitlines()))
    listed = [(name, digest) for name, digits in lines if (digest := _digest(digits, origin))]
    names, subject = {name for name, _ in listed}, subject_of(own_name)
    last_parts = Counter(map(posixpath.basename, names))
    for name, digest in listed:
        last = posixpath.basename(name)
        if len(names) == 1 and subject and subject in beside and last not in beside:
            name = subject
        elif last in beside and (last == subject or (name[:1] == b"/" and last_parts[last] == 1)):
            name = last
        for spelling in dict.fromkeys([name, name.rstrip().replace(b"\\", b"/")]):
            # A list that was made by a redirection has a line for its own empty beginning.
            if spelling and (path := posixpath.normpath(spelling)) != own_name:
                yield path, digest


def _read_line(line: bytes) -> tuple[bytes, bytes] | None:
    found = next(filter(None, (form.fullmatch(line) for form in _FORMS)), None)
    if found and line.startswith(b"\\"):
        return re.sub(rb"\\[\\nr]", lambda each: _ESCAPES[each[0]], found["name"]), found["hex"]
    return (found["name"], found["hex"]) if found else None


def _digest(digits: bytes, origin: str) -> Digest | None:
    algorithm = _ALGORITHMS.get(len(digits))
    return Digest(algorithm, digits.decode().lower(), origin) if algorithm else None
