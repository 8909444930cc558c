"""`ftpcrawl sites`: the commands that change the registry."""

import argparse
from dataclasses import replace

from ftpcrawl.catalog import editing, registry, upkeep
from ftpcrawl.catalog.db.connection import Catalog, Document, open_catalog
from ftpcrawl.catalog.entries import lookup
from ftpcrawl.catalog.jobs import job_queue
from ftpcrawl.cli.grammar import site_options
from ftpcrawl.cli.prompts import read_password
from ftpcrawl.config.logins import read_netrc, with_login
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.paths import is_within
from ftpcrawl.model.urls import Address, parse_path, parse_url, path_text, with_password


def add(arguments: argparse.Namespace) -> None:
    site, path = parse_url(arguments.site)
    site = _with_typed_password(with_login(site, read_netrc()), arguments)
    starts = list(map(parse_path, arguments.start))
    if path != b"/" or not starts:
        starts.insert(0, path)
    fields = _fields(arguments)
    with open_catalog(Options.load()) as catalog:
        editing.add(catalog, site, starts, fields)
    print(f"Registered {site.id}.")


def edit(arguments: argparse.Namespace) -> None:
    fields, starts = _fields(arguments), list(map(parse_path, arguments.start))
    unset = [name.replace("-", "_") for name in arguments.unset]
    with open_catalog(Options.load()) as catalog:
        for name, record in [(name, registry.find(catalog, name)) for name in arguments.sites]:
            site = replace(registry.site_of(record), password=parse_url(name).site.password)
            editing.edit(catalog, _with_typed_password(site, arguments), starts, fields, unset)
            print(f"Changed {site.id}.")


def publish(arguments: argparse.Namespace) -> None:
    """A URL with a path publishes that folder alone."""
    if bool(arguments.sites) == arguments.discovered:
        raise UsageError("Name the sites or folders to publish, or give --discovered.")
    with open_catalog(Options.load()) as catalog:
        chosen = [(registry.find(catalog, n)["_id"], parse_url(n).path) for n in arguments.sites]
        if arguments.discovered:
            found = (site for site in registry.all_sites(catalog) if site.get("discovered"))
            free = (s for s in found if not s.get("withheld") and s["published"] in ([], ["/"]))
            chosen = [(s["_id"], b"/") for s in free if s["state"] != registry.WANTS_LOGIN]
        for site in dict(chosen):
            folders = [path for each, path in chosen if each == site]
            editing.publish(catalog, registry.find(catalog, site), folders)
            print(f"Published {site}: {', '.join(map(path_text, folders))}")


def unpublish(arguments: argparse.Namespace) -> None:
    with open_catalog(Options.load()) as catalog:
        for record in [registry.find(catalog, name) for name in arguments.sites]:
            editing.publish(catalog, record, [])
            print(f"Unpublished {record['_id']}.")


def stop(arguments: argparse.Namespace) -> None:
    with open_catalog(Options.load()) as catalog:
        for record in [registry.find(catalog, name) for name in arguments.sites]:
            job_queue.stop_site(catalog, record)


def remove(arguments: argparse.Namespace) -> None:
    with open_catalog(Options.load()) as catalog:
        for site in [_whole_site(catalog, name) for name in arguments.sites]:
            upkeep.remove_site(catalog, site)
            print(f"Removed {site}.")


def _whole_site(catalog: Catalog, name: str) -> str:
    record = registry.find(catalog, name)
    path = lookup.stored_path(catalog, record, parse_url(name).path)
    if not all(is_within(start, path) for start in registry.starts_of(record)):
        raise UsageError(
            f"This would remove all of {record['_id']}, so name it without a folder. To drop one "
            "folder, use `ftpcrawl sites edit` with --exclude or --start."
        )
    return str(record["_id"])


def confirm(arguments: argparse.Namespace) -> None:
    with open_catalog(Options.load()) as catalog:
        record = registry.find(catalog, arguments.site)
        path = lookup.stored_path(catalog, record, parse_path(arguments.path))
        count = upkeep.confirm_emptied(catalog, site := record["_id"], path)
    if not count:
        raise UsageError(f"No directory there is held; see `ftpcrawl sites show {site}`.")
    print(f"Confirmed {count}. The next crawl of {site} removes what is still gone.")


def _fields(arguments: argparse.Namespace) -> Document:
    return editing.parse_fields(vars(arguments), site_options(arguments))


def _with_typed_password(site: Address, arguments: argparse.Namespace) -> Address:
    return with_password(site, read_password()) if arguments.ask_password else site
