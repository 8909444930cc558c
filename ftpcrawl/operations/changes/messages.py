"""Put any number of changes, and a watch's other news, into one message."""

import bisect
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from ftpcrawl.catalog.db.connection import Catalog, Document
from ftpcrawl.catalog.entries import history
from ftpcrawl.model.entries import DIR
from ftpcrawl.model.names import printable
from ftpcrawl.model.sites.wording import counted
from ftpcrawl.model.urls import is_url, without_password
from ftpcrawl.model.watch import MOST_KEPT, News, Watch
from ftpcrawl.operations.changes.selection import change_row
from ftpcrawl.row_types import ChangeRow
from ftpcrawl.rows import Row, human_size

_MOST_LINES, _MOST_OF_A_FOLDER, _MOST_RENAMES = 100, 10, 30
_LONGEST_LINE = 500


class Line(NamedTuple):
    text: str
    items: int = 1  # that it tells of
    is_count: bool = False  # it does not name them


class Message(NamedTuple):
    title: str
    lines: Sequence[Line]
    unnamed: int = 0  # items that no line tells of
    command: str = ""  # that lists all the items
    fields: Mapping[str, Any] = {}  # for a webhook

    def body(self, fits: Callable[[str], bool]) -> str:
        """Return as many lines as fit, then a count of the rest and the command that shows it."""
        if fits(whole := self._cut(len(self.lines))):
            return whole
        counts = range(1, len(self.lines))
        return self._cut(bisect.bisect(counts, False, key=lambda n: not fits(self._cut(n))))

    def _cut(self, count: int) -> str:
        texts = [_shortened(printable(line.text)) for line in self.lines[:count]]
        if rest := self.unnamed + sum(line.items for line in self.lines[count:]):
            texts.append(f"and {rest:,} more" if texts else f"{rest:,} in all")
        if self.command and (rest or any(line.is_count for line in self.lines)):
            texts.append(f"To see all: {printable(self.command)}")
        return "\n".join(texts)


def notice(watch: Watch, summary: str, text: str) -> Message:
    return Message(_title(watch, summary), [Line(text)], fields={"watch": watch.name})


def message(
    catalog: Catalog, watch: Watch, changes: Iterable[tuple[Document, Row]], news: News
) -> Message | None:
    """Return what there is to tell, if anything. What went wrong comes first."""
    digest = _Digest(told={file["url"] for file in news.files})
    for change, entry in changes:
        digest.add(change, change_row(change, entry))
    outcome = ", ".join(f"{count:,} {result}" for result, count in sorted(news.counts.items()))
    summaries = [digest.summary(), outcome, _summary_of(watch, news.lines)]
    if not any(summaries):
        return None
    named_files = news.files[:_MOST_LINES]
    lines = [*map(Line, news.lines), *map(_file_line, named_files), *digest.lines(catalog)]
    command = "ftpcrawl sites list" if watch.states else digest.command(watch)
    fields = {
        "watch": watch.name,
        "counts": {**digest.totals, **news.counts},
        "changes": [row._asdict() for row in digest.rows],
        "files": list(news.files),
        "command": command,
    }
    title = _title(watch, "; ".join(filter(None, summaries)))
    unnamed = digest.unnamed + len(news.files) - len(named_files)
    return Message(title, lines, unnamed, command, fields)


