"""A manifest says what a folder holds, as JSON lines, and can be fetched again anywhere."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.entries import LARGEST_SIZE
from ftpcrawl.model.local_names import is_inside, partial_name
from ftpcrawl.model.paths import quote_path
from ftpcrawl.model.urls import Address, to_bytes
from ftpcrawl.rows import iso_time
from ftpcrawl.transfer.checking.hashing import sha256_of
from ftpcrawl.transfer.context import GetContext
from ftpcrawl.transfer.ledger import Record
from ftpcrawl.transfer.wanted import split_source


class ManifestRow(NamedTuple):
    file: str  # relative to the folder
    url: str  # with no link in its folders that the URL of the `get` went through
    size: int | None = None
    mtime: str | None = None
    sha256: str | None = None
    checked: str | None = None
    link: str | None = None  # the target, if it is a link to a folder


async def write(path: Path, context: GetContext, addresses: Mapping[str, Address]) -> None:
    """Replace the file by a manifest of all that `get` knows in the folder, by name."""
    path = path.expanduser()
    is_special = path.exists() and not path.is_file()  # such as /dev/stdout
    draft = path if is_special else path.with_name(partial_name(bytes(path)).decode())
    try:
        with draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
            for local, record in context.ledger.each():
                if row := await _row(local, record, context, addresses):
                    file.write(json.dumps(row._asdict(), ensure_ascii=False) + "\n")
        if not is_special:
            draft.replace(path)
    except OSError as error:
        raise FtpcrawlError(f"Cannot write the manifest {path}: {error.strerror}.") from None
    finally:
        if not is_special:
            draft.unlink(missing_ok=True)


async def _row(
    local: bytes, record: Record, context: GetContext, addresses: Mapping[str, Address]
) -> ManifestRow | None:
    if not (there := context.destination.status(local)):
        return None
    name = local.decode(errors="surrogateescape")
    if not record.is_of(there):
        if not record.is_present:
            context.remarks.doubts.append(
                f"The manifest leaves out {name}, which was altered here."
            )
        return None
    site, path = split_source(record.source)
    url = record.url or f"ftp://{site}{quote_path(path)}"
    if site in addresses:  # it may have moved
        url = addresses[site].url_of(record.real or path) or url
    if record.link:
        return ManifestRow(name, url, link=record.link.decode())
    if not record.sha256:
        sha256 = await sha256_of(context.destination, local)
        context.ledger.put(local, record := record._replace(sha256=sha256))
    mtime = iso_time(int(there.st_mtime))
    return ManifestRow(name, url, there.st_size, mtime, record.sha256, record.checked or None)


def has_content(line: str) -> bool:
    """True unless it is blank, or a comment that somebody has added."""
    return bool(line.strip()) and not line.lstrip().startswith(("#", "//"))


def read(lines: Iterable[str], path: Path) -> Iterator[ManifestRow]:
    """Yield a manifest's rows. Raise UsageError at one that is damaged, or leads outside."""
    for number, line in enumerate(lines, 1):
        if not has_content(line):
            continue
        try:
            fields = json.loads(line)
            row = ManifestRow(*(fields.get(name) for name in ManifestRow._fields))
            cause = _fault(row)
        except (ValueError, AttributeError, RecursionError):
            raise UsageError(
                f"{path}, line {number}: it is cut, or no row of a manifest."
            ) from None
        if cause:
            raise UsageError(f"{path}, line {number}: {cause}.")
        yield row


def _fault(row: ManifestRow) -> str | None:
    if not (isinstance(row.file, str) and isinstance(row.url, str)):
        return "it needs a file and a url"
    if not is_inside(to_bytes(row.file)):
        return "its file does not lie inside the folder"
    if row.link is not None:
        # With `..` only at its start, it cannot climb out through another link.
        is_plain = isinstance(row.link, str) and posixpath.normpath(row.link) == row.link
        target = is_plain and posixpath.normpath(
            posixpath.join(posixpath.dirname(row.file), row.link)
        )
        leads_inside = target and (target == "." or is_inside(to_bytes(target)))
        return None if leads_inside else "its link does not lead to a place inside the folder"
    if type(row.size) is not int or not 0 <= row.size <= LARGEST_SIZE:
        return "its size must be a whole number"
    return None if re.fullmatch("[0-9a-f]{64}", str(row.sha256)) else "it needs a sha256"
