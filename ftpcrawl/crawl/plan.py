"""From the spider's arguments to what it will crawl and scan. All are checked before it starts."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ftpcrawl.config.logins import read_netrc, with_login
from ftpcrawl.config.options import PER_SITE, Options, parse_site_options, setting_text
from ftpcrawl.config.seeds import Seeds, read_seeds
from ftpcrawl.errors import FtpcrawlError, UsageError
from ftpcrawl.model.address_ranges import Range, is_among, parse_ports, parse_ranges
from ftpcrawl.model.sites.access import Obstacle, Who, access
from ftpcrawl.model.sites.site import Site
from ftpcrawl.model.sites.visibility import lends_logins
from ftpcrawl.model.sites.wording import NOT_THE_SITE, REPLACED_ADVICE
from ftpcrawl.model.urls import Address, split_urls
from ftpcrawl.walk.plan import SitePlan

if TYPE_CHECKING:
    from ftpcrawl.catalog.db.connection import Catalog

logger = logging.getLogger("ftpcrawl")

_SOURCES = ("sites", "registered", "ranges", "seeds")
_CAUSES = {
    Obstacle.OTHER_SERVER: f"{NOT_THE_SITE}; {REPLACED_ADVICE}",
    Obstacle.NOT_PASSED_ON: "its files are not passed on",
}


class JobArguments(NamedTuple):
    """The arguments that scrapyd and a manager add. Each has an underscore before its name."""

    job: str | None = None
    catalogue: str | None = None  # the id of the manager's catalogue
    hand_over: str | None = None  # a scan leaves its finds to the manager: `once` or `saved`
    version: str | None = None  # of the egg


ARGUMENTS = (
    *_SOURCES,
    "exclude_ranges",
    "ports",
    *PER_SITE,
    *(f"_{name}" for name in JobArguments._fields),
)


@dataclass
class Plan:
    options: Options
    given: Mapping[str, Any]
    job: JobArguments
    own: Mapping[str, Any]  # the options of a spider's class
    fallbacks: Mapping[str, Any] = field(default_factory=dict)  # from Scrapy's own settings
    sites: list[SitePlan] = field(default_factory=list)
    registered: list[str] = field(default_factory=list)  # to crawl from their own start directories
    ranges: list[tuple[Range, list[int]]] = field(default_factory=list)  # with their ports
    excluded_ranges: list[Range] = field(default_factory=list)
    scans_saved_ranges: bool = False

    @property
    def has_ranges(self) -> bool:
        return bool(self.ranges) or self.scans_saved_ranges

    def excludes(self, host: str) -> bool:
        return is_among(host, [span for each in self.excluded_ranges for span in each.spans])


def make_plan(
    arguments: Mapping[str, Any], options: Options, own: Mapping[str, Any] | None = None
) -> Plan:
    rest = {name: value for name, value in arguments.items() if value is not None}
    for name in _SOURCES:
        if name in rest and not str(rest[name]).strip(", "):
            raise UsageError(f"The argument `{name}` is empty.")
    sites: str | Sequence[str] = rest.pop("sites", [])
    ranges = setting_text(rest.pop("ranges", ""))
    path, listing = rest.pop("seeds", None), rest.pop("_ls_lr", None)
    ports = parse_ports(setting_text(rest.pop("ports"))) if "ports" in rest else None
    excluded = parse_ranges(setting_text(rest.pop("exclude_ranges", "")))
    registered: str | Sequence[str] = rest.pop("registered", [])
    job = JobArguments(*(rest.pop(f"_{name}", None) for name in JobArguments._fields))
    plan = Plan(options, parse_site_options(rest), job, own or {}, excluded_ranges=excluded)
    plan.registered = split_urls(registered) if isinstance(registered, str) else list(registered)
    if job.catalogue and registered:  # a manager names one, whose id may have a comma
        plan.registered = [str(registered)]

    seeds = Seeds(ports)
    for text in split_urls(sites) if isinstance(sites, str) else sites:
        seeds.add(text)
    plan.scans_saved_ranges = ranges == "saved"
    if not plan.scans_saved_ranges:
        seeds.ranges += [(each, None) for each in parse_ranges(ranges)]
    if path:
        read_seeds(Path(path), seeds)
    plan.ranges = [(each, own or ports or [21]) for each, own in seeds.ranges]
    plan.sites = _site_plans(seeds, plan)
    _drop_excluded(plan)
    if listing:
        plan.sites = [_importing(plan, Path(listing))]
    return plan


def _drop_excluded(plan: Plan) -> None:
    dropped = dict.fromkeys(each.id for each in plan.sites if plan.excludes(each.address.host))
    plan.sites = [each for each in plan.sites if each.id not in dropped]
    if dropped and not (plan.sites or plan.has_ranges or plan.registered):
        raise UsageError("Every site that was named is in the excluded ranges.")
    for site_id in dropped:
        logger.warning("%s is in the excluded ranges, and was left out.", site_id)


def refuse_inside(given: Mapping[str, object]) -> None:
    """Raise UsageError if parsed site options ask for it, in a job that is not a crawl."""
    if given.get("inside"):
        raise UsageError("Only `crawl` looks inside files; leave out --inside.")


def plans_of(options: Options, urls: Sequence[str], given: Mapping[str, object]) -> list[SitePlan]:
    """Return a plan for each site that the URLs name, for a job that needs no catalogue."""
    plan = make_plan({"sites": urls, **given}, options)
    if plan.has_ranges:
        raise UsageError("Give the URL of a file or a folder; only `crawl` scans a range.")
    refuse_inside(plan.given)
    return plan.sites


def with_access(catalog: "Catalog", plan: SitePlan, site: Site, who: Who) -> SitePlan:
    """Give a plan for fetching its site and login, or else the reason why it must not fetch."""
    from ftpcrawl.catalog.sites import logins

    plan = replace(plan, site=site, may_borrow_login=who != Who.READER or lends_logins(site))
    if obstacle := access(site, who, logins.options_of(catalog, site).downloads).obstacle:
        return replace(plan, refusal=_CAUSES[obstacle])
    try:
        address = logins.login_of(catalog, site, plan.address.password).address
    except FtpcrawlError as error:  # such as a password stored with another key
        return replace(plan, refusal=str(error).rstrip("."))
    return replace(plan, address=address.with_tls_of(plan.address))


def _site_plans(seeds: Seeds, plan: Plan) -> list[SitePlan]:
    """Return one for each site, however many times and ways it was named."""
    logins = read_netrc() if seeds.locations else {}
    addresses: dict[str, Address] = {}
    starts: dict[str, dict[bytes, None]] = defaultdict(dict)
    descriptions: dict[str, str] = {}
    for named, path in seeds.locations:
        address = with_login(named, logins)
        known = addresses.get(address.name, address)
        if address.user and len({address.password, known.password} - {None}) > 1:
            raise UsageError(f"{address.name} is named twice, with different passwords.")
        addresses[address.name] = replace(
            known,
            password=address.password if known.password is None else known.password,
            scheme=address.with_tls_of(known).scheme,
        )
        starts[address.name][path] = None
        if named.name in seeds.descriptions:
            descriptions[address.name] = seeds.descriptions[named.name]
    return [
        SitePlan(address, tuple(starts[name]), plan.options, plan.given, descriptions.get(name))
        for name, address in addresses.items()
    ]


def _importing(plan: Plan, path: Path) -> SitePlan:
    from ftpcrawl.sources.ls_lr import LsLr

    refuse_inside(plan.given)
    if len(plan.sites) != 1:
        raise UsageError("An import is of one site.")
    (site,) = plan.sites
    file = LsLr(path, site.starts[0])
    return replace(site, starts=tuple(file.starts), listing_file=file)
