"""The fields of the rows that commands print and that the Python API gives."""

from typing import NamedTuple
from urllib.parse import quote, unquote

ENCODED = "%/"  # after `ftpcrawl://`, it says that the site and the path are percent-encoded


def fsspec_url(site: str, url: str = "", own_path: str | None = None) -> str:
    """Return the URL with which fsspec opens exactly what a row's `site` and `url` name."""
    path = url.partition("://")[2].partition("/")[2]
    if own_path and not _is_same_path(f"/{path}", own_path):  # the site has a base
        site = "/".join(url.split("/")[:3])
    # fsspec takes `::` for a chain of file systems.
    name = f"{quote(site, safe='' if '::' in site else '@:')}/{path}"
    return f"ftpcrawl://{ENCODED}{name}" if "%" in name else f"ftpcrawl://{name}"


def _is_same_path(quoted: str, text: str) -> bool:
    """A name that is not UTF-8 is taken to match, since a row does not tell its charset."""
    names, texts = unquote(quoted).split("/"), text.split("/")
    pairs = zip(names, texts, strict=False)
    return len(names) == len(texts) and all(a == b or "\ufffd" in a for a, b in pairs)


class EntryRow(NamedTuple):
    """A file, a directory or a link."""

    site: str
    path: str
    name: str
    type: str  # file, dir or link
    size: int | None
    mtime: str | None  # in UTC, as 2026-03-01T12:00:00Z
    url: str
    mtime_precision: str | None  # second, minute or day
    target: str | None  # of a link
    ext: str
    category: str

    @property
    def fsspec_url(self) -> str:
        """The URL with which fsspec, and so pandas, opens it."""
        return fsspec_url(self.site, self.url, self.path)


class FoundRow(NamedTuple):
    """An entry, or a member of an archive, that a search has found."""

    site: str
    path: str  # of a member, its archive's
    name: str
    type: str  # file, dir, link or member
    size: int | None
    mtime: str | None
    url: str  # of a member, its archive's
    mtime_precision: str | None
    target: str | None
    ext: str
    category: str
    member: str | None  # its path in the archive
    snippet: str | None  # where `text:` has matched, or else the description that an index gives

    @property
    def fsspec_url(self) -> str:
        """The URL with which fsspec, and so pandas, opens it; of a member, its archive."""
        return fsspec_url(self.site, self.url, self.path)


class ChangeRow(NamedTuple):
    """An entry that was added, changed or removed."""

    at: str
    change: str
    site: str
    path: str
    name: str
    type: str  # file, dir or link
    size: int | None
    mtime: str | None  # in UTC, as 2026-03-01T12:00:00Z
    url: str
    mtime_precision: str | None  # second, minute or day
    target: str | None  # of a link
    ext: str
    category: str
    old_size: int | None  # before it changed
    old_target: str | None = None  # of a link, before it changed

    @property
    def fsspec_url(self) -> str:
        """The URL with which fsspec, and so pandas, opens it."""
        return fsspec_url(self.site, self.url, self.path)


class CrawlRow(NamedTuple):
    """What a crawl found of one site."""

    site: str
    result: str
    files: int
    directories: int
    links: int
    bytes: int
    denied: int
    partial: int
    failed: int
    skipped: int

    @property
    def fsspec_url(self) -> str:
        """The URL of the site's root for fsspec."""
        return fsspec_url(self.site)


class SiteRow(NamedTuple):
    site: str
    state: str
    files: int | None
    directories: int | None
    bytes: int | None
    last_seen: str | None
    result: str | None  # of its last crawl
    description: str
    reason: str | None  # for its state

    @property
    def fsspec_url(self) -> str:
        """The URL of the site's root for fsspec."""
        return fsspec_url(self.site)


class DifferenceRow(NamedTuple):
    """A way in which two folders differ."""

    path: str  # relative to both
    difference: str  # only_a, only_b, size or unknown
    type: str
    size_a: int | None
    size_b: int | None


class SizeRow(NamedTuple):
    """What a folder holds, with all that is below it."""

    bytes: int
    files: int  # and links
    site: str
    path: str


class FileRow(NamedTuple):
    """What `get` did about one file."""

    result: str
    size: int | None
    file: str | None  # on the local disk
    url: str
    reason: str | None
    mtime: str | None  # on the server
    checked: str | None  # what it was compared with and agrees with
    sha256: str | None
    answers: str | None  # the name, in a list of names, that has found it

    @property
    def fsspec_url(self) -> str:
        """The URL with which fsspec opens it, if it is catalogued."""
        return fsspec_url("/".join(self.url.split("/")[:3]), self.url)
