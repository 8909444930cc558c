"""Put any number of changes into one message for a person, and send it through Apprise."""

import contextlib
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import history
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.names import printable
from ftpcrawl.model.sites.wording import counted
from ftpcrawl.operations.changes.selection import change_row
from ftpcrawl.row_types import ChangeRow
from ftpcrawl.rows import Row, human_size

_MOST_LINES, _MOST_OF_A_FOLDER, _MOST_RENAMES = 100, 10, 30


class Summary(NamedTuple):
    summary: str
    lines: list[str]


def digest(catalog: Catalog, changes: Iterable[tuple[Document, Row]]) -> Summary | None:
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
        lines += some
        if rest := in_folder[kind, folder] - len(some):
            lines.append(f"and {rest:,} more {kind} in {folder}")
    if elsewhere := totals.total() - in_folder.total():
        lines.append(f"and {elsewhere:,} more elsewhere; `ftpcrawl changes` has them all")
    lines += map(_rename_line, history.with_ids(catalog, list(renames)[:_MOST_RENAMES]))
    if len(renames) > _MOST_RENAMES:
        lines.append(f"and {len(renames) - _MOST_RENAMES:,} more renamed")
    parts = [f"{totals[kind]:,} {kind}" for kind in history.KINDS if totals[kind]]
    if renames:
        parts.append(f"{counted(len(renames), 'folder')} renamed")
    return Summary(", ".join(parts), list(map(printable, lines))) if parts else None


def _line(row: ChangeRow) -> str:
    sizes = [human_size(size) for size in (row.old_size, row.size) if size is not None]
    line = f"{row.change}: {row.site}{row.path}"
    if sizes:
        return f"{line} ({' -> '.join(sizes)})"
    return f"{line}/" if row.type == DIR else line


def _rename_line(change: Document) -> str:
    renamed = change["renamed"]
    files = counted(renamed["files"], "file")
    return f"renamed: {change['site']}{renamed['from_text']}/ -> {change['path']}/ ({files})"


_SHORTEST_SECRET = 3


class _Causes(logging.Handler):
    """Apprise tells why it failed only in its log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def scheme_of(url: str) -> str:
    """Return the start of the URL, or raise UsageError if Apprise cannot use it."""
    import apprise

    with _listening():
        is_usable = re.fullmatch(r"\w+://\S+", url) and apprise.Apprise().add(url)
    if not is_usable:
        raise UsageError(
            "That is no URL that Apprise can use. Write one such as mailtos://user:password@host, "
            "or jsons://host/path for a webhook."
        )
    return url.partition("://")[0]


def send(url: str, title: str, body: str) -> None:
    import apprise

    with _listening() as causes:
        if apprise.Apprise(url).notify(body, title, body_format=apprise.NotifyFormat.TEXT):
            return
    cause = causes[-1] if causes else "it gave no reason"
    pieces = re.split(r"[/:@?&=]", url.partition("://")[2])
    for piece in sorted({*pieces, *map(unquote, pieces)}, key=len, reverse=True):
        if len(piece) >= _SHORTEST_SECRET:
            cause = cause.replace(piece, "***")
    raise FtpcrawlError(f"The message was not delivered: {cause.rstrip('.')}.")


@contextlib.contextmanager
def _listening() -> Iterator[list[str]]:
    logger, causes = logging.getLogger("apprise"), _Causes()
    logger.propagate = False
    logger.addHandler(causes)
    try:
        yield causes.messages
    finally:
        logger.removeHandler(causes)
