"""The documents of `versions`, each of which holds one folder's entries over a span of moments.

A version is there from the moment `since`, and up to but not in the moment `until`. Its entries
are packed, so a tree is read from a tenth as many documents as it has entries. A large folder has
several versions at a time, each for a range of its names' fingerprints. Each of those repeats
the folder's state.

An id begins with its site and its folder's key, so a subtree is one range, with parents first.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from hashlib import blake2b

import bson

from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.catalog.entries.documents import directory_key, is_held, path_of_key
from ftpcrawl.model.entries import DAY, DIR, FILE, LINK, MINUTE, SECOND, Entry, name_fingerprint
from ftpcrawl.model.listings import COMPLETE

OPEN: Document = {"until": {"$exists": False}}  # the version is that of the latest moment
NO_FOLDER: Document = {"is_implied": True}  # the state of a path that only leads to a start
_MARK_BYTES = 8
_MOST_ENTRIES, _MOST_BYTES = 8_192, 2**21  # of one version
_LAST_OF_A_RANGE = b"\0\x20"  # one fingerprint in 2,048 has lower bytes than these at its end
_LETTERS = {FILE: b"fghi", DIR: b"DEFG", LINK: b"lmno"}  # for each precision
_PRECISIONS = (None, DAY, MINUTE, SECOND)
_LETTER = {
    (kind, precision): letter
    for kind, letters in _LETTERS.items()
    for precision, letter in zip(_PRECISIONS, letters, strict=True)
}
_TYPE = {letter: kind for (kind, _), letter in _LETTER.items()}
_PRECISION = {letter: precision for (_, precision), letter in _LETTER.items()}
_as_entry = partial(tuple.__new__, Entry)  # twice as fast as the class's own constructor


def at_moment(number: int) -> Document:
    return {"since": {"$lte": number}, "until": {"$not": {"$lte": number}}}


def of_folder(site: str, path: bytes) -> Document:
    start = _start_of_id(site, path)
    return {"_id": {"$gt": start, "$lt": start + "!"}}  # "!" follows the space


def of_subtree(site: str, top: bytes) -> Document:
    start = _start_of_id(site, top)
    return {"_id": {"$gt": start, "$lt": start[:-1] + "0"}}  # "0" follows "/"


def path_of(version: Document) -> bytes:
    return path_of_key(version["_id"][2 * _MARK_BYTES :].partition(" ")[0])


def state_of(directory: Document) -> Document:
    """Return what a version keeps of a directory's document. It is empty for a usual one."""
    state: Document = {"links": directory["links"]} if directory.get("links") else {}
    if directory["status"] != COMPLETE:
        state |= {"status": directory["status"], "reason": directory.get("reason")}
        state["is_held"] = is_held(directory)
    return state


def covers(version: Document, name: bytes) -> bool:
    """True if an entry of this name would be in this version, and in no other of its folder."""
    fingerprint, up_to = name_fingerprint(name), version.get("up_to")
    return fingerprint > version.get("after", b"") and (not up_to or fingerprint <= up_to)


def covering(name: bytes) -> Document:
    fingerprint = name_fingerprint(name)
    return {"after": {"$not": {"$gte": fingerprint}}, "up_to": {"$not": {"$lt": fingerprint}}}


def made_of(
    site: str,
    path: bytes,
    state: Document,
    entries: Iterable[tuple[bytes, Entry]],
    since: int,
    within: tuple[bytes | None, bytes | None] = (None, None),
) -> Iterator[Document]:
    """Yield a folder's versions, from its entries with their fingerprints, in the order of those.

    `within` is the range of fingerprints that the entries are for, if that is not all.
    """
    after, end = within
    start = _start_of_id(site, path)
    for some, up_to in _in_ranges(entries, end):
        version: Document = {"_id": f"{start} {since} {(after or b'').hex()}", "site": site}
        version |= {"since": since, **contents(some)}
        optional = (("state", state), ("after", after), ("up_to", up_to))
        yield version | {name: value for name, value in optional if value}
        after = up_to


def essence(version: Document) -> bytes:
    """Return what two versions of a folder share only if one can stand for the other."""
    fields = {name: version.get(name) for name in ("state", "after", "up_to", "entries")}
    return blake2b(bson.encode(fields), digest_size=16).digest()


def contents(entries: Sequence[Entry]) -> Document:
    """Return the fields that hold these entries."""
    columns = {
        "names": b"/".join([each[0] for each in entries]),
        "kinds": bytes([_LETTER[each[1], each[4]] for each in entries]),
        "sizes": [None if each[1] == DIR else each[2] for each in entries],
        "times": [each[3] for each in entries],
        "targets": [[at, each[5]] for at, each in enumerate(entries) if each[5]],
    }
    fields: Document = {"entries": bson.encode(columns)}  # the server need not look inside
    if any(each[1] == LINK or (each[1] == FILE and each[2] is None) for each in entries):
        fields["lacks_sizes"] = True
    return fields


def entries_of(version: Document) -> list[Entry]:
    columns = bson.decode(version["entries"])
    kinds, sizes = columns["kinds"], columns["sizes"]
    if bson.Int64 in map(type, sizes):  # BSON gives a large one a class of its own
        sizes = [size and int(size) for size in sizes]
    targets = [None] * len(kinds)
    for at, target in columns["targets"]:
        targets[at] = target
    names, types = columns["names"].split(b"/"), map(_TYPE.get, kinds)
    rows = zip(
        names, types, sizes, columns["times"], map(_PRECISION.get, kinds), targets, strict=False
    )
    return list(map(_as_entry, rows))


def _start_of_id(site: str, path: bytes) -> str:
    return blake2b(site.encode(), digest_size=_MARK_BYTES).hexdigest() + directory_key(path)


def _in_ranges(
    entries: Iterable[tuple[bytes, Entry]], end: bytes | None
) -> Iterator[tuple[list[Entry], bytes | None]]:
    """Yield runs of entries, each with the end of its range.

    The names decide where a run ends, so a new file leaves the other runs as they were.
    """
    run: list[Entry] = []
    last, size = b"", 0
    for fingerprint, entry in entries:
        is_full = len(run) >= _MOST_ENTRIES or size > _MOST_BYTES
        # A link that was followed is a folder too, and both must be in one run.
        if run and (is_full or last[-2:] < _LAST_OF_A_RANGE) and fingerprint != last:
            yield run, last
            run, size = [], 0
        run.append(entry)
        last = fingerprint
        size += len(entry[0]) + len(entry[5] or b"")
    yield run, end
