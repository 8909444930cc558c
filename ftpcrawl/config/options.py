"""Every setting, declared once.

A setting `name` is the environment variable and the Scrapy setting FTPCRAWL_NAME. Those that
can differ between sites are also the spider argument `name` and the option `--name`. Most can
also be saved in the home, which is how the website changes them.
"""

import codecs
import dataclasses
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import unquote

from ftpcrawl.errors import UsageError
from ftpcrawl.model.durations import FOREVER_DAYS
from ftpcrawl.model.globs import (
    anchored,
    join_globs,
    parse_globs,
    split_at_every_comma,
    split_globs,
)

_T = TypeVar("_T")
AUTO = "auto"
NO_PROXY = "none"  # for one site, where there is a proxy for all
NO_KEY = "none"  # the site is given only its password, and ~/.ssh/config is not read
SAVED_SETTINGS = "settings.json"
# These name programs to run, or say where the saved settings and their secrets are.
_NEVER_SAVED = ("home", "mongod", "mongodb_version", "conda_channel", "key", "pin")
_MAY_HOLD_PASSWORDS = ("scrapyd", "proxy", "account", "ssh_key")


def whole_number(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and len(text) < 20 and low <= int(text) <= high):
            raise ValueError(f"a whole number from {low:,} to {high:,}")
        return int(text)

    return parse


def _days(text: str) -> int:
    if text.lower() in ("forever", "for ever"):
        return FOREVER_DAYS
    try:
        return whole_number(0, FOREVER_DAYS)(text)
    except ValueError as expected:
        raise ValueError(f"{expected}, or forever") from None


def _one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"one of {', '.join(choices)}")
        return text.lower()

    return parse


def yes_or_no(text: str) -> bool:
    if not re.fullmatch(r"(?i)1|yes|true|on|0|no|false|off", text):
        raise ValueError("yes or no")
    return text.lower() in ("1", "yes", "true", "on")


def _yes_or_no_text(text: str) -> str:
    return "yes" if yes_or_no(text) else "no"


def _charset(text: str) -> str:
    try:
        if b"a/b.1".decode(text) == "a/b.1":
            return codecs.lookup(text).name
    except (LookupError, ValueError):
        pass
    raise ValueError("the name of a charset, such as gbk or cp1251")


def _time_zone(text: str) -> str:
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(text).key
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("a time zone, such as Asia/Shanghai or UTC") from None


def _or_auto(parse: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: AUTO if text.lower() == AUTO else parse(text)


def _fingerprint(text: str) -> str:
    if re.fullmatch(r"SHA256:[A-Za-z0-9+/]{43}=?", text):  # as OpenSSH shows that of a host key
        return text.removesuffix("=")
    digits = text.lower().removeprefix("sha256:").replace(":", "")
    if not re.fullmatch("[0-9a-f]{64}", digits):
        raise ValueError("a SHA-256 fingerprint of 64 hexadecimal digits, or as ssh shows it")
    return digits


def _key_file(text: str) -> str:
    if not text.isprintable() or "PRIVATE KEY" in text:
        raise ValueError("the path of a key's file, or none")
    return text if text in ("", NO_KEY) else os.path.abspath(os.path.expanduser(text))


def _seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]{0,4}\.?[0-9]{1,6}", text):
        raise ValueError("a number of seconds, such as 0.5")
    return float(text)


def _database_name(text: str) -> str:
    if not re.fullmatch(r"[\w-]{1,63}", text, re.ASCII):
        raise ValueError("up to 63 letters, digits, dashes and underscores")
    return text


def _nodes(text: str) -> str:
    address = r"https?://(?:[^/\s#?\[\]]*@)?(?:[\w.-]+|\[[\da-fA-F:]+\])(?::\d{1,5})?(?:/[\w./-]*)?"
    nodes = text.replace(",", " ").split()
    if not all(re.fullmatch(address, node, re.ASCII) for node in nodes):
        raise ValueError("percent-encoded addresses like http://user:password@host:6800")
    return ",".join(dict.fromkeys(node.rstrip("/") for node in nodes))


