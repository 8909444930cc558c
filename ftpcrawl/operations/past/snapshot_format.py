"""The lines of a snapshot, which docs/history.md describes. Whatever is read here is untrusted."""

import codecs
import json
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple, get_args
from urllib.parse import unquote_to_bytes

from ftpcrawl.config.options import AUTO, parse_site_options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.entries import DIR, FILE, LARGEST_SIZE, LINK, Entry, Precision
from ftpcrawl.model.listings import COMPLETE, Status
from ftpcrawl.model.names import decode
from ftpcrawl.model.paths import ROOT, is_url_safe, is_within, join, quote_path
from ftpcrawl.model.times import as_seconds
from ftpcrawl.model.tree import TreeEntry
from ftpcrawl.model.urls import Location, parse_url
from ftpcrawl.rows import Row, iso_time, plain

VERSION = 1
FIELDS = (
    *("path", "name", "type", "size", "mtime", "mtime_precision", "url"),
    *("target", "raw_target", "status", "held"),
)
MOST_PATH_BYTES = 16_384  # of a link's target too
_FORMAT = "ftpcrawl snapshot"
_STATUSES, _PRECISIONS = get_args(Status), (None, *get_args(Precision))
# These would read a name as characters that no text can hold, or fail on it.
_NO_CHARSETS = ("idna", "punycode", "raw-unicode-escape", "unicode-escape", "utf-7")


class Header(NamedTuple):
    location: Location  # of the folder, by its path on the server
    crawled: datetime | None
    charset: str | None
    starts: Sequence[bytes]  # the folders that were listed on their own account
    entries: int  # one for each line


def first_line(header: Header, row: Row) -> str:
    """DuckDB chooses a column's type by the first lines, so this one has text for a target."""
    address, top = header.location
    about = {
        "format": _FORMAT,
        "version": VERSION,
        "url": address.exact_origin + quote_path(top),
        "crawled": plain(header.crawled),
        "charset": header.charset,
        "starts": list(map(quote_path, header.starts)),
        "entries": header.entries,
    }
    fields = dict(zip(FIELDS, row, strict=True)) | {"target": "", "raw_target": ""}
    return json.dumps(fields | {"snapshot": about}, ensure_ascii=False) + "\n"


def folder_row(origin: str, path: bytes, folder: TreeEntry, charset: str | None) -> Row:
    text, mtime = decode(path, charset), iso_time(as_seconds(folder.mtime))
    described = text, text.rpartition("/")[2], DIR, None, mtime, folder.precision
    return *described, origin + quote_path(path), None, None, folder.status, folder.is_held


def file_rows(origin: str, folder: bytes, files: Sequence[Entry], charset: str | None) -> list[Row]:
    path, url = decode(join(folder, b""), charset), origin + quote_path(join(folder, b""))
    are_plain = is_url_safe(b"".join([file[0] for file in files]))
    return [
        (
            path + (text := name.decode() if are_plain else decode(name, charset)),
            text,
            kind,
            size,
            iso_time(mtime),
            precision,
            url + (text if are_plain else quote_path(name)),
            target and decode(target, charset),
            target and quote_path(target),
            None,
            None,
        )
        for name, kind, size, mtime, precision, target in files
    ]


def has_header(fields: object) -> bool:
    about = fields.get("snapshot") if isinstance(fields, dict) else None
    return isinstance(about, dict) and about.get("format") == _FORMAT


def header_of(fields: dict[str, Any]) -> Header:
    """Read the first line, which `has_header`, or raise ValueError with a clause on why not."""
    about = fields["snapshot"]
    version, entries, starts = about.get("version"), about.get("entries"), about.get("starts")
    if type(version) is int and version > VERSION:
        raise ValueError(f"it has version {version:.6g}, from a newer ftpcrawl; upgrade ftpcrawl")
    _require("version", version == VERSION)
    _require("entries", type(entries) is int and entries > 0)
    _require("starts", isinstance(starts, list))
    _require("url", isinstance(about.get("url"), str))
    try:
        location = parse_url(about["url"])
    except UsageError:
        raise ValueError("its `url` is not usable") from None
    _require("url", not (location.address.password or location.address.is_bare))
    crawled, charset = _time(about.get("crawled"), "crawled"), _charset(about.get("charset"))
    paths = [_path(each, location.path, "starts") for each in starts]
    return Header(location, crawled, charset, paths, entries)


def entry_of(fields: Any, origin: str, top: bytes) -> tuple[bytes, Entry, Status, bool]:
    """Return a line's path, entry, status and whether it is held, or raise ValueError."""
    if not isinstance(fields, dict):
        raise ValueError("it is not a JSON object")
    get: Callable[..., Any] = fields.get
    url, kind, size, precision = get("url"), get("type"), get("size"), get("mtime_precision")
    _require("url", isinstance(url, str) and url.startswith(origin))
    path = _path(url[len(origin) :], top, "url")
    _require("type", kind in (FILE, DIR, LINK))
    _require("size", size is None or (type(size) is int and 0 <= size <= LARGEST_SIZE))
    _require("mtime_precision", precision in _PRECISIONS)
    status: Status = COMPLETE
    is_held, target = False, None
    if kind == DIR:
        status, is_held, size = get("status"), get("held", False), None
        _require("status", status in _STATUSES)
        _require("held", is_held is False or (is_held is True and status != COMPLETE))
    elif kind == LINK and get("raw_target") is not None:
        target = _unquoted(get("raw_target"), "raw_target") or None
    name, mtime = path.rpartition(b"/")[2], as_seconds(_time(get("mtime"), "mtime"))
    return path, Entry(name, kind, size, mtime, precision, target), status, is_held


def _require(field: str, is_usable: bool) -> None:
    if not is_usable:
        raise ValueError(f"its `{field}` is missing or not usable")


def _unquoted(text: Any, field: str) -> bytes:
    _require(field, isinstance(text, str) and text.isascii())
    raw = unquote_to_bytes(text)
    if len(raw) > MOST_PATH_BYTES:
        raise ValueError(f"its `{field}` is longer than {MOST_PATH_BYTES:,} bytes")
    return raw


def _path(quoted: Any, top: bytes, field: str) -> bytes:
    path = _unquoted(quoted, field)
    ended = join(path, b"")
    is_normal = b"//" not in ended and b"/./" not in ended and b"/../" not in ended
    if not (is_normal and path.startswith(ROOT) and is_within(path, top)):
        raise ValueError(f"its `{field}` is not a plain path in the snapshot's folder")
    return path


def _time(text: Any, field: str) -> datetime | None:
    if text is None:
        return None
    try:
        # `iso_time` gives a year before 1000 no leading zeros.
        time = datetime.fromisoformat(text.zfill(20)) if text.endswith("Z") else None
    except (ValueError, AttributeError):
        time = None
    _require(field, time is not None)
    return time


def _charset(name: Any) -> str | None:
    if name is None:
        return None
    try:
        charset: str = parse_site_options({"charset": name})["charset"]
    except UsageError:
        charset = AUTO
    _require("charset", charset != AUTO and codecs.lookup(charset).name not in _NO_CHARSETS)
    return charset
