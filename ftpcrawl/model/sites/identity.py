"""Tell whether the server at a site's address is proved to be that site.

DHCP hands addresses on, and most servers have no credential to show. So the evidence is a sample
of the tree, taken from the same folders in the catalogue and on the server, and the greeting.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ftpcrawl.model.durations import DAY
from ftpcrawl.model.names import NameIndex, decode
from ftpcrawl.model.paths import lineage
from ftpcrawl.model.sites.removal import is_placeholder
from ftpcrawl.model.sites.state import Contact, Event, Stranger
from ftpcrawl.model.sites.wording import NOT_THE_SITE

# Unrelated servers have these too.
_COMMON_NAME = re.compile(
    r"\..*|lost\+found|(?:readme|welcome|index|license|thumbs|desktop)(?:\.\w+)?|pub(?:lic)?"
    r"|incoming|(?:up|down)loads?|shared?|data|files|homes?|te?mp|bin|etc|lib|usr|dev|ftp|www"
    r"|doc(?:ument)?s?|software|music|movies?|videos?|photos?|pictures|backups?|new folder"
    r"|images?|archives?|mirrors?|tools|misc|test|work|projects?|private|stuff|old|new|users?"
    r"|web\.config|共享|软件|电影|音乐|视频|图片|资料|文档|下载|上传|备份|新建文件夹",
    re.IGNORECASE,
)
# Windows, IIS and storage boxes make these themselves, with all that is in them.
_SYSTEM_FOLDER = re.compile(
    rb"(?i)/(?:[$#@]?recycler?(?:\.bin)?|system volume information|aspnet_client|@eadir)(?:/|$)"
)
# Cameras, phones and scanners give these to everybody's files.
_DEVICE_NAME = re.compile(
    rb"(?i)(?:_?(?:img|dscn?f?|pxl|vid|mvi|mov|gopr|dji|pict?|photo|image|video|scan|screenshot"
    rb"|untitled|file|track|p)[\W_]*\d[^/]*|dcim|\d{3}[a-z]{5})"
)
_MONTH = rb"(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SERIAL = re.compile(rb"(?i)[a-f]*\d[\da-f]*|%s" % _MONTH)
# A series of bare numbers could be anybody's, so its path needs a word, a date or a month.
_DATED = re.compile(rb"(?i)(?<!\d)(?:19|20)\d\d\W?[01]\d|%s" % _MONTH)
_WORD = re.compile(rb"[a-z]{3}|[\x80-\xff]{2}", re.IGNORECASE)
_SAME_TIME = 2 * DAY  # a listing's times may be rounded to the day, and be in another zone
_NAMES_THAT_PROVE = 3  # under another greeting
_NAMES_THAT_SETTLE = 5  # fewer may be chance, which the rest of the samples would show
SHOWN_ENTRIES = 40
_LONGEST_SHOWN = 1_000  # bytes of a path


class Sampled(NamedTuple):
    is_folder: bool
    size: int | None
    mtime: int | None


Sample = Mapping[bytes, Sampled]  # by path


class Verdict(NamedTuple):
    event: Event | None  # None if too little could be listed
    stranger: Stranger | None = None

    @property
    def contact(self) -> Contact:
        """What it shows of a site's state. With no event, that is only that the login worked."""
        if self.event == Event.OTHER_SERVER:
            return Contact(self.event, NOT_THE_SITE, self.stranger)
        return Contact(self.event or Event.LOGGED_IN)


def top_of(sample: Sample) -> tuple[tuple[bytes, int | None], ...]:
    """Return the shallowest entries, for a person to compare. Folders' paths end in a slash."""
    shallowest = sorted(sample, key=lambda path: (path.count(b"/"), path))[:SHOWN_ENTRIES]
    return tuple(
        (path[:_LONGEST_SHOWN] + b"/" * sample[path].is_folder, sample[path].size)
        for path in sorted(shallowest, key=lambda path: path.split(b"/"))
    )


def greeting_mark(greeting: bytes) -> str:
    """Return what stays the same in a greeting, whatever the time, the load and the version."""
    return re.sub(r"\d+", "#", greeting.partition(b"\n")[0][4:200].decode("latin-1")).strip()


def is_distinctive(path: bytes) -> bool:
    name = decode(posixpath.basename(path), "gb18030")
    return not (_COMMON_NAME.fullmatch(name) or _SYSTEM_FOLDER.search(path))


def vouches(path: bytes, stored: Sampled, found: Sampled) -> bool:
    """Return whether one file shows by itself that it is the one that was crawled."""
    is_known = stored.size and stored.mtime is not None and found.mtime is not None
    return bool(is_known) and is_distinctive(path) and _is_unchanged(stored, found)


