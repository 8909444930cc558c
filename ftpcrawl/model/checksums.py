"""Published checksums: which files hold them, and what their lines say."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Container, Iterator
from typing import NamedTuple

from ftpcrawl.model.names import NameIndex

_ALGORITHMS = {32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512"}
_NAMED = rb"(?:md5|sha-?(?:1|224|256|384|512))"
_HEX = rb"(?P<hex>[0-9a-f]{32,128})"
_MANIFESTS = [
    rb"(?:%s(?:[._-]?(?:check)?sums?)?|checksums?)(?:\.txt)?(?:\.asc)?" % _NAMED,
    rb".+[_-]%s(?:check)?sums(?:\.txt)?" % _NAMED,  # release_md5sums.txt
    rb"(?-i:.+-CHECKSUM|CHECKSUM\.SHA(?:256|512)-.+)",  # Fedora's, and FreeBSD's
]
_MANIFEST = re.compile(b"|".join(_MANIFESTS), re.IGNORECASE)
_SIDECAR = re.compile(rb"(?is)(.+)\.%s(?:sums?)?(?:\.txt)?" % _NAMED)
_FORMS = [
    re.compile(rb"(?i)\\?%s(?: [ *]|\s+)(?P<name>.+)" % _HEX),  # GNU
    re.compile(rb"(?i)\\?(?:%s|sha2-\d+) ?\((?P<name>.+)\) ?= ?%s\s*" % (_NAMED, _HEX)),  # BSD
    re.compile(rb"(?i)\s*%s\s*(?P<name>)" % _HEX),
    re.compile(rb"(?i)(?P<name>[^\t]+)\t%s\s*" % _HEX),  # a table
]
# `gpg --print-md` writes the digits in groups, and over several lines.
_GROUPED = re.compile(rb"(?m)^([^:\n]+):((?:\s{1,300}[0-9A-F]{2,8}\b(?![^ \r\n])){7,16})")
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
    content: bytes, own_name: bytes, beside: Collection[bytes], origin: str
) -> Iterator[tuple[bytes, Digest]]:
    """Yield each path that a checksum file tells of, relative to the file, with its digest.

    `beside` are the names in its folder, a subfolder's with a slash. Its lines may name files as
    its maker's disk had them.
    """
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):  # as PowerShell writes it
        content = content.decode("utf-16", "replace").encode()
    content = content.removeprefix(b"\xef\xbb\xbf")
    content = _GROUPED.sub(lambda found: b"".join(found[2].split()) + b"  " + found[1], content)
    lines = filter(None, map(_read_line, content.splitlines()))
    listed = [(name, digest) for name, digits in lines if (digest := _digest(digits, origin))]
    if not content.isascii():
        listed = _spelled_as_beside(listed, beside)
    names, subject = {name for name, _ in listed}, subject_of(own_name)
    last_parts = Counter(map(posixpath.basename, names))
    for name, digest in listed:
        last = posixpath.basename(name)
        if len(names) == 1 and subject and subject in beside and last not in beside:
            # x.fa.gz.md5 may have the digest of what the file unpacks to.
            name = name if last and subject.startswith(last + b".") else subject
        elif last in beside and last == subject:
            name = last
        elif name[:1] == b"/":
            is_beside = last in beside and last_parts[last] == 1
            name = _from_subfolder(name, beside) or (last if is_beside else name)
        for spelling in dict.fromkeys([name, name.rstrip().replace(b"\\", b"/")]):
            # A list that was made by a redirection has a line for its own empty beginning.
            if spelling and (path := posixpath.normpath(spelling)) != own_name:
                yield path, digest


def _spelled_as_beside(
    listed: list[tuple[bytes, Digest]], beside: Collection[bytes]
) -> list[tuple[bytes, Digest]]:
    """Put the folder's own bytes for each name that the list has only in another charset."""
    own = {name for path, _ in listed for name in path.split(b"/")}
    index = NameIndex({name.rstrip(b"/") for name in beside} - own)

    def spelled(name: bytes) -> bytes:
        is_there = name in beside or name + b"/" in beside
        return name if is_there else index.find(name) or name

    return [(b"/".join(map(spelled, path.split(b"/"))), digest) for path, digest in listed]


def _from_subfolder(path: bytes, beside: Container[bytes]) -> bytes | None:
    """Return the end of a path on another disk, from the last name in it that is a subfolder."""
    parts = path.split(b"/")
    starts = [at for at, part in enumerate(parts[:-1]) if part + b"/" in beside]
    return b"/".join(parts[starts[-1] :]) if starts else None


def _read_line(line: bytes) -> tuple[bytes, bytes] | None:
    found = next(filter(None, (form.fullmatch(line) for form in _FORMS)), None)
    if found and line.startswith(b"\\"):
        return re.sub(rb"\\[\\nr]", lambda each: _ESCAPES[each[0]], found["name"]), found["hex"]
    return (found["name"], found["hex"]) if found else None


def _digest(digits: bytes, origin: str) -> Digest | None:
    algorithm = _ALGORITHMS.get(len(digits))
    return Digest(algorithm, digits.decode().lower(), origin) if algorithm else None
