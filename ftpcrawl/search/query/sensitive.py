"""Turn the table of sensitive names into queries, which the index answers like any other."""

from pathlib import Path

from ftpcrawl.config.sensitive import FILE_NAME, HARMLESS, read_rules
from ftpcrawl.errors import UsageError
from ftpcrawl.model.braces import expansions
from ftpcrawl.model.entries import FILE, LINK, MEMBER
from ftpcrawl.search.query import globs
from ftpcrawl.search.query.ast import Among, FilterError, Node, Not, Text, all_of, any_of
from ftpcrawl.search.query.filters import Context, parse_filter

_NO_FOLDER = Among("type", (FILE, LINK, MEMBER))


class SensitiveNames:
    def __init__(self, home: Path) -> None:
        table = {kind: list(map(_rule, rules)) for kind, rules in read_rules(home).items() if rules}
        self._harmless = Not(any_of(*table.pop(HARMLESS)))
        self._kinds = {kind: any_of(*rules) for kind, rules in table.items()}

    @property
    def node(self) -> Node:
        return all_of(_NO_FOLDER, any_of(*self._kinds.values()), self._harmless)

    def by_kind(self) -> dict[str, Node]:
        """Return a query for each kind. A name that fits several is of the first."""
        earlier: list[Node] = []
        queries = {}
        for kind, node in self._kinds.items():
            queries[kind] = all_of(_NO_FOLDER, node, self._harmless, *earlier)
            earlier.append(Not(node))
        return queries


def _rule(rule: str) -> Node:
    pattern, has_size, size = rule.partition(" size:")
    if not pattern.strip() or pattern.endswith("/"):
        raise UsageError(f"In {FILE_NAME}, {rule!r} names no file; a folder's are `folder/*`.")
    names = any_of(*map(_pattern, expansions(pattern.strip())))
    try:
        return all_of(names, parse_filter("size", size, Context({}, (), 0))) if has_size else names
    except FilterError as error:
        raise UsageError(f"In {FILE_NAME}: {error}") from None


def _pattern(pattern: str) -> Node:
    folder, _, name = pattern.strip("/").rpartition("/")
    folded = globs.folded_readings(name)[-1]
    node = Text("name" if globs.is_glob(folded) else "whole", name, folded)
    if not folder:
        return node
    place = Text("path", folder, globs.folded_readings(f"/{folder}/")[-1])
    return place if name == "*" else all_of(node, place)
