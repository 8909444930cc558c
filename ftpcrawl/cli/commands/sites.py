"""`ftpcrawl sites`."""

import json
import sys
from collections import defaultdict
from dataclasses import replace
from typing import Any

from ftpcrawl.cli.arguments import (
    AddSiteArguments,
    CheckSitesArguments,
    ConfirmArguments,
    EditSitesArguments,
    FormatArguments,
    MoveSiteArguments,
    PublishArguments,
    ShowSiteArguments,
    SiteDetailsArguments,
    SitesArguments,
)
from ftpcrawl.cli.parameters import site_options
from ftpcrawl.cli.terminal import read_password
from ftpcrawl.config.logins import read_netrc, with_login
from ftpcrawl.config.options import Options
from ftpcrawl.errors import UsageError
from ftpcrawl.model.names import printable
from ftpcrawl.model.sites import wording
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.state import REPLACED
from ftpcrawl.model.urls import (
    Address,
    Location,
    parse_path,
    parse_url,
    split_login,
    with_password,
)
from ftpcrawl.operations.opening import Catalog, open_catalog
from ftpcrawl.operations.sites import registry, site_reports
from ftpcrawl.operations.sites.edits import Edit, parse_edit
from ftpcrawl.row_types import SiteRow
from ftpcrawl.rows import RowWriter, plain


def add(arguments: AddSiteArguments) -> None:
    address, path = parse_url(arguments.site)
    address = _with_typed_password(with_login(address, read_netrc()), arguments)
    asked = _edit_of(arguments, [])
    with open_catalog(Options.load()) as catalog:
        outcome = registry.add_url(catalog, Location(address, path), asked)
        _report(f"Registered {outcome.site.id}.", outcome)
        _try_if_repaired(catalog, outcome)


def edit(arguments: EditSitesArguments) -> None:
    asked = _edit_of(arguments, [name.replace("-", "_") for name in arguments.unset])
    with open_catalog(Options.load()) as catalog:
        outcomes = []
        for name, site in [(name, registry.find(catalog, name)) for name in arguments.sites]:
            typed = site.address if name == site.id else split_login(name)[0]
            address = replace(site.address.with_tls_of(typed), password=typed.password)
            own = replace(asked, address=_with_typed_password(address, arguments))
            outcome = registry.edit(catalog, site, own)
            _report(f"Changed {site.id}.", outcome)
            outcomes.append(outcome)
        _try_if_repaired(catalog, *outcomes)


def move(arguments: MoveSiteArguments) -> None:
    location = parse_url(arguments.address)
    with open_catalog(Options.load()) as catalog:
        site, folder = registry.locate(catalog, arguments.site)
        outcome = registry.move(catalog, site, location, folder)
    headline = f"Moved {site.id} to {outcome.site.address.server}"
    note = wording.base_note(outcome.site)
    _report(f"{headline}: its {note}" if note else f"{headline}.", outcome)


def publish(arguments: PublishArguments) -> None:
    """A name with a path publishes that folder alone."""
    if bool(arguments.sites) == arguments.discovered:
        raise UsageError("Name the sites or folders to publish, or give --discovered.")
    with open_catalog(Options.load()) as catalog:
        folders = defaultdict(list)
        for name in arguments.sites:
            site, path = registry.locate(catalog, name)
            folders[site.id].append(path)
        outcomes = registry.publish_discovered(catalog) if arguments.discovered else []
        for site in [registry.find(catalog, site_id) for site_id in folders]:
            if arguments.as_before:
                outcomes.append(registry.publish_chosen(catalog, site))
            else:
                outcomes.append(registry.publish(catalog, site, folders[site.id]))
        sensitive = _sensitive_shown(catalog, [outcome.site for outcome in outcomes])
    for outcome in outcomes:
        shown = ", ".join(
            wording.folder_text(outcome.site, each) for each in outcome.site.published
        )
        _report(f"Published {outcome.site.id}: {shown}", outcome)
        if count := sensitive.get(outcome.site.id):
            print(wording.sensitive_note(count), file=sys.stderr)
            print(f"`ftpcrawl audit {outcome.site.id}` lists them.", file=sys.stderr)


def _sensitive_shown(catalog: Catalog, sites: list[Site]) -> dict[str, int]:
    if not any(site.generation for site in sites):
        return {}
    from ftpcrawl.cli.commands.index import current_index
    from ftpcrawl.operations.audit.sensitive_names import Finder

    return Finder(catalog, current_index(catalog).results).counts_shown(sites)


def unpublish(arguments: SitesArguments) -> None:
    with open_catalog(Options.load()) as catalog:
        for site in [registry.find(catalog, name) for name in arguments.sites]:
            _report(f"Unpublished {site.id}.", registry.publish(catalog, site, []))


def stop(arguments: SitesArguments) -> None:
    with open_catalog(Options.load()) as catalog:
        for site in [registry.find(catalog, name) for name in arguments.sites]:
            registry.stop(catalog, site)


