"""Paths that can be unpacked on any disk, whether it is of Linux, macOS or Windows."""

import posixpath
import re
from collections.abc import Collection

from ftpcrawl.model.local_names import caseless, local_name, marked
from ftpcrawl.model.paths import is_within, lineage

_LONGEST_PATH = 768  # bytes: macOS allows 1,023, with the folder that it is unpacked in
# Windows refuses these characters, drops a dot or space at the end, and has devices by these names
# in every folder and with any ending.
_DEVICE = rb"(?:CON|CONIN\$|CONOUT\$|PRN|AUX|NUL|(?:COM|LPT)(?:\d|\xc2[\xb2\xb3\xb9])) *(?:\.|\Z)"
_UNUSABLE = rb'(?i)[\x00-\x1f<>:"\\|?*]|[. ]\Z|\A(?=%s).' % _DEVICE


def portable_name(name: bytes, charset: str | None) -> bytes:
    """Return it as UTF-8, with `%XX` for each byte that some disk would refuse."""
    usable = re.sub(_UNUSABLE, lambda found: b"%%%02X" % found[0][0], local_name(name, charset))
    return local_name(usable, "utf-8")  # which shortens it, if it has become too long


def portable_paths(
    top: bytes, name: bytes, paths: Collection[bytes], charset: str | None
) -> dict[bytes, bytes]:
    """Return where each of the paths below `top` goes, if that becomes a folder of this name.

    No two go to one place, even on a disk that ignores case. What is too deep moves to the top.
    """
    folders = {above for path in paths for above in lineage(path)[:-1] if is_within(above, top)}
    names = {p: portable_name(posixpath.basename(p), charset) for p in {*folders, *paths} - {top}}

    def precedence(path: bytes) -> tuple[int, bool, bool, bytes]:
        is_changed = names[path] != posixpath.basename(path)
        return path.count(b"/"), path not in folders, is_changed, path

    places, taken = {top: name}, set()
    for path in sorted(names, key=precedence):
        place = posixpath.join(places[posixpath.dirname(path)], names[path])
        if len(place) > _LONGEST_PATH:
            place = marked(posixpath.join(name, names[path]), path)
        while caseless(place) in taken:
            place = marked(place, path + place)
        taken.add(caseless(place))
        places[path] = place
    return places
