"""Read the rows of an HTML page as it arrives. lxml parses, and keeps no tree.

A page is taken as lines, which end at a table's row, a list's item, a break, or a line's end in
preformatted text. A line with a link to a child of the folder is a row. Its other text has the
facts. Nothing depends on a server's own layout.
"""

import re
from collections.abc import Callable, Mapping
from urllib.parse import unquote, unquote_to_bytes

from lxml import etree

from ftpcrawl.model.entries import read_size
from ftpcrawl.model.source_errors import LimitError
from ftpcrawl.sources.http.locations import Url, decoded_name
from ftpcrawl.sources.http.pages.evidence import Evidence
from ftpcrawl.sources.http.pages.rows import Row, is_name, read_facts, read_time

_BREAKS = frozenset(["tr", "li", "br", "hr", "pre", "table", "ul", "p", "dt", "footer", "address"])
_CELLS = frozenset(["td", "th", "div", "span", "dd"])
_TITLES = frozenset(["title", "h1", "h2"])
_UNSEEN = frozenset(["script", "style", "template"])
_PLAIN_LINK = re.compile(r"(?:\./)?([^/?#:\s]+)(/?)")
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")
_COLUMNS = re.compile(r"(?is)(?=.*name).*(?:size|modified)")
_FOLDER_MARK = re.compile(r"(?i)<dir>|\[dir\]")
_FETCHING = re.compile(r"fetch\(|XMLHttpRequest|\.ajax\(|getJSON")
_SORTING = re.compile(r"\?(?:C|[NMSD]|sort)=")
_NEXT_PAGE = re.compile(r"(?i)\W*(?:next|more|older)\b")
_MOST_PARTS, _LONGEST_PART, _MOST_TITLES = 200, 1_000, 8
_LONGEST_TAG_BYTES = 4_000_000
_ENOUGH_NAMED = 1_000
_BYTES_PER_PARSER = 2_000_000
_LINKS_END = re.compile(rb"(?i)</a>")


class HtmlIndex:
    def __init__(self, url: Url, evidence: Evidence, add: Callable[[Row], None]) -> None:
        self._reader = _Reader(url, evidence, add)
        self._parser, self._fed = self._new_parser(), 0

    def feed(self, data: bytes) -> None:
        """Other bytes than ASCII are escaped as in a URL, so a name keeps them in any charset."""
        if not data.isascii():
            data = _NOT_ASCII.sub(lambda run: b"%" + run[0].hex("%").encode(), data)
        if self._reader.unread > _LONGEST_TAG_BYTES:
            raise LimitError("its page has a tag with no end")
        self._reader.unread += len(data)
        self._fed += len(data)
        if self._fed > _BYTES_PER_PARSER and (found := _LINKS_END.search(data)):
            self._parser.feed(data[: found.end()])
            data = data[found.end() :]
            if not self._reader.is_unseen:
                self._change_parser()
        self._parser.feed(data)

    def close(self) -> None:
        self._parser.feed(b" ")  # it raises if it has had nothing
        self._parser.close()
        self._reader.end_line()

    def _new_parser(self) -> etree.HTMLParser:
        return etree.HTMLParser(target=self._reader, encoding="ascii", huge_tree=True)

    def _change_parser(self) -> None:
        """A parser keeps all that it is fed, so a long page is given several in turn."""
        self._reader.is_changing_parser = True
        self._parser.close()
        self._reader.is_changing_parser = False
        self._parser, self._fed = self._new_parser(), 0
        self._parser.feed(b"<pre>" if self._reader.is_preformatted else b"<div>")


