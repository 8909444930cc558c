"""A file of seeds: a URL, host or range on each line, or a table of sites."""

import csv
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from ftpcrawl.config.exports import Rows, exported_rows
from ftpcrawl.config.textfile import read_text_file
from ftpcrawl.errors import UsageError
from ftpcrawl.model.address_ranges import Range, looks_like_range, parse_ports, parse_range
from ftpcrawl.model.urls import (
    EXPLICIT_TLS,
    HTTP,
    HTTPS,
    IMPLICIT_TLS,
    PLAIN,
    SCHEMES,
    SFTP,
    Location,
    account_name,
    is_sendable,
    parse_path,
    parse_url,
    to_bytes,
    with_scheme,
)

# The first five are the columns of a table with no header. Each has its headings.
_COLUMNS = {
    "host": "host hostname hosts address ip ipaddress url urls server servers "
    "主机 地址 主机地址 ip地址",
    "port": "port portnumber portno 端口 端口号",
    "user": "user username userid uid login loginname logon account "
    "用户 用户名 账号 帐号 账户 帐户",
    "password": "password pass passwd pwd pw passphrase 密码 口令",
    "description": "description comment comments note notes 描述 备注 说明",
    "path": "path directory folder 路径 目录",
    "protocol": "protocol scheme encryption tls ssl 协议 加密",
    "site": "site sites 站点",  # the host, unless another column is; and then its description
}
_COLUMN_OF = {word: column for column, words in _COLUMNS.items() for word in words.split()}
# To ignore such a column could crawl a private server as a public one, or in the clear.
_ABOUT_LOGIN = re.compile(
    r"user|log[io]n|account|pass|pwd|secret|proto|tls|ssl|crypt|用户|[账帐]|密"
    r"|benutzer|kennwort|utilisateur|usu[aá]rio|utente|contrase|senha|логин|парол|ユーザ|パスワ"
)
_SCHEMES = {
    **dict.fromkeys(["", "ftp", "plain", "none", "no"], PLAIN),
    **dict.fromkeys(["ftpes", "explicit", "explicittls", "tls", "yes"], EXPLICIT_TLS),
    **dict.fromkeys(["ftps", "implicit", "implicittls"], IMPLICIT_TLS),
    **dict.fromkeys(["sftp", "ssh"], SFTP),
    HTTP: HTTP,
    HTTPS: HTTPS,
}
_BARE_HOST = re.compile(r"[^:/@]+|[\da-fA-F]*:[\da-fA-F]*:[\da-fA-F:]*")
_ANOTHER_PROTOCOL = re.compile(
    r"(?i)\s*(?:ftpe?s|sftp|ssh|https?|(?:(?:ex|im)plicit\W*)?(?:tls|ssl)|(?:ex|im)plicit)\s*"
)
_E_MAIL = re.compile(r"\S+@(?:[\w-]+\.)+[a-z]{2,}\s*")  # the anonymous password, and no secret
_SEPARATORS = ",;\t|"
_NO_CONTENT = re.compile(r"\s*(?::?-[\s:-]*)?")  # a blank row, or the rule below a header
_AN_ADDRESS = re.compile(r"://|\w\.\w+\.\w|\w:\d|\w\.[a-z]{2,}\b")


@dataclass
class Seeds:
    ports: list[int] | None = None  # given for the run, for a range or bare host with none
    locations: list[Location] = field(default_factory=list)
    descriptions: dict[str, str] = field(default_factory=dict)  # by the name of an address
    ranges: list[tuple[Range, list[int] | None]] = field(default_factory=list)  # with own ports

    def add(self, text: str) -> None:
        """Take a URL, a host or a range. With several ports, a bare address is a range of one."""
        text = text.strip()
        ports = self.ports if _BARE_HOST.fullmatch(text) else None
        is_scanned = len(ports or ()) > 1 and re.fullmatch(r"[\d.]+|.*:.*", text)
        if looks_like_range(text) or is_scanned:
            self.ranges.append((parse_range(text), None))
            return
        address, path = parse_url(text)
        self.locations += [
            Location(replace(address, port=p), path) for p in ports or [address.port]
        ]


def read_seeds(path: Path, seeds: Seeds) -> None:
    lines, assumed = read_text_file(path)
    is_unicode = not assumed
    count = len(seeds.locations) + len(seeds.ranges)
    where = ""
    try:
        exported = exported_rows("".join(lines))
        for place, row in exported or _rows(lines):
            where = f", {place}"
            known = len(seeds.locations)
            _add_row(row, seeds)
            passwords = [address.password or "" for address, _ in seeds.locations[known:]]
            if not (
                is_unicode or exported or "".join(passwords).isascii() or "%" in row.get("host", "")
            ):
                raise UsageError(
                    "its password is in a charset that can only be guessed; save the file as UTF-8."
                )
    except (UsageError, csv.Error) as error:
        raise UsageError(f"{path}{where}: {error}") from None
    if len(seeds.locations) + len(seeds.ranges) == count:
        raise UsageError(f"{path} names no site or range.")


