"""Apply a query to entries that the index may not have, by putting them in one of their own."""

import itertools
import posixpath
from collections.abc import Sequence

import tantivy

from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.catalog.entries.documents import raw_path
from ftpcrawl.search.index import documents, schema
from ftpcrawl.search.query.ast import Node
from ftpcrawl.search.ranking.results import Results, Sort

_HEAP_BYTES = 50_000_000


def matches(node: Node, entries: Sequence[Document]) -> list[bool]:
    """Return whether each matches. They have the fields that the catalogue gives an entry."""
    index = tantivy.Index(schema.SCHEMA)
    index.config_reader("manual")
    schema.register_tokenizers(index)
    writer = index.writer(_HEAP_BYTES, 1)
    # A path may come twice, so each record carries its number where a link's target would be.
    numbered = [entry | {"target": str(number)} for number, entry in enumerate(entries)]
    for (site, folder), group in itertools.groupby(numbered, _folder_of):
        for document in documents.index_documents(site, folder, list(group), {}):
            writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    found = {hit.target for hit in Results(index.searcher(), (), 0).stream(node, Sort("size"))}
    return [entry["target"] in found for entry in numbered]


def _folder_of(entry: Document) -> tuple[str, bytes]:
    return entry["site"], posixpath.dirname(raw_path(entry))
