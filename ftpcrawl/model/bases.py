"""A site keeps its paths when it moves, so they may differ from its server's. A base maps them."""

from typing import NamedTuple

from ftpcrawl.model.paths import ROOT, is_below_any, is_within, join


class Base(NamedTuple):
    """One folder, by its path on the site and on the server. The site has nothing outside it."""

    on_site: bytes = ROOT
    on_server: bytes = ROOT

    def to_server(self, path: bytes) -> bytes | None:
        return _moved(path, self.on_site, self.on_server)

    def to_site(self, path: bytes) -> bytes | None:
        return _moved(path, self.on_server, self.on_site)

    def is_below(self, path: bytes) -> bool:
        """True if this path of the site leads to the base, and so is not on the server."""
        return is_below_any(self.on_site, [path])


NO_BASE = Base()


def _moved(path: bytes, old: bytes, new: bytes) -> bytes | None:
    """Return None for a path outside the old folder."""
    if not is_within(path, old):
        return None
    rest = path[len(old) :].lstrip(b"/")
    return join(new, rest) if rest else new