def _rows(lines: list[str]) -> Rows:
    start, separator, columns = _layout(lines)
    if not separator:
        for number, line in enumerate(lines[start:], start + 1):
            if text := re.sub(r"(?:^|\s)#(?:\s.*|$)|^\s*#.*", "", line).strip(
                f'" \r\n\xa0{_SEPARATORS}'
            ):
                yield f"line {number}", {"host": text}
        return
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=separator != "\t")
    number = start + 1
    for cells in reader:
        place, number = f"line {number}", start + reader.line_num + 1
        # A cell may have several lines, but rows that it swallowed would be lost, or be published.
        later = "\n".join(line for cell in cells for line in cell.splitlines()[1:])
        if separator in later or _AN_ADDRESS.search(later):
            yield place, {"unclosed": "yes"}
        elif not (_NO_CONTENT.fullmatch("".join(cells)) or cells[0].lstrip().startswith("#")):
            row = dict(zip(columns, cells, strict=False))
            if any(map(str.strip, cells[len(columns) :])):
                row["extra"] = "yes"
            yield place, row


def _layout(lines: list[str]) -> tuple[int, str | None, list[str]]:
    """Return where the rows begin, their separator if they have cells, and what each cell is."""
    for index, line in enumerate(lines):
        separator = max(_SEPARATORS, key=line.count)
        cells = next(csv.reader([line.lstrip("# ")], delimiter=separator), [])
        headings = [re.sub(r"[\W_]|^\s*ftp", "", cell.lower()) for cell in cells]
        has_host = any(_COLUMN_OF.get(heading) in ("host", "site") for heading in headings)
        is_row = any(cell.strip().isdigit() for cell in cells) or _AN_ADDRESS.search(
            "".join(cells[:1])
        )
        if has_host and not is_row and (len(cells) > 1 or not line.startswith("#")):
            return index + 1, separator if len(cells) > 1 else None, _columns(cells, headings)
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


def _columns(cells: list[str], headings: list[str]) -> list[str]:
    """Return what each heading means, or raise UsageError if the header is ambiguous."""
    columns = [_COLUMN_OF.get(heading, "") for heading in headings]
    free = [each for each in ("host", "description") if each not in columns]
    columns = [next(iter(free), "") if each == "site" else each for each in columns]
    for at, (cell, heading, column) in enumerate(zip(cells, headings, columns, strict=True)):
        if not column and _ABOUT_LOGIN.search(heading):
            raise UsageError(
                f"the column {cell.strip()!r} seems to be about the login; head it `user`, "
                "`password` or `protocol`, or delete it."
            )
        if column in columns[:at] and column not in ("", "description"):
            first = cells[columns.index(column)].strip()
            raise UsageError(f"the columns {first!r} and {cell.strip()!r} both give the {column}.")
    return [c if c and c not in columns[:at] else f"?{at}" for at, c in enumerate(columns)]


def _add_row(row: dict[str, str], seeds: Seeds) -> None:
    if "unclosed" in row:
        raise UsageError("a quote there runs on into the next rows; close it, or write it twice.")
    password = row.get("password", "")
    ignored = [cell for column, cell in row.items() if column.startswith("?") and cell.strip()]
    row = {column: cell.strip() for column, cell in row.items() if not column.startswith("?")}
    if any(map(_ANOTHER_PROTOCOL.fullmatch, ignored)):
        raise UsageError("a column that would be ignored holds a protocol; head it `protocol`.")
    host, port = row.get("host", ""), row.get("port", "").removesuffix(".0")
    if "extra" in row:
        raise UsageError(
            "it has more cells than there are columns; put a cell with a comma in quotes."
        )
    if port and not re.fullmatch(r"[\d, -]+", port):  # not quoted: it may be a shifted password
        raise UsageError("its port is not a number.")
    ports = parse_ports(port) if port else None
    if looks_like_range(host):
        if SCHEMES[_scheme_of(row.get("protocol", ""))].family != PLAIN:
            raise UsageError("a range is scanned only for FTP.")
        if account_name(row.get("user", ""), password.strip()):
            raise UsageError("a range is scanned anonymously, and cannot have a user.")
        seeds.ranges.append((parse_range(host), ports))
        return
    if re.search(r"[\s,;|]", re.sub(r"^\w+://", "", host).partition("/")[0].rpartition("@")[2]):
        raise UsageError("it is not one URL, host or range; a table needs a header with `host`.")
    if not any(cell for column, cell in row.items() if column != "host"):
        seeds.add(host)
        return
    address, path = parse_url(_with_protocol(host, row.get("protocol", "")))
    if row.get("path"):
        path = parse_path(row["path"])
    if not is_sendable(to_bytes(password + row.get("user", ""))):
        raise UsageError("its user or password holds a line break.")
    user, typed = (
        row.get("user") or address.user,
        password if password.strip() else address.password,
    )
    if account := account_name(user, (typed or "") if row.get("user") else typed, address.scheme):
        typed = typed if address.user else typed or None  # the URL's empty one was for anonymous
    elif password.strip() and not user and (ignored or not _E_MAIL.fullmatch(password)):
        raise UsageError("it has a password but no user.")
    is_bare = _BARE_HOST.fullmatch(host) and address.family == PLAIN
    for each in ports or (is_bare and seeds.ports) or [address.port]:
        address = replace(address, port=each, user=account, password=typed)
        seeds.locations.append(Location(address, path))
        if row.get("description"):
            seeds.descriptions[address.name] = row["description"]


def _scheme_of(protocol: str) -> str:
    if not (scheme := _SCHEMES.get(re.sub(r"[\W_]", "", protocol.lower()))):
        raise UsageError("its protocol must be ftp, ftpes, ftps, sftp, https or http.")
    return scheme


def _with_protocol(host: str, protocol: str) -> str:
    if (url := with_scheme(host, _scheme_of(protocol))) is None:
        raise UsageError("its URL and its protocol disagree.")
    return url
