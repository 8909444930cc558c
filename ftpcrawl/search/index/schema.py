"""The fields of the substring index, and how the catalogue's entries fill them."""

import functools
import marshal
import re
import time
import unicodedata
from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import tantivy
from xxhash import xxh3_64_hexdigest

from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.catalog.entries.words import UNSPACED
from ftpcrawl.listing.entries import DIR
from ftpcrawl.model.paths import lineage, quote_path
from ftpcrawl.rows import FOLDERS, Row, iso_time
from ftpcrawl.search.query import pinyin
from ftpcrawl.search.query.folding import fold

# Raise the number with any change to what is indexed.
VERSION = f"4 {tantivy.__version__} {unicodedata.unidata_version}"  # type: ignore[attr-defined]
EDGE = "\0"  # before and after a name, so that a piece can be tied to either end
SPACE = "\1"  # a name's own space, where tokens are separated by spaces
STATE_TAG = "index:state"  # of the one document that is not an entry

# tantivy multiplies a score by log2(2 + weight). From this base, no weight adds more than 1%,
# so weights only order the matches whose scores are equal; yet a step of one survives rounding.
_BASE_WEIGHT = 2**18
_WEEK = 7 * 86_400
_PER_LEVEL = 4096  # weeks
_FOLDER_WORD = re.compile(rf"\d+|[^\W\d_{UNSPACED}]+|.", re.DOTALL)


def _build_schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    # A phrase of these trigrams is an exact substring test.
    builder.add_text_field("trigrams", tokenizer_name="whitespace")
    builder.add_text_field("short", tokenizer_name="short", index_option="basic")
    builder.add_text_field("folder_words", tokenizer_name="folders")
    # Every field costs time for every entry, so all plain keys share one. See `tag`.
    builder.add_text_field("tags", tokenizer_name="whitespace", index_option="basic")
    for name in ("name", "site", "category", "ext"):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic", fast=True)
    for name in ("size", "mtime", "added", "weight"):
        builder.add_integer_field(name, fast=True)
    builder.add_bytes_field("record", stored=True)
    return builder.build()


SCHEMA = _build_schema()


def register_tokenizers(index: tantivy.Index) -> None:
    short = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.ngram(1, 2)).build()
    index.register_tokenizer("short", short)
    # A slash is never looked for among these words. It leaves a gap, which no phrase crosses.
    words = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace())
    index.register_tokenizer("folders", words.filter(tantivy.Filter.custom_stopword(["/"])).build())


class Hit(NamedTuple):
    site: str
    path: str
    raw: bytes | None  # the path, where it is not UTF-8
    type: str
    size: int | None
    mtime: int | None
    precision: str | None
    target: str | None
    category: str
    ext: str
    added: int | None
    weight: int

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def raw_path(self) -> bytes:
        return self.raw or self.path.encode()

    @property
    def raw_folder(self) -> bytes:
        return self.raw_path.rpartition(b"/")[0] or b"/"

    def row(self, site_url: str) -> Row:
        """Of ENTRY_FIELDS."""
        site, path, _, kind, size, mtime, precision, target, category, ext, _, _ = self
        name, url = path.rpartition("/")[2], site_url + quote_path(self.raw_path)
        return site, path, name, kind, size, iso_time(mtime), url, precision, target, ext, category


def hit_of(document: tantivy.Document) -> Hit:
    return Hit._make(marshal.loads(document["record"][0]))


def tag(kind: str, value: str) -> str:
    """A name's words are tags as they are. Other kinds have a colon, which no word has."""
    return f"{kind}:{value.replace(' ', SPACE)}"


def directory_tag(site: str, path: bytes, *, deep: bool) -> str:
    return tag("under" if deep else "in", xxh3_64_hexdigest(site.encode() + b"\0" + path))


def folder_text(path: str) -> str:
    return fold(path.rpartition("/")[0]) + "/"


def folder_words(folded: str) -> list[str]:
    """Punctuation counts too, so a phrase of these is a substring that splits no word."""
    return _FOLDER_WORD.findall(folded.replace(" ", SPACE))


def index_documents(
    site: str, folder: bytes, entries: Sequence[Document], levels: Mapping[bytes, int]
) -> Iterator[tantivy.Document]:
    """For some entries of one directory. `levels` has the popularity of those that have any."""
    text = folder_text(entries[0]["path"])
    words_of_folder = " ".join(folder_words(text))
    if not text.isascii():
        spelled = ("".join(syllables) for _, syllables in pinyin.spellings(text))
        words_of_folder += "".join(" / " + " ".join(folder_words(s)) for s in spelled)
    in_folder = directory_tag(site, folder, deep=False)
    shared_tags = f" {in_folder} {_ancestry(site, folder)} {tag('folder', text)} is:"
    next_week = min(int(time.time()) // _WEEK + 1, _PER_LEVEL - 1)
    names = [fold(entry["name"]) for entry in entries]
    padded = [f"{EDGE}{name.replace(' ', SPACE)}{EDGE}" for name in names]

    for entry, name, short, trigrams in zip(entries, names, padded, _trigrams(padded), strict=True):
        get = entry.get
        kind, size, words, raw = get("type", DIR), get("size"), entry["words"], get("raw_path")
        category, ext = get("category", FOLDERS), get("ext", "")
        document = tantivy.Document()
        add_text, add_integer = document.add_text, document.add_integer
        weight = _BASE_WEIGHT + (levels.get(entry["_id"], 0) * _PER_LEVEL if levels else 0)
        if size is not None:
            add_integer("size", size := int(size))  # BSON gives a large one a class of its own
        if mtime := get("mtime"):
            add_integer("mtime", mtime := int(mtime.timestamp()))
            weight += week if 0 <= (week := mtime // _WEEK) <= next_week else 0
        if added := get("added"):
            add_integer("added", added := int(added.timestamp()))
        add_integer("weight", weight)
        tags = f"{words if words.isascii() else fold(words)}{shared_tags}{kind} weight:{weight}"
        if kind == DIR:
            tags += " " + directory_tag(site, raw or entry["path"].encode(), deep=True)
        if not name.isascii():
            tags += "".join([f" pinyin:{tail}" for tail in pinyin.tails(name)])
        add_text("trigrams", trigrams)
        add_text("short", short)
        add_text("folder_words", words_of_folder)
        add_text("tags", tags)
        add_text("name", name)
        add_text("site", site)
        add_text("category", category)
        add_text("ext", ext)  # even if empty: a column with no gaps is counted faster
        record = (site, entry["path"], raw, kind, size, mtime, get("mtime_precision"))
        record += (get("target"), category, ext, added, weight)  # type: ignore[assignment]
        document.add_bytes("record", marshal.dumps(record, 2))
        yield document


@functools.lru_cache(1024)
def _ancestry(site: str, folder: bytes) -> str:
    return " ".join([directory_tag(site, path, deep=True) for path in lineage(folder)])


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
