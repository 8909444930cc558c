"""Every command and its parameters. Nothing here imports the code that runs one."""

import click
from click import Option

from ftpcrawl import __version__
from ftpcrawl.cli.arguments import (
    ALL,
    FORMAT,
    FORMAT_OR_URLS,
    FORMATS,
    LIMIT,
    LOCAL_PATH,
    NAMES,
    QUERY,
    SITE_OPTIONS,
    choice,
    flag,
    value,
    word,
    words,
)
from ftpcrawl.cli.parsing import command, group
from ftpcrawl.search.query.ast import BY_PATH, SORTS

_QUERY_HELP = """\b
Each term matches any part of a name, or a word of its folder. Quote these for the shell:
  '"annual report"'  'linux -arm64'  'iso OR img'  '(a b) OR c'  '*.tar.?z'
  word:SRR123456  name:ssl  path:pub/linux  site:ftp.example.org  ext:iso,img  type:video
  is:file|dir|link  'size:>1gb'  size:10mb..1gb  modified:2024  'modified:<7d'  'added:<7d'
  is:member  text:words    (what `crawl --inside` has found)
"""


_SCAN_OPTIONS = [
    value("--ports", "PORTS", "of ranges and bare hosts: 21,2121; default: 21"),
    value("--exclude-ranges", "RANGES", "addresses not to scan; may repeat", multiple=True),
]
_ONLY = choice("--only", ("added", "changed", "removed"), "may repeat", multiple=True)
_OF_ONE_SITE = value("--site", "SITE", "only this one")
_NAME, _SITE, _SITES = word("name", "NAME"), word("site", "SITE"), words("sites", "SITE")

_CRAWLING = [
    command(
        "crawl",
        "crawl.crawl",
        "put sites into the catalogue",
        words("sites", "[URL|RANGE]", "default: every registered site"),
        value("--registered", "SITE", "from its own start directories; may repeat", multiple=True),
        value("--seeds", "FILE", "URLs, hosts and ranges, or a CSV of sites", type=LOCAL_PATH),
        Option(["--as-job"], hidden=True),  # a manager's arguments, as JSON
        *_SCAN_OPTIONS,
        FORMAT,
        *SITE_OPTIONS,
    ),
    command(
        "list",
        "listing.list_entries",
        "print a site's entries; no database",
        words("sites", "URL"),
        flag("--explain", "say how each site was listed, and why"),
        FORMAT_OR_URLS,
        *SITE_OPTIONS,
    ),
    command(
        "import",
        "crawl.import_listing",
        "load a site's published ls-lR",
        word("site", "SITE", "the URL where the listing begins"),
        word("file", "FILE", "plain, .gz, .bz2 or .xz", type=LOCAL_PATH),
        FORMAT,
        *SITE_OPTIONS,
    ),
]

_SEARCHING = [
    command(
        "search",
        "search.search",
        "find entries by any part of a name",
        QUERY,
        *NAMES,
        LIMIT,
        ALL,
        flag("--counts", "count by category, ending and site"),
        choice("--sort", (*SORTS, BY_PATH), "default: relevance"),
        flag("--reverse", "reverse any order but relevance"),
        flag(
            "--strict",
            "exit 1 if nothing matches, the limit cuts rows off, or one of --names is missing",
        ),
        flag("--direct", "ask MongoDB's text index"),
        flag("--explain", "print --direct's mongosh query"),
        FORMAT_OR_URLS,
        epilog=_QUERY_HELP,
    ),
    command(
        "copies",
        "folders.copies",
        "other files of this name and size",
        word("url", "URL"),
        FORMAT_OR_URLS,
    ),
    command(
        "du",
        "folders.du",
        "folder sizes",
        words("urls", "[URL]", "default: each site"),
        value("--depth", "N", "levels to show; default: 1 for a URL", type=click.IntRange(0)),
        choice("--by", ("site", "type", "ext", "year"), "in place of folders"),
        value("--where", "QUERY", "count only the files that match"),
        choice("--sort", ("size", "files", "name"), "size and files: most first"),
        FORMAT,
    ),
    command(
        "dupes",
        "folders.dupes",
        "files of one name and size, most waste first",
        QUERY,
        LIMIT,
        ALL,
        FORMAT,
    ),
    command(
        "keywords",
        "search.list_keywords",
        "the most searched phrases",
        words("phrase", "[WORD]", "only those related to these"),
        LIMIT,
        flag("--remove", "stop showing this very phrase"),
        FORMAT,
    ),
    command(
        "index",
        "index.index",
        "update the search index now",
        flag("--rebuild", "read the whole catalogue again"),
        flag("--verify", "rebuild it if a checksum is wrong"),
        Option(["--follow"], is_flag=True, hidden=True),  # for a crawl
    ),
    command(
        "changes",
        "changes.changes",
        "what was added, changed, removed",
        QUERY,
        _OF_ONE_SITE,
        value("--path", "PATH", "this path and all below it", default="/"),
        value("--since", "WHEN", "such as 7d, 12h or 2026-03-01 (UTC)"),
        value("--until", "WHEN", "and before this time"),
        value("--cursor", "NAME", "only those since this name last asked"),
        _ONLY,
        FORMAT_OR_URLS,
    ),
]

