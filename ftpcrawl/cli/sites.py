"""`ftpcrawl sites`: the commands that change the registry."""

import argparse
import getpass
import sys
from dataclasses import replace

from ftpcrawl.catalog import registry, upkeep
from ftpcrawl.catalog.categories import Categories
from ftpcrawl.catalog.database import Catalog, Document, open_catalog
from ftpcrawl.cli.grammar import site_options
from ftpcrawl.errors import UsageError
from ftpcrawl.logins import read_netrc, with_login
from ftpcrawl.names import CharsetGuess
from ftpcrawl.options import AUTO, PER_SITE, Options, parse_site_options
from ftpcrawl.rows import quote_path
from ftpcrawl.sites import Site, is_sendable, parse_path, parse_url, to_bytes


def add(arguments: argparse.Namespace) -> None:
    site, path = parse_url(arguments.site)
    site = _with_typed_password(with_login(site, read_netrc()), arguments)
    starts = list(map(parse_path, arguments.start))
    if path != b"/" or not starts:
        starts.insert(0, path)
    fields = _fields(arguments)
    with open_catalog(Options.load()) as catalog:
        registry.register(catalog, site, starts, fields | registry.password_field(catalog, site))
        if catalog.directories.find_one({"site": site.id}):
            _apply(catalog, site.id, None)
    print(f"Registered {site.id}.")


def edit(arguments: argparse.Namespace) -> None:
    fields, starts = _fields(arguments), list(map(parse_path, arguments.start))
    unset = [name.replace("-", "_") for name in arguments.unset]
    if unknown := set(unset) - {*PER_SITE, "password"}:
        raise UsageError(f"--unset takes password or a site option, not {unknown.pop()!r}.")
    with open_catalog(Options.load()) as catalog:
        record = registry.find(catalog, arguments.site)
        site = replace(registry.site_of(record), password=parse_url(arguments.site).site.password)
        fields |= registry.password_field(catalog, _with_typed_password(site, arguments))
        removed = {name if name == "password" else f"settings.{name}": True for name in unset}
        catalog.sites.update_one({"_id": site.id}, {"$unset": removed})
        registry.register(catalog, site, [], fields)
        if starts or {"exclude", "charset"} & {*unset, *site_options(arguments)}:
            _apply(catalog, site.id, starts)


def remove(arguments: argparse.Namespace) -> None:
    with open_catalog(Options.load()) as catalog:
        for site in [registry.find(catalog, name)["_id"] for name in arguments.sites]:
            upkeep.remove_site(catalog, site)
            print(f"Removed {site}.")


def confirm(arguments: argparse.Namespace) -> None:
    with open_catalog(Options.load()) as catalog:
        site = registry.find(catalog, arguments.site)["_id"]
        count = upkeep.confirm_emptied(catalog, site, parse_path(arguments.path))
    if not count:
        raise UsageError(f"No directory there is held; see `ftpcrawl sites show {site}`.")
    print(f"Confirmed {count}. The next crawl of {site} removes what is still gone.")


def _fields(arguments: argparse.Namespace) -> Document:
    options = parse_site_options(site_options(arguments))
    fields = {f"settings.{name}": value for name, value in options.items()}
    if arguments.description is not None:
        fields["description"] = arguments.description.encode(errors="replace").decode()
    return fields | {"discovered": False}


def _with_typed_password(site: Site, arguments: argparse.Namespace) -> Site:
    if not arguments.ask_password:
        return site
    if not site.user:
        raise UsageError("A password needs a user; name the site as ftp://user@host.")
    typed = getpass.getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
    if not is_sendable(to_bytes(typed)):
        raise UsageError("The password holds a line break or a NUL.")
    return replace(site, password=typed)


def _apply(catalog: Catalog, site: str, starts: list[bytes] | None) -> None:
    """Bring the stored entries into line with the site's settings."""
    with upkeep.leased(catalog, site) as claim:
        record = registry.find(catalog, site)
        options = catalog.options.overridden(record.get("settings", {}))
        if starts:
            upkeep.keep_only(catalog, claim, starts)
            catalog.sites.update_one(
                {"_id": site}, {"$set": {"starts": list(map(quote_path, starts))}}
            )
        upkeep.apply_exclusions(catalog, claim, record, options)
        guess = CharsetGuess(record.get("charset_sample"))
        charset = guess.charset if options.charset == AUTO else options.charset
        if charset != record.get("charset"):
            upkeep.recode(catalog, claim, charset, Categories(options.home_folder))
