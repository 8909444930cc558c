"""An entry's category and endings as one value, so that counting both reads one column."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from ftpcrawl.model.entries import DIR
from ftpcrawl.search.index.schema import LONGEST_ENDING

_SEPARATOR = "\0"


class Kind(NamedTuple):
    category: str
    ext: str
    last: str  # see `last_suffix`

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*text.split(_SEPARATOR))

    @property
    def text(self) -> str:
        return _SEPARATOR.join(self)

    @property
    def endings(self) -> set[str]:
        """These are the values of `ext:` that match it: x.tar.gz has both tar.gz and gz."""
        parts = self.ext.split(".")
        return {*(".".join(parts[start:]) for start in range(len(parts))), self.last} - {""}


def last_suffix(entry_type: str, ext: str, folded_name: str) -> str:
    """Return what follows a file's last dot, where `ext` is not that: the 3 of libssl.so.3."""
    _, dot, last = folded_name.rpartition(".")
    is_another = dot and last != ext and entry_type != DIR
    return last if is_another and len(last) <= LONGEST_ENDING and " " not in last else ""


def categories_and_endings(sizes: Mapping[str, int]) -> tuple[dict[str, int], dict[str, int]]:
    """Add up the sizes of kinds. An ending has all that `ext:` finds, so they may overlap."""
    categories: dict[str, int] = {}
    endings: dict[str, int] = {}
    others = []
    for text, size in sizes.items():  # there may be tens of thousands
        category, ext, last = text.split(_SEPARATOR)
        categories[category] = categories.get(category, 0) + size
        endings[ext] = endings.get(ext, 0) + size
        if "." in ext:
            others += [(each, size) for each in Kind(category, ext, last).endings - {ext}]
        elif last:
            others.append((last, size))
    endings.pop("", None)
    for ending, size in others:
        if ending in endings:
            endings[ending] += size
    return categories, endings