def remove(arguments: SitesArguments) -> None:
    with open_catalog(Options.load()) as catalog:
        named = [registry.find_to_remove(catalog, name) for name in arguments.sites]
        for site in {site.id: site for site in named}.values():  # a site may be named twice
            _report(f"Removed {site.id}.", registry.remove(catalog, site))


def confirm(arguments: ConfirmArguments) -> None:
    with open_catalog(Options.load()) as catalog:
        site = registry.find(catalog, arguments.site)
        count = registry.confirm(catalog, site, parse_path(arguments.path))
    print(f"Confirmed {count}. The next crawl of {site.id} takes what it finds there.")


def _edit_of(arguments: SiteDetailsArguments, unset: list[str]) -> Edit:
    asked = parse_edit(vars(arguments), site_options(arguments), unset)
    return replace(asked, starts=list(map(parse_path, arguments.start)))


def _with_typed_password(address: Address, arguments: SiteDetailsArguments) -> Address:
    return with_password(address, read_password()) if arguments.ask_password else address


def _report(headline: str, outcome: registry.Outcome) -> None:
    print(headline)
    for glob, count in outcome.excluded.items():
        print(wording.exclude_note(glob, count))
    if outcome.is_deleting:
        print("They are hidden now, and are being deleted; `ftpcrawl db purge` waits for that.")
    if outcome.is_made_private:
        print(wording.MADE_PRIVATE, file=sys.stderr)
    if outcome.watches:
        print(wording.watches_note(outcome.watches), file=sys.stderr)
    for folder in outcome.unseen:
        print(wording.unseen_note(outcome.site, folder), file=sys.stderr)


def _try_if_repaired(catalog: Catalog, *outcomes: registry.Outcome) -> None:
    if not (sites := [outcome.site for outcome in outcomes if outcome.is_worth_a_try]):
        return
    from ftpcrawl import reactor
    from ftpcrawl.operations.sites import checks

    tested = reactor.run(lambda: checks.check(catalog, sites))
    for site, (_, error) in zip(sites, tested, strict=True):
        if error:
            print(printable(f"The test of {site.id} failed: {error}."), file=sys.stderr)
        else:
            print(f"The connection to {site.id} works.")


def list_sites(arguments: FormatArguments) -> None:
    with open_catalog(Options.load()) as catalog:
        rows = list(map(site_reports.row, registry.all_sites(catalog)))
    RowWriter(sys.stdout, SiteRow._fields, arguments.format).write(rows)


def show(arguments: ShowSiteArguments) -> None:
    with open_catalog(Options.load()) as catalog:
        site = registry.find(catalog, arguments.site)
        summary, fields = site_reports.summary(site), ("status", "path", "reason")
        troubled = site_reports.incomplete(catalog, site)
        problems = ((each.status, each.text, each.reason) for each in troubled)
        if arguments.format == "jsonl":
            summary["incomplete"] = [dict(zip(fields, row, strict=True)) for row in problems]
            print(json.dumps(summary, default=plain))
            return
        if arguments.format == "csv":
            RowWriter(sys.stdout, fields, "csv").write(list(problems))
            return
        for name, value in summary.items():
            if value not in (None, "", {}, []) and (name, value) != ("needs_crawl", False):
                print(printable(f"{name}: {_as_text(value)}"))
        if site.found_at:
            print(wording.move_offer(site))
        if site.state.name == REPLACED:
            _show_sides(catalog, site)
        is_whole = site_reports.is_current(site)
        for status, path, reason in problems:
            is_whole = False
            print(printable(f"{status}: {path}: {reason or 'it has yet to be listed'}"))
        if is_whole:
            print("Every directory is complete.")


def _show_sides(catalog: Catalog, site: Site) -> None:
    from ftpcrawl.operations.sites import strangers

    titles = ("In the catalogue", "At its address now")
    for title, side in zip(titles, strangers.sides(catalog, site) or (), strict=False):
        print(printable(f"{title}: {side.greeting}"))
        for line in side.lines or ():
            print(printable(f"  {line.path}"))


def check(arguments: CheckSitesArguments) -> int:
    from ftpcrawl import reactor
    from ftpcrawl.operations.changes import watches
    from ftpcrawl.operations.sites import checks

    with open_catalog(Options.load()) as catalog:
        named = [registry.find(catalog, name) for name in arguments.sites] or checks.checkable(
            catalog
        )
        found = reactor.run(lambda: checks.check(catalog, named))
        undelivered = watches.tell_of_states(catalog)
    rows = [(site.id, state.name, error) for site, (state, error) in zip(named, found, strict=True)]
    RowWriter(sys.stdout, ("site", "state", "error"), arguments.format).write(rows)
    for name, cause in undelivered.items():
        print(wording.failed_watch_note(name, cause), file=sys.stderr)
    return int(bool(undelivered) or any(error for _, _, error in rows))


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={_as_text(each)}" for name, each in value.items())
    if isinstance(value, list):
        return ",".join(map(_as_text, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "unknown" if value is None else str(plain(value))
