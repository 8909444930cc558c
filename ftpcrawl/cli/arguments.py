"""What each command takes. `parameters` says how an attribute becomes an option."""

import sys
from typing import Literal, get_args

import click

from ftpcrawl.cli.parameters import (
    Arguments,
    WithSiteOptions,
    choice,
    flag,
    local_path,
    number,
    path_word,
    switch,
    text,
    word,
    words,
)
from ftpcrawl.errors import UsageError
from ftpcrawl.search.query.ast import BY_PATH, SORTS

_Format = Literal["table", "jsonl", "csv"]
_FORMATS: tuple[_Format, ...] = get_args(_Format)
_FORMATS_OR_URLS: tuple[_Format | Literal["urls"], ...] = (*_FORMATS, "urls")
_USUAL_ROWS, _MOST_ROWS = 50, 2**62  # the second fits any database's limit

_FORMAT = choice(_FORMATS, "how to print the rows").with_default("table")
_FORMAT_OR_URLS = choice(_FORMATS_OR_URLS, "how to print the rows").with_default("table")
_QUERY = words("[TERM]", "the words of a query")
_LIMIT = number(f"rows to print; default: {_USUAL_ROWS} on a terminal, or else all", least=1)
_ALL = flag("print every row")
_NAMES = local_path("FILE", "match any name in this file; - is standard input")
_COLUMN = text("COLUMN", "of that file, by its heading or number; 0 takes whole lines")
_PORTS = text("PORTS", "of ranges and bare hosts: 21,2121; default: 21")
_EXCLUDE_RANGES = text("RANGES", "addresses not to scan; may repeat").repeated()
_ONLY = choice(("added", "changed", "removed"), "may repeat").repeated()
_AS_OF = text("TIME", "as it was then: 30d, 2026-03-01 or 2026-03-01T12:00 (UTC)")
_OF_ONE_SITE = text("SITE", "only this one")
_VERIFY = switch("also ask the server, and reread what is here; or check nothing")
_STRICT = flag("exit 1 if anything is unchecked, skipped or in doubt")
_PRUNE = flag("delete the fetched files that the server has withdrawn")
_BACKUP_DIR = local_path("DIR", "keep there what is pruned or replaced")
_MANIFEST = local_path("FILE", "write what the folder holds, with URLs and digests")
_LIMIT_RATE = text("RATE", "bytes a second in all, such as 500K or 2M")


class FormatArguments(Arguments):
    format = _FORMAT


class NameArguments(Arguments):
    name = word("NAME")


# Crawling


class CrawlArguments(WithSiteOptions):
    sites = words("[URL|RANGE]", "default: every registered site")
    registered = text("SITE", "from its own start directories; may repeat").repeated()
    seeds = local_path("FILE", "URLs, hosts and ranges, or a CSV of sites")
    as_job = text("JSON", "a manager's arguments", hidden=True)
    ports = _PORTS
    exclude_ranges = _EXCLUDE_RANGES
    format = _FORMAT


class ListArguments(WithSiteOptions):
    sites = words("URL")
    explain = flag("say how each site was listed, and why")
    format = _FORMAT_OR_URLS


class ImportArguments(WithSiteOptions):
    site = path_word("[SITE]", "for an ls-lR, the URL where it begins")
    file = path_word("FILE", "a snapshot or an ls-lR: plain, .gz, .bz2 or .xz", is_required=False)
    format = _FORMAT


class ExportArguments(Arguments):
    url = word("URL", "a catalogued site or folder")
    file = path_word("FILE", "JSON lines: plain, .gz, .bz2 or .xz; - is standard output")
    as_of = _AS_OF


# Searching


class SearchArguments(Arguments):
    query = _QUERY
    names = _NAMES
    column = _COLUMN
    limit = _LIMIT
    all = _ALL
    counts = flag("count by category, ending and site")
    sort = choice((*SORTS, BY_PATH), "default: relevance")
    reverse = flag("reverse any order but relevance")
    strict = flag(
        "exit 1 if nothing matches, the limit cuts rows off, or one of --names is missing"
    )
    direct = flag("ask MongoDB's text index")
    explain = flag("print --direct's mongosh query")
    format = _FORMAT_OR_URLS


class CopiesArguments(Arguments):
    url = word("URL")
    format = _FORMAT_OR_URLS


class DuArguments(Arguments):
    urls = words("[URL]", "default: each site")
    depth = number("levels to show; default: 1 for a URL", least=0)
    by = choice(("site", "type", "ext", "year"), "in place of folders")
    where = text("QUERY", "count only the files that match")
    sort = choice(("size", "files", "name"), "size and files: most first")
    as_of = _AS_OF
    format = _FORMAT


class DupesArguments(Arguments):
    query = _QUERY
    limit = _LIMIT
    all = _ALL
    format = _FORMAT


class KeywordsArguments(Arguments):
    phrase = words("[WORD]", "only those related to these")
    limit = _LIMIT
    all = _ALL
    remove = flag("stop showing this very phrase")
    format = _FORMAT


class IndexArguments(Arguments):
    rebuild = flag("read the whole catalogue again")
    verify = flag("rebuild it if a checksum is wrong")
    follow = flag("keep up with a crawl until standard input ends", hidden=True)


class ChangesArguments(Arguments):
    query = _QUERY
    site = _OF_ONE_SITE
    path = text("PATH", "this path and all below it").with_default("/")
    since = text("WHEN", "such as 7d, 12h or 2026-03-01 (UTC)")
    until = text("WHEN", "and before this time")
    cursor = text("NAME", "only those since this name last asked")
    only = _ONLY
    format = _FORMAT_OR_URLS


