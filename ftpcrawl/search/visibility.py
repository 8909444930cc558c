"""What visitors may see: the published folders of each site, less what its server denies."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ftpcrawl.model.paths import is_within, join
from ftpcrawl.search.query.ast import AllOf, Among, Node, Not, Within, any_of


@dataclass(frozen=True)
class Publicity:
    published: Mapping[str, Sequence[bytes]]  # has only the sites that show something
    denied: Mapping[str, frozenset[bytes]]

    def shows(self, site: str, path: bytes) -> bool:
        if not any(is_within(path, folder) for folder in self.published.get(site, ())):
            return False
        lineage = itertools.accumulate(filter(None, path.split(b"/")), join, initial=b"/")
        return self.denied.get(site, frozenset()).isdisjoint(lineage)

    def is_whole(self, site: str) -> bool:
        return b"/" in self.published.get(site, ())

    def hidden(self, indexed_sites: Iterable[str]) -> Node | None:
        """Matches exactly the entries that it does not show."""
        parts: list[Node] = []
        if private := sorted(set(indexed_sites) - self.published.keys()):
            parts.append(Among("site", tuple(private)))
        if partly := [site for site in self.published if not self.is_whole(site)]:
            shown = tuple((site, folder) for site in partly for folder in self.published[site])
            parts.append(AllOf((Among("site", tuple(partly)), Not(Within(shown, deep=True)))))
        if denied := sorted((s, path) for s in self.published for path in self.denied.get(s, ())):
            parts.append(Within(tuple(denied), deep=True))
        return any_of(*parts) if parts else None
