"""The fields of the substring index, and the forms of their terms."""

import marshal
import re
import unicodedata
from typing import NamedTuple

import tantivy

from ftpcrawl.catalog.entries.words import UNSPACED
from ftpcrawl.model.paths import folder_mark
from ftpcrawl.model.urls import Address
from ftpcrawl.rows import Row, iso_time

LAYOUT = 6  # raise it with any change to what is indexed
# An index from other libraries can still be searched while its successor is built.
LIBRARIES = f"{tantivy.__version__} {unicodedata.unidata_version}"  # type: ignore[attr-defined]
EDGE = "\0"  # before and after a name, so that a piece can be tied to either end
SPACE = "\1"  # a name's own space, where tokens are separated by spaces
GAP = "/"  # among words: it takes a position but is not indexed, so no phrase crosses it
STATE_TAG = "index:state"  # of the one document that is not an entry
QUAD = "[a-z0-9]{4}"  # the terms of `quads`; others would take much room and save little time
TEXT_TAG, DESCRIPTION_TAG = "has:text", "has:description"
SHORT_PINYIN = 3  # letters; starts up to this long are tags, since too many tails have them
LONGEST_ENDING = 12  # that is a tag
_WORD = re.compile(rf"\d+|[^\W\d_{UNSPACED}]+|.", re.DOTALL)


def _build_schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    # A phrase of these trigrams is an exact substring test.
    builder.add_text_field("trigrams", tokenizer_name="whitespace")
    for name in ("short", "quads"):
        builder.add_text_field(name, tokenizer_name=name, index_option="basic")
    for name in ("words", "folder_words", "text", "description"):
        builder.add_text_field(name, tokenizer_name="words")
    # Every field costs time for every entry, so all plain keys share one. See `tag`.
    builder.add_text_field("tags", tokenizer_name="whitespace", index_option="basic")
    builder.add_text_field("name", tokenizer_name="raw", index_option="basic")
    for name in ("site", "category"):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic", fast=True)
    for name in ("order", "kind"):
        builder.add_text_field(name, tokenizer_name="column", index_option="basic", fast=True)
    for name in ("size", "mtime", "added", "news", "weight", "summary"):
        builder.add_integer_field(name, fast=True)
    builder.add_bytes_field("record", stored=True)
    return builder.build()


SCHEMA = _build_schema()


def register_tokenizers(index: tantivy.Index) -> None:
    tokenizer, analyzer = tantivy.Tokenizer, tantivy.TextAnalyzerBuilder
    index.register_tokenizer("short", analyzer(tokenizer.ngram(1, 2)).build())
    plain = tantivy.Filter.alphanum_only()
    index.register_tokenizer("quads", analyzer(tokenizer.ngram(4, 4)).filter(plain).build())
    gaps = tantivy.Filter.custom_stopword([GAP])
    index.register_tokenizer("words", analyzer(tokenizer.whitespace()).filter(gaps).build())
    # The bindings index every text field, so one that is only a column has all its terms dropped.
    nothing = tantivy.Filter.remove_long(0)
    index.register_tokenizer("column", analyzer(tokenizer.raw()).filter(nothing).build())
    index.register_fast_field_tokenizer("column", analyzer(tokenizer.raw()).build())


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
    replaced: int | None = None  # when a crawl last found it changed
    # A member's `path` is this after its archive's, and its `raw` is its archive's alone.
    member: str | None = None
    text: str | None = None  # of a descriptive file
    description: str | None = None  # that an index file beside it gives

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def news(self) -> int | None:
        return self.replaced or self.added

    @property
    def raw_path(self) -> bytes:
        return self.raw or self.path.encode()

    @property
    def raw_folder(self) -> bytes:
        return self.raw_path.rpartition(b"/")[0] or b"/"

    def row(self, address: Address) -> Row:
        """Of ENTRY_FIELDS."""
        site, path, _, kind, size, mtime, precision, target, category, ext = self[:10]
        member = self.member
        name, url = path.rpartition("/")[2], address.url_of(self.raw_path)
        path = path[: -1 - len(member)] if member else path
        return site, path, name, kind, size, iso_time(mtime), url, precision, target, ext, category


def hit_of(document: tantivy.Document) -> Hit:
    try:
        return Hit._make(marshal.loads(document["record"][0]))
    except (EOFError, TypeError, IndexError) as error:
        raise ValueError("a record of the index cannot be decoded") from error


def term(field: str, value: str) -> tantivy.Query:
    return tantivy.Query.term_query(SCHEMA, field, value, "basic")


def tag(kind: str, value: str) -> str:
    return f"{kind}:{value.replace(' ', SPACE)}"


def directory_tag(site: str, path: bytes, *, deep: bool) -> str:
    return tag("under" if deep else "in", folder_mark(site, path))


def text_words(folded: str) -> list[str]:
    """Return the words of a text, where spaces and punctuation do not count."""
    return [word for word in _WORD.findall(folded) if word.isalnum()]


def words_in(folded: str) -> list[str]:
    """Punctuation counts too, so a phrase of these is a substring that splits no word."""
    return _WORD.findall(folded.replace(" ", SPACE))
