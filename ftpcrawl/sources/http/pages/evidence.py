"""Tell a directory index from any other page, which must never pass for an empty folder."""

import re
from dataclasses import dataclass, field

from ftpcrawl.model.listings import EMPTY, Doubt

_INDEX_TITLE = re.compile(
    r"(?i)\b(?:index of|(?:directory )?listing(?: of| for|:)|directory listing|directory:"
    r"|contents of)\s*(.*)"
)
_LITTLE_PROSE = 200  # characters


class NoIndexError(Exception):
    """The page is no directory index. The message is a clause that says why."""


@dataclass
class Evidence:
    """What a page has shown."""

    folder: str  # its own name, as a title would have it
    is_static: bool  # it was served as a file
    titles: list[str] = field(default_factory=list)  # and headings
    children: int = 0
    named: int = 0  # children whose link shows their name
    dated: int = 0  # children with a date beside their link
    dated_elsewhere: int = 0  # such rows whose link leads to no child
    prose: int = 0  # characters outside of titles, links and rows
    has_parent_link: bool = False
    has_columns: bool = False  # headed as a table of files is
    has_preformatted: bool = False
    has_servers_frame: bool = False  # such as links that sort it, or nginx's first line
    has_script: bool = False
    script_fetches: bool = False
    has_password_field: bool = False
    has_next_page: bool = False
    # Some link to a folder ends in a slash, so a link with none leads to a file.
    has_slashed_child: bool = False
    has_slashed_parent: bool = False

    @property
    def titled_path(self) -> str | None:
        """The path that its title says it is the index of."""
        for title in self.titles:
            if found := _INDEX_TITLE.search(title):
                path = found[1].strip("[] ")
                if "/" in path or path in ("", self.folder):
                    return path
        return None

    def judge(self) -> Doubt | None:
        """Return any doubt that it is whole, or raise NoIndexError."""
        is_titled = self.titled_path is not None
        is_dated = self.dated and 2 * self.dated >= self.children
        if is_dated and (is_titled or (self.named and self._is_table())):
            return None
        if self.has_password_field:
            raise NoIndexError("its page is a login form")
        if self.has_script and not self._is_made_by_server():
            raise NoIndexError("its page is no directory index, or is drawn by a script")
        if self.children:
            is_plain = 2 * self.named > self.children and self.prose < _LITTLE_PROSE
            is_listing = self.has_parent_link and self._names_itself() and not self.is_static
            if is_titled and (self.named or not self.is_static):
                return None
            if is_plain and (is_listing or self._is_bare()):
                return None
        elif self.dated_elsewhere:
            raise NoIndexError("its page has rows, but their links lead out of the folder")
        elif is_titled or self._is_made_by_server() or self._is_bare():
            is_wordy = self.prose > _LITTLE_PROSE and not self.has_parent_link
            return EMPTY if is_wordy or self._is_bare() else None
        raise NoIndexError("its page is no directory index")

    def _is_made_by_server(self) -> bool:
        """True if its rows would be in the page itself, whatever scripts it has."""
        has_marks = self.has_servers_frame or (self.has_parent_link and self.named > 0)
        return has_marks and self._names_itself() and not (self.is_static or self.script_fetches)

    def _is_table(self) -> bool:
        """A folder's own page may have a few dated links too."""
        is_framed = self.has_parent_link or self.has_columns or self.has_preformatted
        return is_framed or self._names_itself() or not self.is_static

    def _names_itself(self) -> bool:
        ends = (title.rstrip("/ ").rpartition("/")[2].strip() for title in self.titles)
        return self.titled_path is not None or self.folder in ends

    def _is_bare(self) -> bool:
        """True if it has links and nothing else, as the pages of Go's server do."""
        return self.has_preformatted and not (self.prose or self.titles)