_FETCHING = [
    command(
        "get",
        "get.get",
        "fetch what is new or changed into a local folder",
        words("urls", "[URL]", "a file or a folder; no database"),
        value("--query", "QUERY", "fetch the files that match, to DIR/SITE/PATH"),
        *NAMES,
        value("--to", "DIR", "the local folder", default=".", type=LOCAL_PATH),
        flag("--flat", "put every file straight into DIR"),
        flag("--verify", "check against published checksums"),
        flag("--overwrite", "replace files that it did not fetch"),
        flag("--dry-run", "only say what it would fetch"),
        choice("--format", FORMATS, "print a row for each file"),
        *SITE_OPTIONS,
    ),
    command(
        "cat",
        "get.cat",
        "print one file; no database",
        word("url", "URL"),
        value("--member", "PATH", "print only this file of a zip or ISO image"),
        *SITE_OPTIONS,
    ),
    command(
        "diff",
        "folders.diff",
        "compare two folders, by path and size",
        *(word(n, n.upper(), "a catalogued URL, or a local folder", type=LOCAL_PATH) for n in "ab"),
        FORMAT,
    ),
]

_SITE_DETAILS = [
    value("--start", "PATH", "start directory; may repeat", multiple=True),
    value("--description", "TEXT", "its name on the website"),
    flag("--ask-password", "read it from standard input"),
    value("--mirror", "URL", "HTTPS address of the site's root"),
    value("--interval", "TIME", "between crawls: auto, off, 6h, 7d"),
    value("--hours", "HOURS", "when the manager may crawl it: 22-6, or any"),
    Option(["--paused/--no-paused"], default=None, help="suspend its schedule"),
    *SITE_OPTIONS,
]
_SITE_ACTIONS = [
    command("list", "sites.list_sites", "one row for each site", FORMAT),
    command("show", "sites.show", "a site, and what is missing of it", _SITE, FORMAT),
    command(
        "check",
        "sites.check",
        "try to log in, and record the state",
        words("sites", "[SITE]", "default: every site"),
        FORMAT,
    ),
    command(
        "add",
        "sites.add",
        "register a site without crawling it",
        word("site", "URL"),
        *_SITE_DETAILS,
    ),
    command(
        "edit",
        "sites.edit",
        "change the settings of sites",
        _SITES,
        value("--unset", "NAME", "drop a setting; may repeat", multiple=True),
        *_SITE_DETAILS,
    ),
    command(
        "move",
        "sites.move",
        "give a site another address, keeping all else",
        _SITE,
        word("address", "ADDRESS", "host, host:port or ftpes://host"),
    ),
    command(
        "publish",
        "sites.publish",
        "show sites or folders to visitors",
        words("sites", "[SITE[/FOLDER]]", "all that is to be seen"),
        flag("--discovered", "all that scans have found"),
        flag("--as-before", "the folders last published"),
    ),
    command("unpublish", "sites.unpublish", "hide sites from visitors", _SITES),
    command("stop", "sites.stop", "stop the crawls of sites, wherever they run", _SITES),
    command(
        "confirm",
        "sites.confirm",
        "accept what a crawl has held back",
        _SITE,
        word("path", "[PATH]", "default: all of it", default="/"),
    ),
    command("remove", "sites.remove", "delete sites, their entries and history", _SITES),
]