@dataclass
class Comparison:
    has_same_greeting: bool
    stored: dict[bytes, Sampled] = field(default_factory=dict)
    listed: dict[bytes, Sampled] = field(default_factory=dict)
    # What the server has in folders that no crawl has listed. Files may have been moved there.
    elsewhere: dict[bytes, Sampled] = field(default_factory=dict)

    def is_recognized(self) -> bool:
        """Return whether the samples prove that it is the same site, so no more are needed."""
        return self._is_proved(least_names=_NAMES_THAT_SETTLE)

    def _is_proved(self, least_names: int) -> bool:
        spelled = NameIndex(self.listed.keys() - self.stored.keys())  # it may have a new charset
        stored = {spelled.find(path) or path: entry for path, entry in self.stored.items()}
        old, new = _distinctive(stored), _distinctive(self.listed)
        old_files, new_files = _of_kind(old, is_folder=False), _of_kind(new, is_folder=False)
        # A site may have grown or shrunk, so the share is of the smaller side.
        share = 1 / 3 if self.has_same_greeting else 1 / 2
        new_files = {**new_files, **_of_kind(_distinctive(self.elsewhere), is_folder=False)}
        fewest_files = min(len(old_files), len(new_files))
        if _unchanged(old_files, new_files) >= max(1, share * fewest_files):
            return True
        old, new = _named_by_people(old), _named_by_people(new)
        if not self.has_same_greeting:
            shared = len(old.keys() & new.keys())
            return shared >= max(least_names, _NAMES_THAT_PROVE, len(old) / 2, len(new) / 2)
        return any(
            _has_most_names(
                _of_kind(old, is_folder=kind), _of_kind(new, is_folder=kind), least_names
            )
            for kind in (True, False)
        )

    def verdict(self) -> Event:
        """Judge the samples once they are as large as they get.

        LOGGED_IN is for a server that shows nothing, as it would if a disk were not mounted.
        """
        if self._is_proved(least_names=1):
            return Event.RECOGNIZED
        if not self.has_same_greeting:
            return Event.OTHER_SERVER
        if not _distinctive(self.stored) and self._keeps_common_entries():
            return Event.RECOGNIZED
        if self.elsewhere:
            return Event.OTHER_SERVER
        shown = {
            p: e for p, e in self.listed.items() if not any(map(is_placeholder, p.split(b"/")))
        }
        if _named_by_people(_distinctive(shown)) and _is_part_of(shown, self.stored):
            return Event.RECOGNIZED  # it has only lost entries
        return Event.OTHER_SERVER if shown else Event.LOGGED_IN

    def _keeps_common_entries(self) -> bool:
        """Judge a site that has nothing of its own. Its folders alone vouch for nothing new."""
        files = _of_kind(self.stored, is_folder=False)
        is_intact = _is_part_of(self.stored, self.listed)
        has_grown = bool(self.listed.keys() - self.stored.keys())
        return is_intact and (not has_grown or not self.stored or bool(files))


def _distinctive(sample: Sample) -> Sample:
    return {path: entry for path, entry in sample.items() if is_distinctive(path)}


def _named_by_people(sample: Sample) -> Sample:
    return {p: e for p, e in sample.items() if not _DEVICE_NAME.fullmatch(posixpath.basename(p))}


def _of_kind(sample: Sample, *, is_folder: bool) -> Sample:
    return {path: entry for path, entry in sample.items() if entry.is_folder == is_folder}


def _is_unchanged(old: Sampled, new: Sampled) -> bool:
    is_same_time = old.mtime is None or new.mtime is None or abs(old.mtime - new.mtime) < _SAME_TIME
    return old.size == new.size and is_same_time


def _is_part_of(part: Sample, whole: Sample) -> bool:
    return all(
        path in whole and (entry.is_folder or _is_unchanged(entry, whole[path]))
        for path, entry in part.items()
    )


def _unchanged(old: Sample, new: Sample) -> int:
    """Return how many files have their name, size and time, one to one and in any folder."""
    unmatched = defaultdict(list)
    for path, entry in new.items():
        unmatched[posixpath.basename(path)].append(entry)
    count = 0
    for path, entry in old.items():
        namesakes = unmatched[posixpath.basename(path)]
        if twin := next((each for each in namesakes if _is_unchanged(entry, each)), None):
            namesakes.remove(twin)
            count += 1
    return count


def _has_most_names(old: Sample, new: Sample, least: int) -> bool:
    """Return whether half are still there, or have each been succeeded by the next of a series."""
    before, after = Counter(map(_series, old)), Counter(map(_series, new))
    return (before & after).total() >= max(least, len(old) / 2, len(new) / 2)


def _series(path: bytes) -> bytes:
    """Return what a path has in common with the others of its series, or else the path."""
    stem, _ = posixpath.splitext(path)
    own = b"/".join(posixpath.basename(each) for each in lineage(stem) if is_distinctive(each))
    is_telling = _DATED.search(own) or _WORD.search(_SERIAL.sub(b"#", own))
    return _SERIAL.sub(b"#", path) if is_telling else path