class _Digest:
    """A renamed folder is one event, and a busy folder does not crowd out the others."""

    def __init__(self, told: set[str]) -> None:
        """`told` are the URLs that other lines of the message tell of."""
        self.totals = Counter[str]()
        self.rows: list[ChangeRow] = []
        self.unnamed = 0
        self._told = told
        self._moved = Counter[str]()  # the changes that renames account for, by kind
        self._renames: dict[bytes, None] = {}
        self._named: dict[tuple[str, str], list[Line]] = {}  # by kind and folder
        self._others = Counter[tuple[str, str]]()
        self._room = _MOST_LINES
        self._times: tuple[datetime, datetime] | None = None  # the first and the last

    def add(self, change: Document, row: ChangeRow) -> None:
        first, last = self._times or (change["at"], change["at"])
        self._times = min(first, change["at"]), max(last, change["at"])
        self.totals[row.change] += 1
        if len(self.rows) < MOST_KEPT:
            self.rows.append(row)
        key = row.change, row.site + row.path.removesuffix(row.name)
        if "moved" in change:
            self._renames[change["moved"]] = None
            self._moved[row.change] += 1
        elif row.url in self._told and not row.target:
            return
        elif self._room and len(self._named.setdefault(key, [])) < _MOST_OF_A_FOLDER:
            self._named[key].append(_change_line(row))
            self._room -= 1
        elif key in self._named:
            self._others[key] += 1
        else:
            self.unnamed += 1

    def summary(self) -> str:
        counts = self.totals - self._moved
        parts = [f"{counts[kind]:,} {kind}" for kind in history.KINDS if counts[kind]]
        if self._renames:
            parts.append(f"{counted(len(self._renames), 'folder')} renamed")
        return ", ".join(parts)

    def lines(self, catalog: Catalog) -> Iterator[Line]:
        for (kind, folder), named in self._named.items():
            yield from named
            if rest := self._others[kind, folder]:
                yield Line(f"and {rest:,} more {kind} in {folder}", rest, is_count=True)
        yield from map(_rename_line, history.with_ids(catalog, list(self._renames)[:_MOST_RENAMES]))
        if (rest := len(self._renames) - _MOST_RENAMES) > 0:
            yield Line(f"and {rest:,} more renamed", rest, is_count=True)

    def command(self, watch: Watch) -> str:
        """Return the command that lists these changes."""
        if not self._times:
            return ""
        since, until = self._times[0], self._times[1] + timedelta(milliseconds=1)
        words = [f"--site={watch.site}"] if watch.site else []
        words += [f"--only={kind}" for kind in watch.only]
        words += [f"--since={_exactly(since)}", f"--until={_exactly(until)}"]
        if watch.query:
            terms = (without_password(t) if is_url(t) else t for t in watch.query.split(" "))
            words += ["--", " ".join(terms)]
        return shlex.join(["ftpcrawl", "changes", *words])


def _exactly(at: datetime) -> str:
    return at.replace(tzinfo=None).isoformat(timespec="milliseconds")


def _title(watch: Watch, summary: str) -> str:
    return _shortened(printable(f"ftpcrawl {watch.name}: {summary}"))


def _summary_of(watch: Watch, lines: Sequence[str]) -> str:
    if not lines:
        return ""
    if not watch.states:
        return "it needs attention"
    if len(lines) > 1:
        return counted(len(lines), "change") + " of state"
    return lines[0].partition("UTC: ")[2].partition(";")[0]


def _change_line(row: ChangeRow) -> Line:
    text = f"{row.change}: {row.site}{row.path}"
    if row.target:
        was = f" (was {row.old_target})" if row.old_target not in (None, row.target) else ""
        return Line(f"{text} -> {row.target}{was}")
    if sizes := [human_size(size) for size in (row.old_size, row.size) if size is not None]:
        return Line(f"{text} ({' -> '.join(sizes)})")
    return Line(f"{text}/" if row.type == DIR else text)


def _file_line(file: Mapping[str, Any]) -> Line:
    text = f"{file['result']}: {file['file'] or file['url']}"
    if file["reason"]:
        return Line(f"{text}: {file['reason']}")
    return Line(text if file["size"] is None else f"{text} ({human_size(file['size'])})")


def _rename_line(change: Document) -> Line:
    renamed = change["renamed"]
    files = counted(renamed["files"], "file")
    return Line(f"renamed: {change['site']}{renamed['from_text']}/ -> {change['path']}/ ({files})")


def _shortened(text: str) -> str:
    half = _LONGEST_LINE // 2
    return text if len(text) <= _LONGEST_LINE else f"{text[:half]}…{text[1 - half :]}"