_RANGES = words("ranges", "RANGE")
_RANGE_ACTIONS = [
    command("list", "ranges.list_ranges", "declared and saved ranges", FORMAT),
    command("declare", "ranges.declare", "say which networks are yours to scan", _RANGES),
    command("add", "ranges.add", "save ranges to scan", _RANGES, *_SCAN_OPTIONS),
    command(
        "scan",
        "crawl.scan_saved",
        "scan the saved ranges, and crawl what is open",
        FORMAT,
        *SITE_OPTIONS,
    ),
    command(
        "remove",
        "ranges.remove",
        "forget a saved range",
        word("range", "RANGE"),
        flag("--declared", "withdraw a declaration instead"),
    ),
]

_WATCH_ACTIONS = [
    command("list", "changes.list_watches", "each watch, and how it last went", FORMAT),
    command(
        "add",
        "changes.add_watch",
        "be told of changes, or fetch them",
        _NAME,
        QUERY,
        _OF_ONE_SITE,
        flag("--states", "of sites going down and coming back"),
        _ONLY,
        value("--notify", "URL", "an Apprise URL; - is standard input"),
        value("--get", "DIR", "fetch new and changed files to DIR/SITE/PATH", type=LOCAL_PATH),
    ),
    command("test", "changes.test_watch", "send a test message, or try the folder", _NAME),
    command(
        "run",
        "changes.run_watches",
        "deliver what is waiting, now",
        words("names", "[NAME]", "default: every watch"),
    ),
    command("remove", "changes.remove_watch", "delete a watch", _NAME),
]

_SERVICES = [
    command(
        "serve",
        "serve.serve",
        "run the website and the manager",
        value("--host", "HOST", "address to bind", default="127.0.0.1"),
        value("--port", "N", "0 takes any free one", default=8021, type=click.IntRange(0, 65_535)),
        value("--prefix", "PATH", "behind a proxy: /ftp, or /", default=""),
        flag("--no-manager", "start no crawls from here"),
    ),
    command("manage", "manage.manage", "keep the catalogue fresh, with no website"),
    command("jobs", "manage.list_jobs", "the manager's crawls and scans", FORMAT),
    group(
        "operators",
        "the website's logins",
        command("list", "operators.list_operators", "the names"),
        command("add", "operators.add", "create a login, or change its password", _NAME),
        command("remove", "operators.remove", "delete a login", _NAME),
    ),
]

_FILE = word("file", "FILE", type=LOCAL_PATH)
_DATABASE_ACTIONS = [
    command("status", "db.status", "say where the database is and what it holds"),
    command("uri", "db.uri", "print the address, starting the embedded server if need be"),
    command(
        "shell",
        "db.shell",
        "open mongosh",
        words("passed_on", "[ARGUMENT]", "passed on to mongosh"),
        context_settings={"ignore_unknown_options": True},
    ),
    command("backup", "db.back_up", "write the catalogue and its key to a file", _FILE),
    command("restore", "db.restore", "fill an empty database from a backup", _FILE),
    command("purge", "db.purge", "finish deleting what was excluded or removed"),
    command("shard", "db.shard", "spread the collections over a cluster's shards"),
    command("stop", "db.stop", "stop the embedded server"),
]

PROGRAM = group(
    "ftpcrawl",
    "Crawl FTP servers and search what they hold.",
    *_CRAWLING,
    *_SEARCHING,
    *_FETCHING,
    group("sites", "manage the registered sites", *_SITE_ACTIONS),
    group("ranges", "manage ranges of addresses", *_RANGE_ACTIONS),
    group("watch", "be told what changed", *_WATCH_ACTIONS),
    *_SERVICES,
    group("db", "manage the database", *_DATABASE_ACTIONS),
    command(
        "completion",
        "completion.script",
        "print a shell's completion",
        word("shell", "SHELL", "bash, zsh or fish", type=click.Choice(("bash", "zsh", "fish"))),
    ),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
click.version_option(__version__, message="%(prog)s %(version)s")(PROGRAM)
