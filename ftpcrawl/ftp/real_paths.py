"""Where a path really leads, when a link or an alias is part of it."""

import posixpath

from ftpcrawl.model.paths import join


class RealPaths:
    """Maps directories, and with them everything below them."""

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
