"""A purge is a deletion that the operator has ordered, and that may not have been made yet.

It is saved with the order itself, and from then on no reader is given what it covers. The entries
are deleted later, by whoever next holds the site's lease.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from ftpcrawl.model.globs import Exclusion, exclusion
from ftpcrawl.model.paths import ROOT, Aliases, Link, is_within_any, outermost, overlap


@dataclass(frozen=True)
class Purge:
    globs: tuple[str, ...] = ()
    charset: str = "auto"  # in which the globs are matched
    kept: tuple[bytes, ...] = (ROOT,)  # whatever lies outside these folders goes
    links: tuple[Link, ...] = ()  # that crawls went through, and that the globs see behind

    @cached_property
    def excluded(self) -> Exclusion | None:
        return exclusion(self.globs, self.charset, Aliases(self.links))

    @property
    def is_total(self) -> bool:
        return not self.kept

    def covers(self, path: bytes) -> bool:
        return not is_within_any(path, self.kept) or self.erases_history_of(path)

    def erases_history_of(self, path: bytes) -> bool:
        """Return whether the path's past changes go too. They stay if only the starts narrowed."""
        return self.is_total or bool(self.excluded and self.excluded(path))

    def only_globs(self) -> "Purge":
        return replace(self, kept=(ROOT,))

    def without_globs(self) -> "Purge":
        return Purge(kept=self.kept)

    def joined(self, later: "Purge") -> "Purge":
        """Return the purge that covers what either does."""
        globs = tuple(dict.fromkeys(self.globs + later.globs))
        charset = later.charset if later.globs else self.charset
        links = tuple(dict.fromkeys(self.links + later.links))
        return Purge(globs, charset, outermost(overlap(self.kept, later.kept)), links)


EVERYTHING = Purge(kept=())
