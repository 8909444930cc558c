"""Make the index's documents from the catalogue's entries."""

import functools
import marshal
import time
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime

import regex
import tantivy

from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.catalog.entries.words import words_of
from ftpcrawl.model.durations import WEEK
from ftpcrawl.model.entries import DAY, DIR, MEMBER, Member
from ftpcrawl.model.paths import lineage
from ftpcrawl.rows import FOLDERS, Classify
from ftpcrawl.search.index import summaries
from ftpcrawl.search.index.collation import sort_key
from ftpcrawl.search.index.kinds import Kind, last_suffix
from ftpcrawl.search.index.schema import (
    DESCRIPTION_TAG,
    EDGE,
    GAP,
    SHORT_PINYIN,
    SPACE,
    TEXT_TAG,
    directory_tag,
    tag,
    text_words,
    words_in,
)
from ftpcrawl.search.query import pinyin, separators
from ftpcrawl.search.query.folding import fold

# tantivy multiplies a score by log2(2 + weight). From this base, no weight adds more than 1%,
# so weights only order the matches whose scores are equal; yet a step of one survives rounding.
_BASE_WEIGHT = 2**18
_PER_LEVEL = 4096  # weeks
_CASE_CHANGE = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})")
_APART = f" {GAP} "


def index_documents(
    site: str, folder: bytes, entries: Sequence[Document], levels: Mapping[bytes, int]
) -> Iterator[tantivy.Document]:
    """For some entries of one directory. `levels` has the popularity of those that have any."""
    folder_text = entries[0]["path"].rpartition("/")[0] + "/"
    folder_words, folder_tags = _folder_terms(site, folder, folder_text)
    next_week = min(int(time.time()) // WEEK + 1, _PER_LEVEL - 1)
    names = [fold(entry["name"]) for entry in entries]
    padded = [f"{EDGE}{name.replace(' ', SPACE)}{EDGE}" for name in names]

    for entry, name, short, trigrams in zip(entries, names, padded, _trigrams(padded), strict=True):
        get = entry.get
        entry_type, size, raw = get("type", DIR), get("size"), get("raw_path")
        category, ext = get("category", FOLDERS), get("ext", "")
        document = tantivy.Document()
        add_text, add_integer = document.add_text, document.add_integer
        weight = _BASE_WEIGHT + (levels.get(entry["_id"], 0) * _PER_LEVEL if levels else 0)
        if size is not None:
            size = int(size)  # BSON gives a large one a class of its own
            add_integer("size", size)
        if mtime := get("mtime"):
            mtime = int(mtime.timestamp())
            add_integer("mtime", mtime)
            week = mtime // WEEK
            if 0 <= week <= next_week:
                weight += week
        if added := get("added"):
            added = int(added.timestamp())
            add_integer("added", added)
        if replaced := get("replaced"):
            replaced = int(replaced.timestamp())
        if news := replaced or added:
            add_integer("news", news)
        add_integer("weight", weight)
        last = last_suffix(entry_type, ext, name)
        kind, ending_tags, group = _kind_terms(site, category, ext, last)
        add_integer("summary", summaries.pack(name, group, weight))
        tags = f"{folder_tags} is:{entry_type} weight:{weight}{ending_tags}{_name_tags(name)}"
        if entry_type == DIR:
            tags += " " + directory_tag(site, raw or entry["path"].encode(), deep=True)
        inside = get("inside")
        text = inside.get("text") if inside else None
        if text:
            add_text("text", " ".join(text_words(fold(text))))
            tags += f" {TEXT_TAG}"
        if description := get("description"):
            add_text("text", " ".join(text_words(fold(description))))
            add_text("description", " ".join(words_in(fold(description))))
            tags += f" {DESCRIPTION_TAG}"
        add_text("trigrams", trigrams)
        add_text("short", short)
        add_text("quads", short)
        add_text("words", _name_words(entry["name"], name, entry["words"]))
        add_text("folder_words", folder_words)
        add_text("tags", tags)
        add_text("name", name)
        add_text("order", sort_key(name))
        add_text("site", site)
        add_text("category", category)
        add_text("kind", kind)
        record = (site, entry["path"], raw, entry_type, size, mtime, get("mtime_precision"))
        record += (get("target"), category, ext, added, replaced)  # type: ignore[assignment]
        record += (get("member"), text or None, description)  # type: ignore[assignment]
        document.add_bytes("record", marshal.dumps(record, 2))
        yield document


def as_entries(
    archive: Document, members: Iterable[Member], classify: Classify
) -> Iterator[list[Document]]:
    """Yield them by their folders. Each counts as an entry of its archive's directory."""
    by_folder = defaultdict(list)
    shared = {"_id": None, "type": MEMBER, "raw_path": raw_path(archive), "mtime_precision": DAY}
    for path, size, mtime in members:
        folder, _, name = path.rpartition("/")
        ext, category = classify(name)
        entry = {"path": f"{archive['path']}/{path}", "member": path, "name": name, "size": size}
        entry |= {"ext": ext, "category": category, "words": words_of(name, ext), **shared}
        by_folder[folder].append(entry | {"mtime": mtime and datetime.fromtimestamp(mtime, UTC)})
    yield from by_folder.values()


def words_by_case(text: str) -> list[str]:
    """Return its words, split also where its case changes. With no such place, return none."""
    pieces = [] if text[1:].islower() else _CASE_CHANGE.split(text)
    return [word for piece in pieces for word in words_in(fold(piece))] if len(pieces) > 1 else []


def _name_words(name: str, folded: str, catalogued: str) -> str:
    """Return its words in order, and then each of the longer ones that the catalogue has."""
    words = words_in(folded)
    if by_case := words_by_case(name):
        words += GAP, *by_case
    for word in (catalogued if catalogued.isascii() else fold(catalogued)).split():
        if word not in words and word.isalnum():
            words += GAP, word
    return " ".join(words)


def _name_tags(folded: str) -> str:
    tags = " tail:".join(["", *separators.tails(folded)])
    if not folded.isascii():
        tails = pinyin.tails(folded)
        starts = {tail[:size] for tail in tails for size in range(2, SHORT_PINYIN + 1)}
        tags += "".join([f" pinyin:{each}" for each in starts.union(tails)])
    return tags


@functools.lru_cache(4096)
def _kind_terms(site: str, *parts: str) -> tuple[str, str, int]:
    kind = Kind(*parts)
    ending_tags = "".join(f" {tag('ext', fold(ending))}" for ending in kind.endings)
    return kind.text, ending_tags, summaries.group_of(site, kind)


def _folder_terms(site: str, folder: bytes, text: str) -> tuple[str, str]:
    """Return the words and the tags that all of a folder's entries share."""
    folded = fold(text)
    words = [" ".join(words_in(folded))]
    tags = [directory_tag(site, folder, deep=False), tag("folder", folded[::-1])]
    tags += [directory_tag(site, path, deep=True) for path in lineage(folder)]
    upwards = ""
    for name in folded.split("/")[:-1]:
        upwards = f"{name}/{upwards}"
        tags.append(tag("above", upwards))
    for other_words, other_tags in map(_other_readings, text.split("/")):
        words += other_words
        tags += other_tags
    return _APART.join(words), " ".join(tags)


@functools.lru_cache(4096)
def _other_readings(folder_name: str) -> tuple[list[str], list[str]]:
    """Return its words by case and in pinyin, and its tails."""
    folded = fold(folder_name)
    readings = [words_by_case(folder_name)]
    if not folded.isascii():
        readings += [words_in("".join(each.syllables)) for each in pinyin.spellings(folded)]
    tails = [f"tail:{tail}/" for tail in separators.tails(folded)]
    return [" ".join(words) for words in readings if words], tails


def _trigrams(texts: list[str]) -> Iterator[str]:
    """Each text's trigrams, with spaces. Three strided copies are much faster than a loop."""
    codes = array("I", "".join(texts).encode("utf-32"))[1:]
    spread = array("I", [ord(" ")]) * (4 * max(len(codes) - 2, 0))
    spread[0::4], spread[1::4], spread[2::4] = codes[:-2], codes[1:-1], codes[2:]
    trigrams, start = str(spread, "utf-32"), 0
    for text in texts:
        end = start + 4 * len(text)
        yield trigrams[start : end - 8]
        start = end