def _networks(text: str) -> str:
    import ipaddress

    try:
        return ",".join(str(ipaddress.IPv4Network(each)) for each in text.replace(",", " ").split())
    except ValueError:
        raise ValueError("IPv4 addresses or networks, such as 10.1.2.3,10.1.9.0/24") from None


def _proxy(text: str) -> str:
    found = re.fullmatch(r"(?ai)(socks5|http)h?://([\w.-]+|\[[\da-f:]+\]):(\d{1,5})/?|none", text)
    if not found or int(found[3] or 1) not in range(1, 65_536):
        raise ValueError("socks5://host:port, http://host:port or none, with any login in .netrc")
    return f"{found[1]}://{found[2]}:{found[3]}".lower() if found[1] else NO_PROXY


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("one line of text")
    return text


def _version(text: str) -> str:
    if not re.fullmatch(r"(?:[0-9]+\.[0-9]+(?:\.[0-9]+)?)?", text):
        raise ValueError("a version such as 8.3 or 7.0.34")
    return text


def _setting(default: _T, parse: Callable[[str], _T], about: str, *, per_site: bool = False) -> _T:
    metadata = {"parse": parse, "about": about, "per_site": per_site}
    return dataclasses.field(default=default, metadata=metadata, repr=per_site)


def _per_site(default: _T, parse: Callable[[str], _T], about: str) -> _T:
    return _setting(default, parse, about, per_site=True)


