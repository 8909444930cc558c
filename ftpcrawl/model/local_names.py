"""What a server's names become on the local disk: readable UTF-8 that stays where it is put."""

import posixpath
import re
import unicodedata
from collections.abc import Sequence
from hashlib import blake2b

from ftpcrawl.model.names import decode

MARK = b"~"  # begins what `marked` adds to a name
_LONGEST_NAME = 255  # bytes
_LONGEST_ENDING = 24
_PARTIAL = re.compile(rb"\.ftpcrawl-[0-9a-f]{24}\.part")
_ODD_START = re.compile(rb"/[./]")
_ENDING = re.compile(rb"(?:\.[A-Za-z][A-Za-z0-9]{0,7}){0,2}\Z")


def local_path(path: bytes, charset: str | None) -> bytes:
    """Return the local form of a relative path."""
    is_plain = len(path) <= _LONGEST_NAME and path.isascii() and 0 not in path
    if is_plain and not _ODD_START.search(b"/%s/" % path):
        return path
    return b"/".join([local_name(name, charset) for name in path.split(b"/")])


def keep_their_names(names: Sequence[bytes]) -> bool:
    """True if these names of one folder are all saved as they are, on any disk."""
    joined = b"/".join(names)
    if not joined.isascii() or 0 in joined or max(map(len, names)) > _LONGEST_NAME:
        return False
    distinct = set(joined.lower().split(b"/")) - {b"", b".", b".."}
    return len(distinct) == len(names) == joined.count(b"/") + 1 and not _PARTIAL.search(joined)


def is_inside(local: bytes) -> bool:
    """True if a relative path from outside names a place in the folder, by its plainest way."""
    return 0 not in local and not {b"", b".", b".."} & set(local.split(b"/"))


def local_name(name: bytes, charset: str | None) -> bytes:
    """Bytes that the charset cannot read, and those that a name cannot hold, become `%XX`."""
    if not name.isascii():
        text = decode(name, charset)
        name = _escaped(rb"[\x80-\xff]", name) if "\ufffd" in text else text.encode()
    if name in (b"", b".", b"..") or b"/" in name or b"\0" in name or is_partial(name):
        name = _escaped(rb"^\.|[/\0]", name) or b"%00"
    return marked(name, name) if len(name) > _LONGEST_NAME else name


def marked(path: bytes, source: bytes) -> bytes:
    """Return the path with a mark of its source."""
    return with_mark(path, blake2b(source, digest_size=4).hexdigest().encode())


def with_mark(path: bytes, mark: bytes) -> bytes:
    """Return the path with a mark before its ending, shortened to fit if need be."""
    folder, name = posixpath.split(path)
    ending = _ENDING.search(name, max(1, len(name) - _LONGEST_ENDING))
    assert ending
    tail = b"%s%s%s" % (MARK, mark, ending[0])
    stem = name[: ending.start()][: _LONGEST_NAME - len(tail)].decode(errors="ignore")
    return posixpath.join(folder, stem.encode() + tail)


def caseless(path: bytes) -> bytes:
    """Return what is the same for paths that a disk which ignores case would take for one."""
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFC", path.decode()).casefold().encode()


def partial_name(key: bytes) -> bytes:
    return b".ftpcrawl-%s.part" % blake2b(key, digest_size=12).hexdigest().encode()


def is_partial(name: bytes) -> bool:
    return bool(_PARTIAL.fullmatch(name))


def _escaped(pattern: bytes, name: bytes) -> bytes:
    return re.sub(pattern, lambda found: b"%%%02X" % found[0][0], name)
