"""A file of seeds: a URL, host or range on each line, or a table of sites."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from ftpcrawl.config.textfile import read_lines
from ftpcrawl.errors import UsageError
from ftpcrawl.model.ranges import Range, looks_like_range, parse_ports, parse_range
from ftpcrawl.model.urls import Location, account_name, is_sendable, parse_path, parse_url, to_bytes

_COLUMNS = {
    "host": "host hostname hosts address ip ipaddress url urls server servers site sites 主机 地址",
    "port": "port 端口",
    "user": "user username login account 用户 用户名",
    "password": "password pass passwd pwd 密码",
    "description": "description comment comments note notes 描述 备注",
    "path": "path directory folder 路径 目录",
}
_COLUMN_OF = {word: column for column, words in _COLUMNS.items() for word in words.split()}
_SEPARATORS = ",;\t|"
_AN_ADDRESS = re.compile(r"://|\w\.\w+\.\w|\w:\d|\w\.[a-z]{2,}\b")


@dataclass
class Seeds:
    locations: list[Location] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)  # by site id
    ranges: list[tuple[Range, list[int] | None]] = field(default_factory=list)  # with own ports

    def add(self, text: str) -> None:
        if looks_like_range(text):
            self.ranges.append((parse_range(text), None))
        else:
            self.locations.append(parse_url(text))


def read_seeds(path: Path, seeds: Seeds) -> None:
    lines = read_lines(path)
    count = len(seeds.locations) + len(seeds.ranges)
    number = 0
    try:
        for number, row in _rows(lines):  # noqa: B007
            _add_row(row, seeds)
    except (UsageError, csv.Error) as error:
        raise UsageError(f"{path}, line {number}: {error}") from None
    if len(seeds.locations) + len(seeds.ranges) == count:
        raise UsageError(f"{path} names no site or range.")


def _rows(lines: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its cells, by column."""
    start, separator, columns = _layout(lines)
    if not separator:
        for number, line in enumerate(lines[start:], start + 1):
            if text := re.sub(r"(?:^|\s)#(?:\s.*|$)|^\s*#.*", "", line).strip(
                f'" \r\n\xa0{_SEPARATORS}'
            ):
                yield number, {"host": text}
        return
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=separator != "\t")
    for cells in reader:
        if any(map(str.strip, cells)) and not cells[0].lstrip().startswith("#"):
            row = dict(zip(columns, cells, strict=False))
            if any(map(str.strip, cells[len(columns) :])):
                row["extra"] = "yes"
            yield start + reader.line_num, row


def _layout(lines: list[str]) -> tuple[int, str | None, list[str]]:
    """Where the rows begin, their separator if they have cells, and what each cell is."""
    for index, line in enumerate(lines):
        separator = max(_SEPARATORS, key=line.count)
        cells = next(csv.reader([line.lstrip("# ")], delimiter=separator), [])
        columns = [_COLUMN_OF.get(re.sub(r"[\W_]|^ftp", "", cell.lower()), "") for cell in cells]
        is_row = any(cell.strip().isdigit() for cell in cells) or _AN_ADDRESS.search(
            "".join(cells[:1])
        )
        if "host" in columns and not is_row and (len(cells) > 1 or not line.startswith("#")):
            return index + 1, separator if len(cells) > 1 else None, columns
        if _AN_ADDRESS.search(line) and not line.lstrip().startswith("#"):
            break
    # With no header, what comes first is a title if it has spaces and no address.
    for index, line in enumerate(lines):
        text = line.strip(f" \r\n{_SEPARATORS}")
        separator = max(_SEPARATORS, key=line.count)
        is_table = re.match(
            rf'"?[^\s{re.escape(_SEPARATORS)}]+ *\{separator}[ "]*[\d.]*[ "]*(?:\{separator}|\s*$)',
            line,
        )
        is_title = " " in text and not (is_table or _AN_ADDRESS.search(text))
        if text and not (is_title or text.startswith(("#", "sep="))):
            return index, separator if is_table else None, list(_COLUMNS)[:5]
    return len(lines), None, []


def _add_row(row: dict[str, str], seeds: Seeds) -> None:
    password = row.get("password", "")
    row = {column: cell.strip() for column, cell in row.items()}
    host, port = row.get("host", ""), row.get("port", "").removesuffix(".0")
    if "extra" in row:
        raise UsageError(
            "it has more cells than there are columns; put a cell with a comma in quotes."
        )
    if port and not re.fullmatch(r"[\d, -]+", port):  # not quoted: it may be a shifted password
        raise UsageError("its port is not a number.")
    ports = parse_ports(port) if port else None
    if looks_like_range(host):
        if account_name(row.get("user", ""), password.strip()):
            raise UsageError("a range is scanned anonymously, and cannot have a user.")
        seeds.ranges.append((parse_range(host), ports))
        return
    if re.search(r"[\s,;|]", re.sub(r"^\w+://", "", host).partition("/")[0].rpartition("@")[2]):
        raise UsageError("it is not one URL, host or range; a table needs a header with `host`.")
    site, path = parse_url(host)
    if row.get("path"):
        path = parse_path(row["path"])
    if not is_sendable(to_bytes(password + row.get("user", ""))):
        raise UsageError("its user or password holds a line break.")
    user, typed = row.get("user") or site.user, password if password.strip() else site.password
    if account := account_name(user, (typed or "") if row.get("user") else typed):
        typed = typed if site.user else typed or None  # the URL's empty one was for anonymous
    for each in ports or [site.port]:
        site = replace(site, port=each, user=account, password=typed)
        seeds.locations.append(Location(site, path))
        if row.get("description"):
            seeds.descriptions[site.id] = row["description"]