@dataclass(frozen=True)
class Options:
    home: str = _setting("", str, "folder of the embedded database, index and key")
    mongo_uri: str = _setting("", str, "MongoDB server to use instead of the embedded one")
    mongo_database: str = _setting("", _database_name, "name of the database")
    mongod: str = _setting("", str, "mongod program to run instead of downloading one")
    mongodb_version: str = _setting("", _version, "MongoDB to download; default: as before, or 7.0")
    conda_channel: str = _setting("conda-forge", str, "channel or mirror to download mongod from")
    max_sites: int = _setting(200, whole_number(1, 10_000), "sites crawled at once")
    scan_rate: int = _setting(500, whole_number(1, 50_000), "probes a second in a range")
    scan_timeout: int = _setting(3, whole_number(1, 60), "seconds for an address to accept")
    discovered_days: int = _setting(30, whole_number(0, 36_500), "days to keep a vanished site")
    key: str = _setting("", str, "key to stored passwords, in place of the file `key` in the home")
    database_wait: int = _setting(60, whole_number(0, 86_400), "seconds to wait for a lost server")
    index_while_crawling: bool = _setting(True, yes_or_no, "a crawl updates the search index")
    cache_megabytes: int = _setting(64, whole_number(0, 65_536), "website's cache of results")
    scrapyd: str = _setting("", _nodes, "scrapyd nodes to run crawls on, instead of this machine")
    node_jobs: int = _setting(0, whole_number(0, 10_000), "jobs at once on each node; 0: automatic")
    lease_seconds: int = _setting(
        60, whole_number(2, 3_600), "silence until a crawl counts as dead"
    )
    check_minutes: int = _setting(
        15, whole_number(1, 525_600), "minutes between connectivity checks"
    )
    rescan_hours: int = _setting(
        24, whole_number(1, 87_600), "hours between scans of a saved range"
    )

    depth: int = _per_site(64, whole_number(0, 1_000), "levels to list below a start directory")
    connections: int = _per_site(0, whole_number(0, 64), "most connections to one site; 0: 4 or 8")
    downloads: int = _per_site(4, whole_number(0, 1_000), "most website downloads at once")
    delay: float = _per_site(0.0, _seconds, "seconds between directories or files")
    exclude: Sequence[str] = _per_site((), parse_globs, "globs of paths to leave out, with commas")
    include: Sequence[str] = _per_site((), parse_globs, "globs of the only paths to take")
    timeout: int = _per_site(90, whole_number(1, 86_400), "seconds to wait for a silent listing")
    retries: int = _per_site(3, whole_number(0, 20), "further tries after a failure")
    exact_times: bool = _per_site(False, yes_or_no, "get each file's time to the second; slower")
    follow_links: bool = _per_site(False, yes_or_no, "list directories that links lead out to")
    inside: bool = _per_site(False, yes_or_no, "read archives' tables of contents, and READMEs")
    inside_megabytes: int = _per_site(
        2_000, whole_number(1, 10**9), "most that one crawl reads of a site's files"
    )
    inside_texts: Sequence[str] = _per_site((), parse_globs, "globs of more names to read as text")
    method: str = _per_site(
        AUTO, _one_of(AUTO, "stat", "mlsd", "list"), "listing command: auto, stat, mlsd or list"
    )
    pipelining: bool = _per_site(True, yes_or_no, "queue commands, where a probe shows it safe")
    data_mode: str = _per_site(
        AUTO,
        _one_of(AUTO, "epsv", "pasv", "active"),
        "data connection command: auto, epsv, pasv or active",
    )
    data_hosts: str = _per_site("", _networks, "other addresses that may hold a site's data")
    proxy: str = _per_site("", _proxy, "socks5://host:port or http://host:port to connect through")
    account: str = _per_site("", _one_line, "account to give a server that asks for one")
    charset: str = _per_site(AUTO, _or_auto(_charset), "charset of names that are not UTF-8")
    time_zone: str = _per_site(AUTO, _or_auto(_time_zone), "zone of the times in listings")
    pin: str = _per_site(
        "", _fingerprint, "SHA-256 fingerprint of a certificate or host key to trust"
    )
    ssh_key: str = _per_site("", _key_file, "file of the SSH key to log in with, or none")
    robots: str = _per_site(
        AUTO, _or_auto(_yes_or_no_text), "obey robots.txt: yes, no, or auto for scheduled crawls"
    )
    allow_plaintext: bool = _per_site(False, yes_or_no, "go on where TLS is expected but refused")
    allow_old_tls: bool = _per_site(False, yes_or_no, "send a password over TLS 1.0 or 1.1")
    history_days: int = _per_site(90, _days, "days that changes and the past are kept, or forever")
    max_directory_entries: int = _per_site(
        5_000_000, whole_number(1, 10**9), "most entries in one directory"
    )
    max_site_entries: int = _per_site(
        200_000_000, whole_number(1, 10**12), "most entries in one site"
    )

    @classmethod
    def load(cls, settings: Mapping[Any, Any] | None = None) -> Self:
        """Read each from Scrapy's `settings`, or else the environment, or else what is saved."""
        return cls(**cls.chosen(settings))

    @classmethod
    def chosen(cls, settings: Mapping[Any, Any] | None = None) -> dict[str, Any]:
        """Return the values that `load` finds, without the defaults."""
        values = {}
        for name in FIELDS:
            variable = variable_of(name)
            given = settings.get(variable) if settings else None
            if text := (os.environ.get(variable, "") if given is None else str(given)).strip():
                values[name] = _parse(name, text, variable)
        return parse_saved(cls(**values).saved()) | values

    @classmethod
    def named(cls, settings: Mapping[str, object]) -> Self:
        """As `load`, but with these values, by the names of the fields."""
        if unknown := settings.keys() - FIELDS.keys():
            raise UsageError(f"There is no setting {unknown.pop()!r}.")
        return cls.load(as_variables(settings))

    def saved(self) -> dict[str, str]:
        path = self.home_folder / SAVED_SETTINGS
        try:
            values = dict(json.loads(path.read_bytes()))
            texts = {name: _saved_text(name, v) for name, v in values.items() if v is not None}
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (OSError, ValueError, TypeError) as error:
            raise UsageError(f"Cannot read {path}: {error}.") from None
        return as_read(texts)

    def overridden(self, values: Mapping[str, Any], starts: Sequence[bytes] = ()) -> Self:
        """Return the options of a site that has these values and start directories.

        Excludes add up: no later source can bring back what an earlier one keeps out.
        """
        exclude = anchored([*self.exclude, *values.get("exclude", ())], starts)
        include = anchored(values.get("include", self.include), starts)
        return dataclasses.replace(self, **{**values, "exclude": exclude, "include": include})

    def takes_in_more_than(self, old: Self) -> bool:
        """Return whether a crawl with these options may store what one with the old did not."""
        return (
            not set(old.exclude) <= set(self.exclude)
            or bool(old.include and not (self.include and set(self.include) <= set(old.include)))
            or self.depth > old.depth
            or self.follow_links > old.follow_links
            or self.inside > old.inside
            or (self.inside and not set(self.inside_texts) <= set(old.inside_texts))
        )

    @property
    def database_name(self) -> str:
        """It is the setting, or else the URI's database, unless that is only for logging in."""
        in_uri = re.match(r"mongodb(?:\+srv)?://[^/]*/([^?]+)", self.mongo_uri)
        name = unquote(in_uri[1]) if in_uri else "admin"
        return self.mongo_database or ("ftpcrawl" if name in ("admin", "$external") else name)

    def has_database_of(self, other: Self) -> bool:
        return (self.mongo_uri, self.database_name) == (other.mongo_uri, other.database_name)

    @property
    def home_folder(self) -> Path:
        import platformdirs

        if self.home:
            return Path(self.home).expanduser().resolve()
        return platformdirs.user_data_path("ftpcrawl")