class _Reader:
    """lxml calls `start`, `end`, `data` and `close`."""

    def __init__(self, url: Url, evidence: Evidence, add: Callable[[Row], None]) -> None:
        self._url = self._base = url
        self._evidence, self._add = evidence, add
        self.unread = 0  # bytes since the last tag
        self._is_in_folder = url.has_slash  # so a bare name leads to a child
        self.is_preformatted = self.is_unseen = self.is_changing_parser = False
        self._title: list[str] | None = None
        self._href: str | None = None  # of the link that is open
        self._label = ""
        # Of the line so far.
        self._parts: list[str] = []
        self._name: bytes | None = None
        self._name_label = ""
        self._is_folder = self._leads_elsewhere = False
        self._given: dict[str, str] = {}  # by attributes, which are exact

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.unread = 0
        if tag == "a":
            self._href, self._label = attributes.get("href"), ""
            return
        if tag in _CELLS:
            self._note("\t")
        elif tag in _BREAKS and not (tag == "pre" and self.is_preformatted):
            self.end_line()
            if tag == "pre":
                self.is_preformatted = self._evidence.has_preformatted = True
        elif tag in _TITLES:
            self.end_line()
            self._title = []
        elif tag in _UNSEEN:
            self.is_unseen = True
            self._evidence.has_script |= tag == "script"
        if attributes:
            self._read_attributes(tag, attributes)

    def end(self, tag: str) -> None:
        if tag == "a":
            if self._href is not None:
                self._end_link(self._href, self._label.strip())
            self._href = None
        elif tag in _BREAKS and not self.is_changing_parser:
            self.end_line()
            self.is_preformatted &= tag != "pre"
        elif tag in _TITLES and self._title is not None:
            if len(self._evidence.titles) < _MOST_TITLES:
                self._evidence.titles.append(" ".join(unquote("".join(self._title)).split()))
            self._title = None
        elif tag in _UNSEEN:
            self.is_unseen = False

    def data(self, text: str) -> None:
        if self.is_unseen:
            self._evidence.script_fetches |= bool(_FETCHING.search(text))
            return
        if self._title is not None and len(self._title) < _MOST_PARTS:
            self._title.append(text[:_LONGEST_PART])
        if self._href is not None:
            self._label = (self._label + text)[:_LONGEST_PART]
        elif self._title is not None:
            return
        elif self.is_preformatted and "\n" in text:
            self._note(text.partition("\n")[0])
            self.end_line()
            self._note(text.rpartition("\n")[2])
        else:
            self._note(text)

    def close(self) -> None:
        """The page may go on in another parser."""

    def _note(self, text: str) -> None:
        if text and len(self._parts) < _MOST_PARTS:
            self._parts.append(text[:_LONGEST_PART])

    def _read_attributes(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == "td":
            if size := attributes.get("data-size") or attributes.get("data-order"):
                self._given.setdefault("size", size)
        elif tag == "table":  # as lighttpd marks its own
            self._evidence.has_servers_frame |= attributes.get("summary") == "Directory Listing"
        elif tag == "time":
            self._given["time"] = attributes.get("datetime", "").strip()
        elif tag == "img":
            self._note(" [DIR] " if attributes.get("alt") == "[DIR]" else "")
        elif tag == "input":
            self._evidence.has_password_field |= attributes.get("type", "").lower() == "password"
        elif tag == "base" and (base := self._url.resolve(attributes.get("href", ""))):
            self._base, self._is_in_folder = base, base.has_slash and base.path == self._url.path

    def _end_link(self, href: str, label: str) -> None:
        plain = _PLAIN_LINK.fullmatch(href) if self._is_in_folder else None
        if plain and is_name(name := decoded_name(plain[1])):
            has_slash = bool(plain[2])
        elif child := self._child_at(href, label):
            name, has_slash = child
        else:
            return
        if self._name not in (None, name):
            if not _shows(label, name):  # such as a link to the row's signature or its details
                self._add_aside(name, has_slash)
                return
            self.end_line()
        self._name, self._name_label = name, self._name_label or label
        self._is_folder |= has_slash or label.endswith("/")
        self._evidence.has_slashed_child |= has_slash

    def _add_aside(self, name: bytes, is_folder: bool) -> None:
        self._evidence.children += 1
        self._add(Row(name, is_folder, is_stray=True))

    def _child_at(self, href: str, label: str) -> tuple[bytes, bool] | None:
        """Return the name that a link leads to in the folder, and whether it has a slash."""
        evidence, url = self._evidence, self._base.resolve(href)
        # IIS spells a folder in its links as it is on the disk, whatever was asked for.
        own = [name.lower() for name in self._url.names]
        # A server behind a proxy that adds TLS may write its links with http://.
        if url and url.origin.authority == self._url.origin.authority:
            names = url.names
            folded = [name.lower() for name in names]
            if folded == own[:-1] and (own or href.startswith("..")):
                evidence.has_parent_link = True
                evidence.has_servers_frame |= self.is_preformatted
                evidence.has_slashed_parent |= href.endswith("/")
                return None
            if folded == own:
                evidence.has_next_page |= "?" in href and bool(_NEXT_PAGE.match(label))
                evidence.has_servers_frame |= bool(_SORTING.search(href))
                self._note(label)  # it may head a column
                self._leads_elsewhere |= "?" in href
                return None
            # A query may be what chooses the file, as in `get.php?file=a`.
            is_child = folded[:-1] == own and is_name(names[-1])
            if is_child and ("?" not in url.target or _shows(label, names[-1])):
                return names[-1], url.has_slash
        self._leads_elsewhere = True
        return None

    def end_line(self) -> None:
        if not (self._parts or self._name or self._given):
            self._leads_elsewhere = False
            return
        evidence, text = self._evidence, "".join(self._parts)
        if "%" in text or not text.isascii():
            text = unquote(text).replace("\xa0", " ")
        if self._name is not None:
            self._end_row(self._name, text)
        elif words := text.strip():
            if _COLUMNS.match(words[:100]):
                evidence.has_columns = True
            elif self._leads_elsewhere and read_facts(words)[2] is not None:
                evidence.dated_elsewhere += 1
            else:
                evidence.prose += len(words)
        self._parts, self._name, self._name_label, self._given = [], None, "", {}
        self._is_folder = self._leads_elsewhere = False

    def _end_row(self, name: bytes, text: str) -> None:
        evidence = self._evidence
        is_dated, time, size = read_facts(text)
        if given := self._given:
            time = read_time(given.get("time", "")) or time
            is_dated = is_dated or bool(time)
            exact = read_size(given.get("size", "").encode())
            size = size if exact is None or isinstance(size, int) else exact
        is_named = (is_dated and evidence.named > _ENOUGH_NAMED) or _shows(self._name_label, name)
        evidence.children += 1
        evidence.named += is_named
        evidence.dated += is_dated
        evidence.prose += 0 if is_dated else len(text.strip(" \t\r\n/-"))
        is_folder = self._is_folder or (size is None and bool(_FOLDER_MARK.search(text)))
        self._add(Row(name, is_folder, time, size, not (is_dated or is_named)))


def _shows(label: str, name: bytes) -> bool:
    """True if a link's text is its name, which may be cut short or marked."""
    start = label.rstrip("/@.>…")[:36]
    if not start:
        return False
    return name.startswith((start.encode(), unquote_to_bytes(start.rstrip("%")[:-2] or start)))
