"""Tell whether the server at a site's address is still that site.

FTP servers have no identity of their own, and DHCP hands addresses on. So the evidence is a sample
of the tree, taken from the same folders in the catalogue and on the server, and the greeting.
"""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ftpcrawl.model.durations import DAY, HOUR
from ftpcrawl.model.names import decode
from ftpcrawl.model.sites.state import Event

# Unrelated servers have these too.
_COMMON_NAME = re.compile(
    r"\..*|lost\+found|(?:readme|welcome|index|license|thumbs|desktop)(?:\.\w+)?|pub(?:lic)?"
    r"|incoming|(?:up|down)loads?|shared?|data|files|homes?|te?mp|bin|etc|lib|usr|dev|ftp|www"
    r"|doc(?:ument)?s?|software|music|movies?|videos?|photos?|pictures|backups?|new folder"
    r"|web\.config|共享|软件|电影|音乐|视频|图片|资料|文档|下载|上传|备份|新建文件夹",
    re.IGNORECASE,
)
# Windows, IIS and storage boxes make these themselves, with all that is in them.
_SYSTEM_FOLDER = re.compile(
    rb"(?i)/(?:[$#@]?recycler?(?:\.bin)?|system volume information|aspnet_client|@eadir)(?:/|$)"
)
_NAMES_THAT_PROVE = 3  # with no size, and under another greeting
_SERIAL = re.compile(
    rb"[a-f]*\d[\da-f]*|(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*",
    re.IGNORECASE,
)


class Sampled(NamedTuple):
    is_folder: bool
    size: int | None
    mtime: int | None


Sample = Mapping[bytes, Sampled]  # by path


def greeting_mark(greeting: bytes) -> str:
    """Return what stays the same in a greeting, whatever the time, the load and the version."""
    return re.sub(r"\d+", "#", greeting.partition(b"\n")[0][4:200].decode("latin-1")).strip()


def is_distinctive(path: bytes) -> bool:
    name = decode(posixpath.basename(path), "gb18030")
    return not (_COMMON_NAME.fullmatch(name) or _SYSTEM_FOLDER.search(path))


@dataclass
class Comparison:
    has_same_greeting: bool
    last_crawled: float  # seconds since 1970
    stored: dict[bytes, Sampled] = field(default_factory=dict)
    listed: dict[bytes, Sampled] = field(default_factory=dict)

    def is_recognized(self) -> bool:
        """Return whether the samples prove that it is the same site, so no more are needed."""
        own = {path: entry for path, entry in self.stored.items() if is_distinctive(path)}
        for path, entry in own.items():
            if entry.size and path in self.listed and self.listed[path].size == entry.size:
                return True
        seen = {mark for each in self.listed.items() for mark in self._marks(*each)}
        familiar = [own[path] for path in own if not seen.isdisjoint(self._marks(path, own[path]))]
        is_telling = self.has_same_greeting or any(entry.size for entry in familiar)
        least = 1 if is_telling else _NAMES_THAT_PROVE
        return len(familiar) >= max(least, len(own) / 2)

    def verdict(self) -> Event:
        """Judge the samples once they are as large as they get. LOGGED_IN leaves it undecided."""
        stored, listed = self.stored.keys(), self.listed.keys()
        if not stored or self.is_recognized() or (self.has_same_greeting and stored <= listed):
            return Event.RECOGNIZED
        if any(map(is_distinctive, listed - stored)):
            is_same = self.has_same_greeting and self._has_rolled_over()
            return Event.RECOGNIZED if is_same else Event.OTHER_SERVER
        # It has only lost entries, as it would if a disk were not mounted.
        is_strange = not self.has_same_greeting and any(map(is_distinctive, stored - listed))
        return Event.OTHER_SERVER if is_strange else Event.LOGGED_IN

    def _marks(self, path: bytes, entry: Sampled) -> list[object]:
        """Return what an entry keeps when it is moved, or succeeded by the next of a series."""
        marks: list[object] = [_SERIAL.sub(b"#", path) if self.has_same_greeting else path]
        return [*marks, (posixpath.basename(path), entry.size)] if entry.size else marks

    def _has_rolled_over(self) -> bool:
        """Return whether the folders are as they were, with files written since the last crawl."""
        old, new = ({p for p, e in s.items() if e.is_folder} for s in (self.stored, self.listed))
        top = min(path.count(b"/") for path in self.stored)
        times = [entry.mtime or 0 for path, entry in self.listed.items() if path not in self.stored]
        # A listing's times may be rounded to the day, or be in another zone.
        if min(times) < self.last_crawled - DAY or any(p.count(b"/") == top for p in old ^ new):
            return False
        return bool(old and old == new) or max(times) > self.last_crawled + HOUR