def row_limit(arguments: SearchArguments | DupesArguments | KeywordsArguments) -> int | None:
    """Return the most rows to print, or None for all: a program would take a part for the whole."""
    if arguments.all and arguments.limit:
        raise UsageError("Give --limit or --all, and not both.")
    if arguments.limit:
        return min(arguments.limit, _MOST_ROWS)
    return _USUAL_ROWS if sys.stdout.isatty() and not arguments.all else None


# Fetching


class GetArguments(WithSiteOptions):
    urls = words("[URL]", "a file or a folder; no database")
    query = text("QUERY", "fetch the files that match, to DIR/SITE/PATH")
    names = _NAMES
    column = _COLUMN
    from_ = local_path("FILE", "fetch just what a manifest, or a list of URLs, names")
    to = local_path("DIR", "the local folder").with_default(".")
    output = local_path("FILE", "save the one file under this name")
    flat = flag("put every file straight into DIR")
    verify = _VERIFY
    strict = _STRICT
    prune = _PRUNE
    confirm = flag("prune even if the removal is so large that it would be held")
    backup_dir = _BACKUP_DIR
    manifest = _MANIFEST
    limit_rate = _LIMIT_RATE
    overwrite = flag("replace files that it did not fetch")
    dry_run = flag("only say what it would fetch")
    format = choice(_FORMATS, "print a row for each file")


class CatArguments(WithSiteOptions):
    url = word("URL")
    member = text("PATH", "print only this file of a zip or ISO image")


class DiffArguments(Arguments):
    a = path_word("A", "a catalogued URL, a local folder or a snapshot")
    b = path_word("[B]", "another of those; with --as-of, the default is A now", is_required=False)
    as_of = text("TIME", "take A as it was then: 30d, 2026-03-01 or 2026-03-01T12:00 (UTC)")
    format = _FORMAT


# Sites


class SitesArguments(Arguments):
    sites = words("SITE")


class ShowSiteArguments(Arguments):
    site = word("SITE")
    format = _FORMAT


class CheckSitesArguments(Arguments):
    sites = words("[SITE]", "default: every site")
    format = _FORMAT


class AuditArguments(CheckSitesArguments):
    paths = flag("a row for each sensitive name and writable folder")


class SiteDetailsArguments(WithSiteOptions):
    start = text("PATH", "start directory; may repeat").repeated()
    description = text("TEXT", "its name on the website")
    ask_password = flag("read it from standard input")
    mirror = text("URL", "HTTPS address of the site's root")
    interval = text("TIME", "between crawls: auto, off, 6h, 7d")
    hours = text("HOURS", "when the manager may crawl it: 22-6, or any")
    paused = switch("suspend its schedule")


class AddSiteArguments(SiteDetailsArguments):
    site = word("URL")


class EditSitesArguments(SiteDetailsArguments):
    sites = words("SITE")
    unset = text("NAME", "drop a setting; may repeat").repeated()


class MoveSiteArguments(Arguments):
    site = word("SITE")
    address = word("ADDRESS", "host or host:port; or the new URL of SITE or SITE/FOLDER")


class PublishArguments(Arguments):
    sites = words("[SITE[/FOLDER]]", "all that is to be seen")
    discovered = flag("all that scans have found")
    as_before = flag("the folders last published")


class ConfirmArguments(Arguments):
    site = word("SITE")
    path = word("[PATH]", "default: all of it", default="/")


# Ranges


class DeclareArguments(Arguments):
    ranges = words("RANGE")


class AddRangesArguments(Arguments):
    ranges = words("RANGE")
    ports = _PORTS
    exclude_ranges = _EXCLUDE_RANGES


class ScanArguments(WithSiteOptions):
    format = _FORMAT


class RemoveRangeArguments(Arguments):
    range = word("RANGE")
    declared = flag("withdraw a declaration instead")


# Watches


class AddWatchArguments(Arguments):
    name = word("NAME")
    query = _QUERY
    site = _OF_ONE_SITE
    states = flag("of sites going down, coming back or waiting for you")
    only = _ONLY
    notify = text("URL", "an Apprise URL; - is standard input; may repeat").repeated()
    get = local_path("DIR", "fetch new and changed files to DIR/SITE/PATH")
    verify = _VERIFY
    strict = _STRICT
    prune = _PRUNE
    backup_dir = _BACKUP_DIR
    manifest = _MANIFEST
    limit_rate = _LIMIT_RATE


class RunWatchesArguments(Arguments):
    names = words("[NAME]", "default: every watch")


# Services and the database


class ServeArguments(Arguments):
    host = text("HOST", "address to bind").with_default("127.0.0.1")
    port = number("0 takes any free one", least=0, most=65_535).with_default(8021)
    prefix = text("PATH", "behind a proxy: /ftp, or /").with_default("")
    local_names = flag("answer only to localhost and to addresses, as on 127.0.0.1")
    no_manager = flag("start no crawls from here")


class ShellArguments(Arguments):
    passed_on = words("[ARGUMENT]", "passed on to mongosh")


class BackupArguments(Arguments):
    file = path_word("FILE")


class CompletionArguments(Arguments):
    shell = word("SHELL", "bash, zsh or fish", type=click.Choice(("bash", "zsh", "fish")))
