"""The two dialects made for programs: MLSD (RFC 3659, section 7) and Bernstein's EPLF."""

import functools
import re

from ftpcrawl.model.entries import DIR, FILE, LINK, SECOND, Entry, read_size
from ftpcrawl.sources.ftp.formats.dates import UNKNOWN, machine_stamp

# A link's target, inside the facts, may hold spaces. Some servers omit the last semicolon.
_MLSD = re.compile(rb" ?((?:[^=; ]++=[^;]*+;)++|[^= ]++=[^ ]*+) (.*)", re.DOTALL)
# Others omit the space, so that only a fact's name tells it from the start of the entry's.
_NAMED = (
    rb"(?:type|siz[ed]|modify|create|perm|unique|lang|charset|media-type|(?:unix|win32|x)\.\w+)="
)
_UNSPACED = re.compile(rb"(?is) ?((?:%s[^;]*+;)++)(?!%s)(.+)" % (_NAMED, _NAMED))
_FACT = re.compile(rb"(?:^|;)(type|size|modify|unique)=([^;]*)", re.IGNORECASE)
_EPLF = re.compile(rb"\+([^\t]*)\t(.+)", re.DOTALL)
_OWN_NAMES = {b"cdir": b".", b"pdir": b".."}  # their rows may carry real paths
_cached_stamp = functools.lru_cache(4096)(machine_stamp)


def read_facts(text: bytes) -> dict[bytes, bytes]:
    return {key.lower(): value for key, value in _FACT.findall(text)}


def parse_mlsd_line(line: bytes, _now: float, *, is_spaced: bool) -> tuple[str, Entry] | None:
    match = (not is_spaced and _UNSPACED.match(line)) or _MLSD.match(line)
    if not match:
        return None
    facts = read_facts(match[1])
    if b"type" not in facts:
        return None
    kind, name = facts[b"type"].lower(), match[2]
    when = _cached_stamp(facts.get(b"modify", b""))
    if kind == b"dir" or kind in _OWN_NAMES:
        return "", Entry(_OWN_NAMES.get(kind, name), DIR, None, *when)
    if kind.startswith((b"os.unix=slink", b"os.unix=symlink")):
        return "", Entry(name, LINK, None, *when, facts[b"type"].partition(b":")[2] or None)
    return "", Entry(name, FILE, read_size(facts.get(b"size", b"")), *when)


def parse_eplf_line(line: bytes, _now: float) -> tuple[str, Entry] | None:
    match = _EPLF.match(line)
    if not match:
        return None
    facts = {fact[:1]: fact[1:] for fact in match[1].split(b",")}
    time = read_size(facts.get(b"m", b""))
    when = (time, SECOND) if time is not None and time < 2**37 else UNKNOWN
    if b"/" in facts:
        return "", Entry(match[2], DIR, None, *when)
    return "", Entry(match[2], FILE, read_size(facts.get(b"s", b"")), *when)