FIELDS = {field.name: field for field in dataclasses.fields(Options)}
PER_SITE = [name for name, field in FIELDS.items() if field.metadata["per_site"]]
SAVABLE = [name for name in FIELDS if name not in _NEVER_SAVED]
# scrapyd logs what it is sent, and a node must find the database by itself.
SHARED_WITH_NODES = [
    name for name in SAVABLE if not name.startswith(("mongo_", "scrapyd", "account"))
]


def variable_of(name: str) -> str:
    """Return the environment variable of a setting, which is also its name in Scrapy."""
    return f"FTPCRAWL_{name.upper()}"


def setting_text(value: object) -> str:
    """Return a setting's value as a person would give it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return join_globs(list(map(str, value))) if isinstance(value, list | tuple) else str(value)


def _saved_text(name: str, value: object) -> str:
    parts = value if isinstance(value, list) else [value]
    if not all(isinstance(part, str | int | float) for part in parts):
        raise ValueError(f"{name} must be text, a number, true, false or a list of texts")
    return setting_text(value)


def as_variables(settings: Mapping[str, object]) -> dict[str, str]:
    given = (pair for pair in settings.items() if pair[1] is not None)
    return {variable_of(name): setting_text(value) for name, value in given}


def as_saved(texts: Mapping[str, str]) -> dict[str, str]:
    """Return settings as they are written to be kept, with excludes that have only one reading."""
    if "{" not in (text := texts.get("exclude", "")):
        return dict(texts)
    return {**texts, "exclude": join_globs(split_globs(text), escapes_every_comma=True)}


def as_read(texts: Mapping[str, str]) -> dict[str, str]:
    """Return settings that were kept, with excludes that hide no less than they did."""
    if "{" not in (text := texts.get("exclude", "")):
        return dict(texts)
    # It may be from a release that split it at every comma.
    globs = dict.fromkeys([*split_globs(text), *split_at_every_comma(text)])
    return {**texts, "exclude": join_globs(list(globs))}


def parse_saved(texts: Mapping[str, str]) -> dict[str, Any]:
    if unknown := texts.keys() - set(SAVABLE):
        raise UsageError(f"{SAVED_SETTINGS} cannot hold the setting {unknown.pop()!r}.")
    return {name: _parse(name, text.strip(), name) for name, text in texts.items()}


def parse_site_options(given: Mapping[str, object]) -> dict[str, Any]:
    for name in given:
        if name not in PER_SITE:
            sources = ["sites", "registered", "ranges", "exclude_ranges", "ports", "seeds"]
            known = ", ".join([*sources, *PER_SITE])
            raise UsageError(f"Unknown argument {name!r}; the arguments are {known}.")
        if name in ("exclude", "include") and "://" in str(given[name]):  # it would match nothing
            raise UsageError(f"{name} takes paths, such as /pub/data, and not URLs.")
    return {name: _parse(name, setting_text(value).strip(), name) for name, value in given.items()}


def _parse(name: str, text: str, label: str) -> Any:
    try:
        return FIELDS[name].metadata["parse"](text)
    except ValueError as expected:
        given = "" if name in _MAY_HOLD_PASSWORDS else f", not {text!r}"
        raise UsageError(f"{label} must be {expected}{given}.") from None
