"""Published checksums: which files hold them, and what their lines say."""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

SHA256 = "sha256"
SUMS = ("sum", "sum -s", "cksum")  # these programs print two numbers, and no digits of a hash
# A digest's length leaves several algorithms. The likeliest comes first.
_BY_DIGITS = {
    32: ("md5", "blake2b-128"),
    40: ("sha1", "blake2b-160"),
    56: ("sha224", "sha3-224", "sha512-224", "blake2b-224"),
    64: (SHA256, "sha3-256", "blake2b-256", "blake2s-256", "sha512-256"),
    96: ("sha384", "sha3-384", "blake2b-384"),
    128: ("sha512", "blake2b-512", "sha3-512"),
}
_NAMED = rb"(?:md5|sha-?(?:1|224|256|384|512)|sha3(?:-?\d{3})?|blake2[bs]?(?:-\d{3})?)"
_HEX = rb"(?P<hex>[0-9a-fA-F]{32,128})"
_MANIFESTS = [
    rb"(?:%s(?:[._-]?(?:check)?sums?)?|checksums?|b2sums?|digests)(?:\.txt)?(?:\.asc)?" % _NAMED,
    rb".+[_-]%s(?:check)?sums(?:\.txt)?" % _NAMED,  # release_md5sums.txt
    rb"(?-i:.+-CHECKSUM|CHECKSUM\.SHA(?:256|512)-.+)",  # Fedora's, and FreeBSD's
]
_MANIFEST = re.compile(b"|".join(_MANIFESTS), re.IGNORECASE)
_SIDECAR = re.compile(
    rb"(?is)(.+)\.(?:%s(?:sums?)?|b2(?:sums?)?|digests(?:\.asc)?)(?:\.txt)?" % _NAMED
)
_PARTS_OF_NAMES = (b"md5", b"sha", b"sum", b"b2", b"blake", b"digests")
_FORMS = [
    re.compile(rb"\\?%s(?: [ *]|\s+)(?P<name>.+)" % _HEX),  # GNU
    re.compile(rb"\\?(?P<tag>[\w/-]+) ?\((?P<name>.+)\) ?= ?%s\s*" % _HEX),  # BSD
    re.compile(rb"\s*%s\s*(?P<name>)" % _HEX),
    re.compile(rb"(?P<name>[^\t]+)\t%s\s*" % _HEX),  # a table
]
_SUM = re.compile(rb" *(\d{1,10}) +(\d{1,19}) (.+)")  # as Ensembl's CHECKSUMS have them
_SECTION = re.compile(rb"# ([\w-]+) HASH\s*")  # of Gentoo's DIGESTS
# `gpg --print-md` writes the digits in groups, and over several lines.
_GROUPED = re.compile(rb"(?m)^([^:\n]+):((?:\s{1,300}[0-9A-F]{2,8}\b(?![^ \r\n])){7,16})")
_ESCAPES = {b"\\\\": b"\\", b"\\n": b"\n", b"\\r": b"\r"}
_LONGEST_LINE = 8_192  # bytes


class Digest(NamedTuple):
    algorithm: str  # the likeliest, of those that it may be of
    hex: str  # or the two numbers of one of SUMS
    origin: str  # where it was read, for people

    @property
    def algorithms(self) -> tuple[str, ...]:
        """All that it may be of. A list's name or tag is only its maker's word."""
        return SUMS if self.algorithm in SUMS else _BY_DIGITS[len(self.hex)]


class Line(NamedTuple):
    name: bytes  # as the disk of the list's maker had it
    algorithm: str
    hex: str


def digest_in(reply: bytes, origin: str) -> Digest | None:
    """Return the first digest in a server's reply."""
    found = re.search(rb"\b%s\b" % _HEX, reply)
    algorithms = found and _BY_DIGITS.get(len(found["hex"]))
    return (
        Digest(algorithms[0], found["hex"].decode().lower(), origin)
        if found and algorithms
        else None
    )


def may_name_checksum_file(names: bytes) -> bool:
    """Return False if none of these names is a checksum file's. It takes a folder's all at once."""
    names = names.lower()
    return any(part in names for part in _PARTS_OF_NAMES)


def is_checksum_file(path: bytes) -> bool:
    name = path.rpartition(b"/")[2]
    return bool(_MANIFEST.fullmatch(name) or _SIDECAR.fullmatch(name))


def subject_of(name: bytes) -> bytes | None:
    """Return `x.iso` for `x.iso.md5`, and None for a name that is not of that kind."""
    found = _SIDECAR.fullmatch(name)
    return found[1] if found else None


def read_lines(blocks: Iterable[bytes], own_name: bytes) -> Iterator[list[Line]]:
    """Yield the lines of a checksum file that have a digest of a known kind, block by block."""
    ending = own_name.removeprefix(subject_of(own_name) or b"")
    usual = {n: _named_in(ending, n) or each[0] for n, each in _BY_DIGITS.items()}
    section = None
    for block in _whole_lines(_as_bytes_of_names(blocks)):
        if b":" in block:
            block = _GROUPED.sub(lambda found: b"".join(found[2].split()) + b"  " + found[1], block)
        lines = []
        for line in block.splitlines():
            if found := _match(line):
                name, digits = found["name"], found["hex"]
                if line[0] == ord("\\"):
                    name = re.sub(rb"\\[\\nr]", lambda each: _ESCAPES[each[0]], name)
                tag = found["tag"] if found.re is _FORMS[1] else section
                if algorithm := _named_in(tag, len(digits)) if tag else usual.get(len(digits)):
                    lines.append(Line(name, algorithm, digits.decode().lower()))
            elif found := _SUM.fullmatch(line):
                lines.append(Line(found[3], SUMS[0], f"{int(found[1])} {int(found[2])}"))
            elif found := _SECTION.fullmatch(line):
                section = found[1]
        yield lines


def _match(line: bytes) -> re.Match[bytes] | None:
    for form in _FORMS if len(line) <= _LONGEST_LINE else ():
        if found := form.fullmatch(line):
            return found
    return None


def _named_in(text: bytes, digits: int) -> str | None:
    """Return the algorithm that a tag or a file's name gives to a digest of this length."""
    plain = re.sub(rb"[\W_]", b"", text.lower().replace(b"sha2-", b"sha")).decode()
    plain = re.sub(r"^b2|blake2(?!s(?!um))b?", "blake2b", plain).replace("t256", "256")
    for algorithm in _BY_DIGITS.get(digits, ()):
        family, _, bits = algorithm.partition("-")
        if re.search(rf"{family}(?:{bits})?(?!\d)", plain):
            return algorithm
    return None


def _as_bytes_of_names(blocks: Iterable[bytes]) -> Iterator[bytes]:
    rest = iter(blocks)
    first = next(rest, b"")
    blocks = itertools.chain([first.removeprefix(codecs.BOM_UTF8)], rest)
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell writes it
        return map(str.encode, codecs.iterdecode(blocks, "utf-16", "replace"))
    return blocks


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the same bytes, cut only between lines. A file of one block stays in one piece."""
    held = b""
    for block in blocks:
        if held:
            end = max(held.rfind(b"\n"), held.rfind(b"\r")) + 1
            yield held[:end]
            held = held[end:][: _LONGEST_LINE + 1]
        held += block
    yield held
