"""Apply a query to entries that the index may not have, by putting them in one of their own."""

import itertools
import posixpath
from collections.abc import Iterable, Iterator, Sequence

import tantivy

from ftpcrawl.batches import batched
from ftpcrawl.catalog.db.connection import Document
from ftpcrawl.catalog.entries.documents import raw_path, redescribed
from ftpcrawl.config.categories import Categories
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.tree import TreeEntry
from ftpcrawl.search.index import documents, schema
from ftpcrawl.search.query.ast import Node
from ftpcrawl.search.ranking.results import Results, Sort

AT_ONCE = 10_000  # entries
_HEAP_BYTES = 50_000_000


def matches(node: Node, entries: Sequence[Document]) -> list[bool]:
    """Return whether each matches. They have the fields that the catalogue gives an entry."""
    found = _numbers_of(node, _indexed(entries))
    return [number in found for number in range(len(entries))]


def first_matched(
    queries: Sequence[Node], entries: Iterable[tuple[Site, TreeEntry]], categories: Categories
) -> Iterator[tuple[Site, TreeEntry, int]]:
    """Yield each entry that matches, with the number of the first query that it matches."""
    for batch in batched(entries, AT_ONCE):
        results = _indexed([_described(*each, categories) for each in batch])
        first: dict[int, int] = {}
        for number, query in reversed(list(enumerate(queries))):
            first |= dict.fromkeys(_numbers_of(query, results), number)
        yield from ((*batch[at], first[at]) for at in sorted(first))


def _described(site: Site, entry: TreeEntry, categories: Categories) -> Document:
    stored = {"site": site.id, "raw_path": entry.path, "type": entry.type, "size": entry.size}
    times = {"mtime": entry.mtime, "mtime_precision": entry.precision}
    return redescribed(stored | times, site.charset, categories)


def _numbers_of(node: Node, results: Results) -> set[int]:
    return {int(hit.target or 0) for hit in results.stream(node, Sort("size"))}


def _indexed(entries: Sequence[Document]) -> Results:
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
    return Results(index.searcher(), (), 0)


def _folder_of(entry: Document) -> tuple[str, bytes]:
    return entry["site"], posixpath.dirname(raw_path(entry))
