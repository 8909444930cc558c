"""One site's walk: its plan, its way to the server, what it finds at its starts, and its tally."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property

from ftpcrawl.config.options import AUTO, Options
from ftpcrawl.model.listings import FAILED, PARTIAL
from ftpcrawl.model.names import LEGACY_CHARSETS, CharsetGuess
from ftpcrawl.model.paths import Link, is_within_any
from ftpcrawl.sources.source import Source
from ftpcrawl.walk.lister import Lister
from ftpcrawl.walk.plan import SitePlan
from ftpcrawl.walk.tally import Tally


class SiteWalk:
    def __init__(self, plan: SitePlan) -> None:
        self.tally = Tally()
        self.holders: Collection[bytes] = ()  # starts that are listed only for files named in them
        self.links: dict[bytes, Collection[Link]] = {}  # on the way to each start and followed link
        self.follow(plan)

    def follow(self, plan: SitePlan) -> None:
        """Take a plan. Once the source is in use, it is too late for another."""
        self.plan = plan
        self.starts = list(plan.starts)  # they come to be spelled as the server does
        self.guess = CharsetGuess()
        if site := plan.site:
            hint = site.charset_hint or (site.charset if plan.for_files else None)
            self.guess = CharsetGuess(site.charset_sample, hint)

    @property
    def id(self) -> str:
        return self.plan.id

    @property
    def options(self) -> Options:
        return self.plan.options

    @cached_property
    def source(self) -> Source:
        return self.plan.open_source()

    @cached_property
    def lister(self) -> Lister:
        return Lister(self.source, self.options, self.plan.own_excludes)

    @property
    def charset(self) -> str | None:
        return self.guess.charset if self.options.charset == AUTO else self.options.charset

    @property
    def likely_charsets(self) -> list[str]:
        """Those in which to look for a name that was typed as text."""
        given = self.options.charset
        return [*filter(None, [self.charset]), *LEGACY_CHARSETS] if given == AUTO else [given]

    @property
    def has_failed(self) -> bool:
        tally = self.tally
        is_short = tally.counts[FAILED] or tally.counts[PARTIAL] or tally.is_outdated
        return bool((tally.error and not self.plan.is_discovered) or is_short)

    def covers(self, starts: Collection[bytes]) -> bool:
        """Return whether it walks all of a site that has these start directories."""
        return not self.plan.is_limited and all(is_within_any(s, self.starts) for s in starts)

    def abandon(self, cause: str) -> None:
        self.tally.is_abandoned = True
        self.tally.error = self.tally.error or f"{self.id} {cause}."
        self.source.close()


def counts_of(walks: Iterable[SiteWalk]) -> Counter[str]:
    total = Counter[str]()
    for walk in walks:
        total.update(dict(walk.tally.counts))  # a copy, since a display reads from another thread
    return total
