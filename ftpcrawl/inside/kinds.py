"""Which files are looked inside, by their names."""

import fnmatch
import re
from collections.abc import Sequence
from typing import NamedTuple

from ftpcrawl.model.braces import readings

INDEXES = (
    *("00index", "00_index", "00*index*.txt", "index", "index.txt", "contents.txt", "目录.txt"),
    *("files.bbs", "files.lst", "filelist.txt", "descript.ion"),
)
TEXTS = (
    *INDEXES,
    *("*readme", "*readme*.txt", "readme.md", "readme.rst", "readme.1st", "read.me"),
    *("*.nfo", "*.diz", ".message", "welcome.msg"),
    *("*说明.txt", "*說明.txt", "简介.txt"),
)


class Format(NamedTuple):
    reader: str  # its module in `formats`
    first: range  # the bytes that its reader wants first; from the end, if negative
    has_separate_members: bool = False  # one can be read without the rest
    is_scattered: bool = False  # it has no table: each member's header lies just before its bytes


_ZIP = Format("zips", range(-65_536, 0), has_separate_members=True)
WHOLE = range(2**63 - 1)
_COMPRESSED_TAR = Format("tars", WHOLE)
_FORMATS = {
    "zip jar war ear whl egg apk aar nupkg ipa xpi cbz": _ZIP,
    # ECMA-119: descriptors, from sector 16
    "iso": Format("iso_images", range(32_768, 163_840), has_separate_members=True),
    "7z": Format("seven_zips", range(32)),
    "rar cbr": Format("rars", range(32_768), is_scattered=True),
    "tar": Format("tars", range(32_768), is_scattered=True),
    "tgz tbz tbz2 txz tar.gz tar.bz2 tar.xz": _COMPRESSED_TAR,
}
_BY_ENDING = {ending: kind for endings, kind in _FORMATS.items() for ending in endings.split()}
_ENDING = re.compile(rf"(?i)\.({'|'.join(map(re.escape, _BY_ENDING))})(\.\d{{3}})?$")
_PART = re.compile(r"(?i)\.part\d+\.rar$|\.\d{3}$")


def format_of(name: str) -> Format | None:
    found = _ENDING.search(name)
    return _BY_ENDING.get(found[1].lower()) if found else None


def is_part(name: str) -> bool:
    """Return whether an archive's name shows that it is split."""
    return bool(_PART.search(name))


def text_names(globs: Sequence[str]) -> re.Pattern[str]:
    """Return a pattern for the names that match any of the globs, in any case."""
    plain = (each for glob in globs for each in readings(glob))
    return re.compile("|".join(map(fnmatch.translate, plain)), re.IGNORECASE)
