"""The command line's grammar."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from ftpcrawl import __version__
from ftpcrawl.config.options import FIELDS, PER_SITE
from ftpcrawl.errors import UsageError
from ftpcrawl.model.urls import without_password
from ftpcrawl.search.query.ast import BY_PATH, SORTS

_FORMATS = ("table", "jsonl", "csv")
_QUERY_HELP = """\
Each term matches any part of a name, or a word of its folder. Quote these for the shell:
  '"annual report"'  'linux -arm64'  'iso OR img'  '(a b) OR c'  '*.tar.?z'
  word:SRR123456  name:ssl  path:pub/linux  site:ftp.example.org  ext:iso,img  type:video
  is:file|dir|link  'size:>1gb'  size:10mb..1gb  modified:2024  'modified:<7d'  'added:<7d'
  is:member  text:words    (what `crawl --inside` has found)
"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)  # a new option must not break a script

    def error(self, message: str) -> NoReturn:
        message = " ".join(
            without_password(word) if "@" in word else word for word in message.split(" ")
        )
        message = re.sub(r"\b(?!ftp)(\w+://)[^\s']+", r"\1***", message)  # it may hold a token
        raise UsageError(f"{message}; see `{self.prog} --help`.")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="ftpcrawl", description="Crawl FTP servers and search what they hold.")
    parser.add_argument("--version", action="version", version=f"ftpcrawl {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_crawling(commands)
    _add_searching(commands)
    _add_fetching(commands)
    _add_sites(_group(commands, "sites", "manage the registered sites", "site_reports.list_sites"))
    _add_ranges(_group(commands, "ranges", "manage ranges of addresses", "ranges.list_ranges"))
    _add_watches(_group(commands, "watch", "be told what changed", "watch.list_watches"))
    _add_services(commands)
    _add_database(_group(commands, "db", "manage the database", "db.status"))
    completion = _command(commands, "completion", "completion.script", "print a shell's completion")
    completion.add_argument("shell", choices=("bash", "zsh", "tcsh"))
    return parser


def with_negations(words: Sequence[str]) -> list[str]:
    """In a search, `-word` is a term. With a space before it, argparse agrees."""
    is_search = words[:1] in (["search"], ["changes"], ["dupes"]) or words[:2] == ["watch", "add"]
    return [f" {w}" if is_search and re.match("-[^-]", w) and w != "-h" else w for w in words]


def _add_crawling(commands: Any) -> None:
    crawl = _command(commands, "crawl", "crawl.crawl", "put sites into the catalogue")
    crawl.add_argument(
        "sites", nargs="*", metavar="URL|RANGE", help="default: every registered site"
    )
    crawl.add_argument(
        "--registered", action="append", metavar="SITE", help="from its own start directories"
    )
    crawl.add_argument("--as-job", help=argparse.SUPPRESS)  # a manager's arguments, as JSON
    crawl.add_argument("--seeds", metavar="FILE", help="URLs, hosts and ranges, or a CSV of sites")
    _add_scan_options(crawl)

    list_ = _command(
        commands, "list", "listing.list_entries", "print a site's entries; no database"
    )
    list_.add_argument("sites", nargs="+", metavar="URL")
    list_.add_argument(
        "--explain", action="store_true", help="say how each site was listed, and why"
    )

    import_ = _command(commands, "import", "crawl.crawl", "load a site's published ls-lR")
    import_.add_argument("sites", nargs=1, metavar="SITE", help="the URL where the listing begins")
    import_.add_argument("_ls_lr", metavar="FILE", help="plain, .gz, .bz2 or .xz")
    crawl.set_defaults(open_list="sites")
    list_.set_defaults(open_list="sites")
    for parser in (crawl, list_, import_):
        _add_format(parser, *["urls"] * (parser is list_))
        _add_site_options(parser)


def _add_searching(commands: Any) -> None:
    search = _command(commands, "search", "search.search", "find entries by any part of a name")
    search.epilog = _QUERY_HELP
    search.formatter_class = argparse.RawDescriptionHelpFormatter
    _add_query(search)
    _add_names(search)
    amount = _add_amount(search)
    amount.add_argument("--counts", action="store_true", help="count by category, ending and site")
    search.add_argument("--sort", choices=(*SORTS, BY_PATH), help="default: relevance")
    search.add_argument("--reverse", action="store_true", help="reverse any order but relevance")
    about = "exit 1 if nothing matches, the limit cuts rows off, or one of --names is missing"
    search.add_argument("--strict", action="store_true", help=about)
    search.add_argument("--direct", action="store_true", help="ask MongoDB's text index")
    search.add_argument("--explain", action="store_true", help="print --direct's mongosh query")
    _add_format(search, "urls")

    copies = _command(commands, "copies", "du.copies", "other files of this name and size")
    copies.add_argument("url", metavar="URL")
    _add_format(copies, "urls")
    du = _command(commands, "du", "du.du", "folder sizes")
    du.add_argument("urls", nargs="*", metavar="URL", help="default: each site")
    du.add_argument(
        "--depth", type=_depth, metavar="N", help="levels to show; default: 1 for a URL"
    )
    du.add_argument("--by", choices=("site", "type", "ext", "year"), help="in place of folders")
    du.add_argument("--where", metavar="QUERY", help="count only the files that match")
    du.add_argument("--sort", choices=("size", "files", "name"), help="size and files: most first")
    _add_format(du)
    dupes = _command(commands, "dupes", "du.dupes", "files of one name and size, most waste first")
    _add_query(dupes)
    _add_amount(dupes)
    _add_format(dupes)

    keywords = _command(commands, "keywords", "keywords.show", "the most searched phrases")
    keywords.add_argument("phrase", nargs="*", metavar="WORD", help="only those related to these")
    keywords.add_argument("--limit", type=_positive, default=50, metavar="N", help="default: 50")
    keywords.add_argument("--remove", action="store_true", help="stop showing this very phrase")
    _add_format(keywords)
    index = _command(commands, "index", "index.index", "update the search index now")
    index.add_argument("--rebuild", action="store_true", help="read the whole catalogue again")
    index.add_argument("--verify", action="store_true", help="rebuild it if a checksum is wrong")
    index.add_argument("--follow", action="store_true", help=argparse.SUPPRESS)  # for a crawl

    changes = _command(commands, "changes", "changes.changes", "what was added, changed, removed")
    _add_query(changes)
    changes.add_argument("--site", help="only this one")
    changes.add_argument("--path", default="/", help="this path and all below it")
    changes.add_argument("--since", metavar="WHEN", help="such as 7d, 12h or 2026-03-01 (UTC)")
    changes.add_argument("--until", metavar="WHEN", help="and before this time")
    changes.add_argument("--cursor", metavar="NAME", help="only those since this name last asked")
    _add_only(changes)
    _add_format(changes, "urls")


def _add_watches(actions: Any) -> None:
    add = _command(actions, "add", "watch.add", "be told of changes, or fetch them")
    add.add_argument("name", metavar="NAME")
    _add_query(add)
    add.add_argument("--site", help="only this one")
    add.add_argument("--states", action="store_true", help="of sites going down and coming back")
    _add_only(add)
    action = add.add_mutually_exclusive_group(required=True)
    action.add_argument("--notify", metavar="URL", help="an Apprise URL; - is standard input")
    action.add_argument("--get", metavar="DIR", help="fetch new and changed files to DIR/SITE/PATH")
    _add_format(_command(actions, "list", "watch.list_watches", "each watch, and how it last went"))
    remove = _command(actions, "remove", "watch.remove", "delete a watch")
    test = _command(actions, "test", "watch.test", "send a test message, or try the folder")
    for parser in (remove, test):
        parser.add_argument("name", metavar="NAME")
    run = _command(actions, "run", "watch.run", "deliver what is waiting, now")
    run.add_argument("names", nargs="*", metavar="NAME", help="default: every watch")


def _add_only(parser: argparse.ArgumentParser) -> None:
    kinds = ("added", "changed", "removed")
    parser.add_argument("--only", action="append", choices=kinds, help="may repeat")


def _add_fetching(commands: Any) -> None:
    get = _command(commands, "get", "get.get", "fetch what is new or changed into a local folder")
    get.add_argument("urls", nargs="*", metavar="URL", help="a file or a folder; no database")
    get.set_defaults(open_list="urls")
    get.add_argument("--query", help="fetch the files that match, to DIR/SITE/PATH")
    _add_names(get)
    get.add_argument("--to", metavar="DIR", default=".", help="default: the current folder")
    get.add_argument("--flat", action="store_true", help="put every file straight into DIR")
    get.add_argument("--verify", action="store_true", help="check against published checksums")
    get.add_argument("--overwrite", action="store_true", help="replace files that it did not fetch")
    get.add_argument("--dry-run", action="store_true", help="only say what it would fetch")
    get.add_argument("--format", choices=_FORMATS, help="print a row for each file")
    cat = _command(commands, "cat", "get.cat", "print one file; no database")
    cat.add_argument("url", metavar="URL")
    cat.add_argument("--member", metavar="PATH", help="print only this file of a zip or ISO image")
    for parser in (get, cat):
        _add_site_options(parser)

    diff = _command(commands, "diff", "diff.diff", "compare two folders, by path and size")
    for name in ("a", "b"):
        diff.add_argument(name, metavar=name.upper(), help="a catalogued URL, or a local folder")
    _add_format(diff)


def _add_query(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", nargs="*", metavar="TERM", help="the words of a query")
    parser.set_defaults(open_list="query")


def _add_amount(parser: argparse.ArgumentParser) -> Any:
    amount = parser.add_mutually_exclusive_group()
    amount.add_argument("--limit", type=_positive, default=50, metavar="N", help="default: 50")
    amount.add_argument("--all", action="store_true", help="print every row")
    return amount


def _add_names(parser: argparse.ArgumentParser) -> None:
    about = "match any name in this file; - is standard input"
    parser.add_argument("--names", metavar="FILE", help=about)
    parser.add_argument("--column", help="of that file, by its heading or its number")


def _add_sites(actions: Any) -> None:
    add = _command(actions, "add", "sites.add", "register a site without crawling it")
    add.add_argument("site", metavar="URL")
    edit = _command(actions, "edit", "sites.edit", "change the settings of sites")
    edit.add_argument("sites", nargs="+", metavar="SITE")
    edit.add_argument("--unset", action="append", default=[], metavar="NAME", help="drop a setting")
    for parser in (add, edit):
        parser.add_argument(
            "--start",
            action="append",
            default=[],
            metavar="PATH",
            help="start directory; may repeat",
        )
        parser.add_argument("--description", metavar="TEXT", help="its name on the website")
        parser.add_argument(
            "--ask-password", action="store_true", help="read it from standard input"
        )
        parser.add_argument("--mirror", metavar="URL", help="HTTPS address of the site's root")
        parser.add_argument("--interval", metavar="TIME", help="between crawls: auto, off, 6h, 7d")
        parser.add_argument("--hours", help="when the manager may crawl it: 22-6, or any")
        parser.add_argument("--paused", action=argparse.BooleanOptionalAction, help="leave it be")
        _add_site_options(parser)

    move = _command(actions, "move", "sites.move", "give a site another address, keeping all else")
    move.add_argument("site", metavar="SITE")
    move.add_argument("address", metavar="ADDRESS", help="host, host:port or ftpes://host")

    publish = _command(actions, "publish", "sites.publish", "show sites or folders to visitors")
    publish.add_argument("sites", nargs="*", metavar="SITE[/FOLDER]", help="all that is to be seen")
    publish.add_argument("--discovered", action="store_true", help="all that scans have found")
    publish.add_argument("--as-before", action="store_true", help="the folders last published")
    unpublish = _command(actions, "unpublish", "sites.unpublish", "hide sites from visitors")
    stop = _command(actions, "stop", "sites.stop", "stop the crawls of sites, wherever they run")
    for parser in (unpublish, stop):
        parser.add_argument("sites", nargs="+", metavar="SITE")

    list_ = _command(actions, "list", "site_reports.list_sites", "one row for each site")
    show = _command(actions, "show", "site_reports.show", "a site, and what is missing of it")
    show.add_argument("site", metavar="SITE")
    check = _command(actions, "check", "site_reports.check", "try to log in, and record the state")
    check.add_argument("sites", nargs="*", metavar="SITE", help="default: every site")
    for parser in (list_, show, check):
        _add_format(parser)

    confirm = _command(actions, "confirm", "sites.confirm", "accept what a crawl has held back")
    confirm.add_argument("site", metavar="SITE")
    confirm.add_argument("path", metavar="PATH", nargs="?", default="/", help="default: all of it")
    remove = _command(actions, "remove", "sites.remove", "delete sites, their entries and history")
    remove.add_argument("sites", nargs="+", metavar="SITE")


def _add_ranges(actions: Any) -> None:
    declare = _command(actions, "declare", "ranges.declare", "say which networks are yours to scan")
    add = _command(actions, "add", "ranges.add", "save ranges to scan")
    for parser in (declare, add):
        parser.add_argument("ranges", nargs="+", metavar="RANGE")
    _add_scan_options(add)
    _add_format(_command(actions, "list", "ranges.list_ranges", "declared and saved ranges"))
    remove = _command(actions, "remove", "ranges.remove", "forget a saved range")
    remove.add_argument("range", metavar="RANGE")
    remove.add_argument("--declared", action="store_true", help="withdraw a declaration instead")
    scan = _command(actions, "scan", "crawl.crawl", "scan the saved ranges, and crawl what is open")
    scan.set_defaults(ranges="saved")
    _add_format(scan)
    _add_site_options(scan)


def _add_services(commands: Any) -> None:
    serve = _command(commands, "serve", "serve.serve", "run the website and the manager")
    serve.add_argument("--host", default="127.0.0.1", help="address to bind; default: 127.0.0.1")
    serve.add_argument("--port", type=_port, default=8021, metavar="N", help="default: 8021")
    serve.add_argument("--prefix", default="", metavar="PATH", help="behind a proxy: /ftp, or /")
    serve.add_argument("--no-manager", action="store_true", help="start no crawls from here")
    _command(commands, "manage", "manage.manage", "keep the catalogue fresh, with no website")
    _add_format(_command(commands, "jobs", "manage.list_jobs", "the manager's crawls and scans"))
    actions = _group(commands, "operators", "the website's logins", "operators.list_operators")
    add = _command(actions, "add", "operators.add", "create a login, or change its password")
    remove = _command(actions, "remove", "operators.remove", "delete a login")
    for parser in (add, remove):
        parser.add_argument("name", metavar="NAME")
    _command(actions, "list", "operators.list_operators", "the names")


def _add_database(actions: Any) -> None:
    _command(actions, "shard", "db.shard", "spread the collections over a cluster's shards")
    backup = _command(actions, "backup", "db.back_up", "write the catalogue and its key to a file")
    restore = _command(actions, "restore", "db.restore", "fill an empty database from a backup")
    for parser in (backup, restore):
        parser.add_argument("file", metavar="FILE")
    _command(actions, "purge", "db.purge", "finish deleting what was excluded or removed")
    _command(actions, "uri", "db.uri", "print the address, starting the embedded server if need be")
    _command(actions, "status", "db.status", "say where the database is and what it holds")
    _command(actions, "stop", "db.stop", "stop the embedded server")
    shell = _command(actions, "shell", "db.shell", "open mongosh, passing it any other arguments")
    shell.set_defaults(passed_on=[], open_list="passed_on")


def _group(commands: Any, name: str, about: str, default_function: str) -> Any:
    parser = _command(commands, name, default_function, about)
    parser.set_defaults(format="table")
    return parser.add_subparsers(metavar="ACTION")


def _add_scan_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ports", help="of ranges and bare hosts: 21,2121 (default: 21)")
    parser.add_argument(
        "--exclude-ranges", action="append", default=[], metavar="RANGES", help="not to scan"
    )


def _command(commands: Any, name: str, function: str, about: str) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(name, help=about, description=about)
    parser.set_defaults(function=function)
    return parser


def _add_format(parser: argparse.ArgumentParser, *more: str) -> None:
    choices = (*_FORMATS, *more)
    parser.add_argument("--format", choices=choices, default="table", help="default: table")


def _add_site_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("site options")
    for name in PER_SITE:
        default, about = FIELDS[name].default, FIELDS[name].metadata["about"]
        flag = "--" + name.replace("_", "-")
        if isinstance(default, bool):
            group.add_argument(flag, action=argparse.BooleanOptionalAction, help=about)
        elif isinstance(default, tuple):
            group.add_argument(flag, action="append", metavar="GLOBS", help=about)
        else:
            about += f" (default: {default})" if default else ""
            group.add_argument(
                flag, metavar="N" if isinstance(default, int | float) else "X", help=about
            )


def site_options(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: value for name in PER_SITE if (value := getattr(arguments, name)) is not None}
    return {name: "\n".join(v) if isinstance(v, list) else v for name, v in given.items()}


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65_535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port")
    return int(text)


def _depth(text: str) -> int:
    return 0 if text == "0" else _positive(text)


def _positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**62:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)
