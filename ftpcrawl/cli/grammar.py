"""Every command, the function that runs it and what it takes. No such function is imported here."""

import click

from ftpcrawl import __version__
from ftpcrawl.cli import arguments
from ftpcrawl.cli.parsing import command, group

_QUERY_HELP = """\b
Each term matches any part of a name, or a word of its folder. Quote these for the shell:
  '"annual report"'  'linux -arm64'  'iso OR img'  '(a b) OR c'  '*.tar.?z'
  word:SRR123456  name:ssl  path:pub/linux  site:ftp.example.org  ext:iso,img  type:video
  is:file|dir|link  'size:>1gb'  size:10mb..1gb  modified:2024  'modified:<7d'  'added:<7d'
  is:member  text:words    (what `crawl --inside` has found)
  is:sensitive             (names of keys, passwords and dumps)
"""


_CRAWLING = [
    command("crawl", "crawl.crawl", "put sites into the catalogue", arguments.CrawlArguments),
    command(
        "list",
        "listing.list_entries",
        "print a site's entries; no database",
        arguments.ListArguments,
    ),
    command(
        "import",
        "snapshots.import_file",
        "load a snapshot, or a site's published ls-lR",
        arguments.ImportArguments,
    ),
    command("export", "snapshots.export", "write a site as a snapshot", arguments.ExportArguments),
]

_SEARCHING = [
    command(
        "search",
        "search.search",
        "find entries by any part of a name",
        arguments.SearchArguments,
        epilog=_QUERY_HELP,
    ),
    command(
        "copies", "folders.copies", "other files of this name and size", arguments.CopiesArguments
    ),
    command("du", "folders.du", "folder sizes", arguments.DuArguments),
    command(
        "dupes",
        "folders.dupes",
        "files of one name and size, most waste first",
        arguments.DupesArguments,
    ),
    command(
        "keywords", "search.list_keywords", "the most searched phrases", arguments.KeywordsArguments
    ),
    command("index", "index.index", "update the search index now", arguments.IndexArguments),
    command(
        "changes", "changes.changes", "what was added, changed, removed", arguments.ChangesArguments
    ),
]

_FETCHING = [
    command(
        "get", "get.get", "fetch what is new or changed into a local folder", arguments.GetArguments
    ),
    command("cat", "get.cat", "print one file; no database", arguments.CatArguments),
    command(
        "diff", "snapshots.diff", "compare two folders, by path and size", arguments.DiffArguments
    ),
]

_SITE_ACTIONS = [
    command("list", "sites.list_sites", "one row for each site", arguments.FormatArguments),
    command("show", "sites.show", "a site, and what is missing of it", arguments.ShowSiteArguments),
    command(
        "check", "sites.check", "try to log in, and record the state", arguments.CheckSitesArguments
    ),
    command("add", "sites.add", "register a site without crawling it", arguments.AddSiteArguments),
    command("edit", "sites.edit", "change the settings of sites", arguments.EditSitesArguments),
    command(
        "move",
        "sites.move",
        "give a site another address, keeping all else",
        arguments.MoveSiteArguments,
    ),
    command(
        "publish", "sites.publish", "show sites or folders to visitors", arguments.PublishArguments
    ),
    command("unpublish", "sites.unpublish", "hide sites from visitors", arguments.SitesArguments),
    command(
        "stop",
        "sites.stop",
        "stop the crawls of sites, wherever they run",
        arguments.SitesArguments,
    ),
    command(
        "confirm", "sites.confirm", "accept what a crawl has held back", arguments.ConfirmArguments
    ),
    command(
        "remove",
        "sites.remove",
        "delete sites, their entries and history",
        arguments.SitesArguments,
    ),
]

_RANGE_ACTIONS = [
    command("list", "ranges.list_ranges", "declared and saved ranges", arguments.FormatArguments),
    command(
        "declare",
        "ranges.declare",
        "say which networks are yours to scan",
        arguments.DeclareArguments,
    ),
    command("add", "ranges.add", "save ranges to scan", arguments.AddRangesArguments),
    command(
        "scan",
        "crawl.scan_saved",
        "scan the saved ranges, and crawl what is open",
        arguments.ScanArguments,
    ),
    command("remove", "ranges.remove", "forget a saved range", arguments.RemoveRangeArguments),
]

_WATCH_ACTIONS = [
    command(
        "list",
        "changes.list_watches",
        "each watch, and how it last went",
        arguments.FormatArguments,
    ),
    command(
        "add", "changes.add_watch", "be told of changes, or fetch them", arguments.AddWatchArguments
    ),
    command(
        "test",
        "changes.test_watch",
        "send a test message, or try the folder",
        arguments.NameArguments,
    ),
    command(
        "run", "changes.run_watches", "deliver what is waiting, now", arguments.RunWatchesArguments
    ),
    command(
        "resume",
        "changes.resume_watches",
        "let watches deliver again after a restore",
        arguments.RunWatchesArguments,
    ),
    command("remove", "changes.remove_watch", "delete a watch", arguments.NameArguments),
]

_SERVICES = [
    command("serve", "serve.serve", "run the website and the manager", arguments.ServeArguments),
    command("manage", "manage.manage", "keep the catalogue fresh, with no website"),
    command(
        "jobs", "manage.list_jobs", "the manager's crawls and scans", arguments.FormatArguments
    ),
    group(
        "operators",
        "the website's logins",
        command("list", "operators.list_operators", "the names"),
        command(
            "add",
            "operators.add",
            "create a login, or change its password",
            arguments.NameArguments,
        ),
        command("remove", "operators.remove", "delete a login", arguments.NameArguments),
    ),
]

_DATABASE_ACTIONS = [
    command("status", "db.status", "say where the database is and what it holds"),
    command("uri", "db.uri", "print the address, starting the embedded server if need be"),
    command(
        "shell",
        "db.shell",
        "open mongosh",
        arguments.ShellArguments,
        context_settings={"ignore_unknown_options": True},
    ),
    command(
        "backup",
        "db.back_up",
        "write the catalogue and its key to a file",
        arguments.BackupArguments,
    ),
    command(
        "restore",
        "db.restore",
        "fill a database that has no site from a backup",
        arguments.BackupArguments,
    ),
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
    command("audit", "audit.audit", "what each server exposes", arguments.AuditArguments),
    group("ranges", "manage ranges of addresses", *_RANGE_ACTIONS),
    group("watch", "be told what changed", *_WATCH_ACTIONS),
    *_SERVICES,
    group("db", "manage the database", *_DATABASE_ACTIONS),
    command(
        "completion",
        "completion.script",
        "print a shell's completion",
        arguments.CompletionArguments,
    ),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
click.version_option(__version__, message="%(prog)s %(version)s")(PROGRAM)
