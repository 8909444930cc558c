"""Give a folder's files the descriptions that its index files have for them."""

from collections.abc import Iterable, Sequence

from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.inside.descriptions import described, is_index
from ftpcrawl.search.query.folding import fold

_MOST_TEXTS = 8  # of one folder


class Descriptions:
    """Those of one folder.

    They go only to its own files and links. A subfolder may be published without it, and so would
    show words from a file that is private.
    """

    def __init__(self, files: Iterable[Document]) -> None:
        """`files` are entries of the folder, among them all that have a text."""
        self._by_name: dict[str, str] = {}
        self._by_folded_name: dict[str, str] = {}
        texts: list[Document] = []
        for file in files:
            if "inside" in file and file["inside"].get("text"):
                texts = sorted([*texts, file], key=_precedence)[:_MOST_TEXTS]
        for file in texts:
            folder_name = file["path"].split("/")[-2]
            for name, description, _ in described(
                file["inside"]["text"], file["name"], folder_name
            ):
                self._by_name.setdefault(name, description)
                self._by_folded_name.setdefault(fold(name), description)

    def __bool__(self) -> bool:
        return bool(self._by_name)

    def given_to(self, entries: Sequence[Document]) -> Sequence[Document]:
        """Return the entries, with a `description` in each that has one."""
        return [self._with_description(entry) for entry in entries] if self else entries

    def _with_description(self, entry: Document) -> Document:
        # An index that was written under DOS has its names in capitals.
        found = self._by_name.get(entry["name"]) or self._by_folded_name.get(fold(entry["name"]))
        return entry | {"description": found} if found and "type" in entry else entry


def _precedence(file: Document) -> tuple[bool, bool, str]:
    return not is_index(file["name"]), "read" not in file["name"].lower(), file["name"]
