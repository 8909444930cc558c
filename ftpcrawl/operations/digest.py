"""Put any number of changes into one message that a person will read."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import history
from ftpcrawl.listing.entries import DIR
from ftpcrawl.model.names import printable
from ftpcrawl.model.wording import counted
from ftpcrawl.operations.changes import change_row
from ftpcrawl.row_types import ChangeRow
from ftpcrawl.rows import Row, human_size

_MOST_LINES, _MOST_OF_A_FOLDER, _MOST_RENAMES = 100, 10, 30


class Digest(NamedTuple):
    summary: str
    lines: list[str]


def digest(catalog: Catalog, changes: Iterable[tuple[Document, Row]]) -> Digest | None:
    """A renamed folder is one event, and a busy folder does not crowd out the others."""
    totals, renames = Counter[str](), dict[bytes, None]()
    in_folder, shown = Counter[tuple[str, str]](), dict[tuple[str, str], list[str]]()
    room = _MOST_LINES
    for change, entry in changes:
        if "moved" in change:
            renames[change["moved"]] = None
            continue
        row = change_row(change, entry)
        totals[row.change] += 1
        key = row.change, row.site + row.path.removesuffix(row.name)
        if room and len(shown.setdefault(key, [])) < _MOST_OF_A_FOLDER:
            shown[key].append(_line(row))
            room -= 1
        if key in shown:
            in_folder[key] += 1
    lines = []
    for (kind, folder), some in shown.items():
        rest = in_folder[kind, folder] - len(some)
        lines += some + [f"and {rest:,} more {kind} in {folder}"] * bool(rest)
    if elsewhere := totals.total() - in_folder.total():
        lines.append(f"and {elsewhere:,} more elsewhere; `ftpcrawl changes` has them all")
    lines += map(_rename_line, history.with_ids(catalog, list(renames)[:_MOST_RENAMES]))
    if len(renames) > _MOST_RENAMES:
        lines.append(f"and {len(renames) - _MOST_RENAMES:,} more renamed")
    parts = [f"{totals[kind]:,} {kind}" for kind in history.KINDS if totals[kind]]
    parts += [f"{counted(len(renames), 'folder')} renamed"] * bool(renames)
    return Digest(", ".join(parts), list(map(printable, lines))) if parts else None


def _line(row: ChangeRow) -> str:
    sizes = [human_size(size) for size in (row.old_size, row.size) if size is not None]
    amount = f" ({' -> '.join(sizes)})" if sizes else "/" * (row.type == DIR)
    return f"{row.change}: {row.site}{row.path}{amount}"


def _rename_line(change: Document) -> str:
    renamed = change["renamed"]
    files = counted(renamed["files"], "file")
    return f"renamed: {change['site']}{renamed['from_text']}/ -> {change['path']}/ ({files})"
