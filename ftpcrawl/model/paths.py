"""A path is the server's bytes, absolute and normalized. These functions compare and quote them."""

import itertools
import posixpath
import re
from collections.abc import Collection, Iterable
from urllib.parse import quote_from_bytes

from xxhash import xxh3_64_hexdigest

ROOT = b"/"
Link = tuple[bytes, bytes]  # its path and its target
_MOST_HOPS = 40  # as on Linux
_ODD_NAME = re.compile(rb"[\0-\x1f\xff*?\[{\\~]|^[ -]|[ .]$")
_URL_SAFE = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-~/"


def join(path: bytes, name: bytes) -> bytes:
    return path + name if path == ROOT else path + b"/" + name


def resolved(folder: bytes, reference: bytes) -> bytes:
    """Return the path that a link's target, or a line of a list, stands for in this folder."""
    return posixpath.normpath(posixpath.join(folder, reference))


def lineage(path: bytes) -> list[bytes]:
    """Return the root, each directory on the way to `path`, and then `path` itself."""
    return list(itertools.accumulate(filter(None, path.split(b"/")), join, initial=ROOT))


def is_within(path: bytes, folder: bytes) -> bool:
    return path == folder or path.startswith(join(folder, b""))


def is_within_any(path: bytes, folders: Iterable[bytes]) -> bool:
    return any(is_within(path, folder) for folder in folders)


def is_below_any(path: bytes, folders: Iterable[bytes]) -> bool:
    return any(path != folder and is_within(path, folder) for folder in folders)


def outermost(folders: Collection[bytes]) -> tuple[bytes, ...]:
    """Return, in order, those folders that do not lie inside another."""
    every = set(folders)
    return tuple(sorted(folder for folder in every if every.isdisjoint(lineage(folder)[:-1])))


def overlap(these: Collection[bytes], those: Collection[bytes]) -> tuple[bytes, ...]:
    """Return the folders that lie within both one of `these` and one of `those`."""
    both = (f for f in (*these, *those) if is_within_any(f, these) and is_within_any(f, those))
    return tuple(sorted(set(both)))


def has_odd_name(path: bytes) -> bool:
    """Return whether some server would strip, expand or split its last name."""
    return bool(_ODD_NAME.search(path.rpartition(b"/")[2]))


def is_plain(path: bytes) -> bool:
    """Return whether every server takes this path as it was typed, and for no other."""
    return path.isascii() and not has_odd_name(path)


def is_respelling(actual: bytes, expected: bytes) -> bool:
    """Return whether a server's path for a folder differs only in case or in charset."""
    if actual.lower() == expected.lower():
        return True
    (actual_parent, actual_name), (parent, name) = map(posixpath.split, (actual, expected))
    is_foreign = not name.isascii() and not has_odd_name(name)
    return (
        actual_parent == parent
        and is_foreign
        and (not actual_name.isascii() or b"?" in actual_name)
    )


def folder_mark(site: str, path: bytes) -> str:
    """Return what stands for a site's folder where its path is too long, or must not be kept."""
    return xxh3_64_hexdigest(site.encode() + b"\0" + path)


def is_url_safe(path: bytes) -> bool:
    return not path.translate(None, _URL_SAFE)


def quote_path(path: bytes) -> str:
    """Percent-encode a path, as in a URL."""
    return path.decode() if is_url_safe(path) else quote_from_bytes(path)


class RealPaths:
    """Where paths lead when a link is part of them. A folder takes all below it along."""

    def __init__(self) -> None:
        self._leads_to: dict[bytes, bytes] = {}

    def add(self, path: bytes, real: bytes) -> None:
        self._leads_to[path] = real

    def learn(self, path: bytes, real: bytes) -> None:
        if self.real(path) != real:
            self.add(path, real)

    def real(self, path: bytes) -> bytes:
        return self.find(path) or path

    def find(self, path: bytes) -> bytes | None:
        ancestor, previous = path, None
        while self._leads_to and ancestor != previous:
            if real := self._leads_to.get(ancestor):
                rest = path[len(ancestor) :].lstrip(b"/")
                return join(real, rest) if rest else real
            ancestor, previous = posixpath.dirname(ancestor), ancestor
        return None


class Aliases:
    """The other paths that links give to a path. An outer link is added before those below it."""

    def __init__(self, links: Iterable[Link] = ()) -> None:
        self._leads_to: dict[bytes, bytes] = {}  # by each link's real path
        for path, target in sorted(links):
            self.add(path, target)

    def __bool__(self) -> bool:
        return bool(self._leads_to)

    def add(self, path: bytes, target: bytes) -> None:
        folder, name = posixpath.split(path)
        folder = self.real(folder)
        self._leads_to[join(folder, name)] = resolved(folder, target)

    def of(self, path: bytes) -> list[bytes]:
        """Return what the path becomes as each link on its way is replaced by its target."""
        found: list[bytes] = []
        while self._leads_to and len(found) < _MOST_HOPS:
            link = next((each for each in lineage(path) if each in self._leads_to), None)
            if not link:
                break
            found.append(path := resolved(self._leads_to[link], path[len(link) + 1 :]))
        return found

    def real(self, path: bytes) -> bytes:
        return [path, *self.of(path)][-1]
