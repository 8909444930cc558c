"""One site's crawl as the catalogue sees it, from the taking of its lease to its release."""

import itertools
import logging
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any

from ftpcrawl.catalog.entries.documents import NEW_LINK
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.recognition import stored_sample
from ftpcrawl.catalog.sites import logins, repository
from ftpcrawl.catalog.writing import (
    judgement,
    progress,
    purging,
    recent_files,
    renames,
    settled_files,
    starts,
)
from ftpcrawl.catalog.writing.writer import Writer
from ftpcrawl.model.clock import now
from ftpcrawl.model.entries import Entry
from ftpcrawl.model.listings import DENIED, START, Directory, Listing
from ftpcrawl.model.names import decode, printable, shown
from ftpcrawl.model.paths import Link, is_below_any
from ftpcrawl.model.sites import findings, roots, visibility, wording
from ftpcrawl.model.sites.findings import Charsets, Crawled
from ftpcrawl.model.sites.site import CrawlResult, Site
from ftpcrawl.model.sites.state import REPLACED, Contact, Event
from ftpcrawl.sources.source import Memory, Remembering, giving_up_on_failure
from ftpcrawl.walk import preflight, report
from ftpcrawl.walk.recognition import first_entries, identify
from ftpcrawl.walk.rewrites import Rewrites
from ftpcrawl.walk.site_walk import SiteWalk
from ftpcrawl.walk.starts import respell_starts

logger = logging.getLogger("ftpcrawl")
Call = Callable[[Callable[[], Any]], Awaitable[Any]]  # runs a blocking function of the catalogue


class SiteSession:
    """One site's database work during a crawl. Call each method that is not async in a thread."""

    def __init__(self, writer: Writer, walk: SiteWalk, site: Site, *, may_resume: bool) -> None:
        """Begin the crawl of a site whose lease has just been taken."""
        self._writer, self._catalog = writer, writer.catalog
        self._walk, self._site = walk, site
        self._identity: Contact | None = None  # whether the server has proved to be the site's
        self.saw_modes = False  # in any listing
        options, is_import = walk.options, walk.plan.is_import
        self._report_excludes()
        reach = options.depth, options.exact_times, options.exclude, is_import, *options.include
        scope = sorted(walk.starts), *reach, *([glob] for glob in walk.plan.own_excludes)
        # Which links and folders were followed is not stored, so such a crawl cannot be taken up.
        if options.follow_links or is_import or walk.plan.is_selective:
            may_resume = False
        kind = "selective " if walk.plan.is_selective else ""
        self.write = write = writer.begin(site, kind + repr(scope), may_resume=may_resume)
        write.follows_links, write.is_import = options.follow_links, is_import
        write.links, write.skips_guard = walk.links, site.accepts_server
        walk.tally.is_resumed = write.is_resumed
        self.charsets = set() if write.is_fresh else {site.charset}  # that its names were read in
        if site.needs_crawl and walk.covers(site.starts):
            self._change(lambda stored: stored.crawled_as(site))

    async def preflight(self, call: Call, once: Call) -> None:
        """Look at the server before the walk, and abandon the crawl if it is another server.

        `once` is for reading on in a cursor, which cannot be tried again.
        """
        walk, catalog = self._walk, self._catalog
        if walk.plan.is_import:
            return
        if respelled := await respell_starts(walk):
            await call(lambda: self._change(lambda site: roots.respelled(site, respelled)))
            self._site = roots.respelled(self._site, respelled)
            self.write.starts, self.write.is_resumed = self._site.starts, False
        site = self._site
        diverted: dict[bytes, Link] = {}
        with giving_up_on_failure(walk.source):
            diverted = await preflight.new_links(
                walk, site, lambda path: call(lambda: starts.known_links(catalog, site, path))
            )
        for start, (link, target) in diverted.items():
            reason = f"{NEW_LINK}, {shown(link)} -> {shown(target)}"
            if not is_below_any(start, site.starts):
                reason += f"; if that is right, run `ftpcrawl sites confirm {site.id}`"
            walk.lister.keep_ready(Listing(Directory(start, origin=START), DENIED, reason))
            self.write.is_resumed = False  # what is queued below it would go through the link
        if self.write.is_fresh or site.accepts_server:
            self._identity = Contact(Event.RECOGNIZED)
            return
        tops, depth = [*walk.starts, *site.starts], walk.options.depth
        verdict = await identify(
            walk.source,
            walk.lister,
            site,
            tops,
            depth,
            lambda each: call(partial(self._sample, each)),
        )
        self._identity = verdict.contact
        if walk.source.error:
            return
        if site.after(self._identity, now()).state.name == REPLACED:
            walk.abandon(f"was not crawled: {wording.NOT_THE_SITE}; {wording.REPLACED_ADVICE}")
        elif verdict.event is None:
            walk.abandon(f"was not crawled: {wording.UNRECOGNIZED}")
        elif (
            verdict.event != Event.RECOGNIZED
        ):  # it has shown nothing, and nothing more may be asked
            self.write.is_resumed = False
        elif not visibility.is_open(site):
            queue = self.remaining()
            while self.write.is_resumed and (some := await once(partial(next_batch, queue))):
                self.write.is_resumed = not await preflight.is_diverted(walk, some)

    async def look_for_rewrites(self, call: Call) -> None:
        """Have the walk notice the rewrites that its listings would hide, and ask no more."""
        walk, catalog, site = self._walk, self._catalog, self._site
        if walk.plan.is_import:
            return
        if isinstance(walk.source, Remembering) and not self.write.is_fresh:
            recall = partial(settled_files.recall, catalog, site)
            walk.source.remember(Memory(site.traits, lambda paths: call(partial(recall, paths))))
        walk.lister.rewrites = Rewrites(
            walk.source,
            walk.plan.included,
            await call(lambda: recent_files.oldest(catalog, walk.id)),
            lambda folders: call(lambda: recent_files.recall(catalog, walk.id, folders)),
        )

    def remaining(self) -> Iterator[Directory]:
        """Yield what an interrupted crawl left to do, or nothing if this one begins afresh."""
        if self.write.is_resumed:
            queue = progress.remaining(self._catalog, self.write, self._walk.starts)
            depth, included = self._walk.options.depth, self._walk.plan.included
            for each in queue:
                is_covered = not included or included.covers(each.path, may_be_folder=True)
                if each.depth <= depth and (is_covered or each.origin == START):
                    yield each

    def has_precautions_to_note(self) -> bool:
        return findings.with_precautions(self._site, self._walk.source.findings) != self._site

    def note_precautions(self) -> None:
        rule = partial(findings.with_precautions, server=self._walk.source.findings)
        self._change(rule)
        before, self._site = self._site, rule(self._site)
        if before.published and not self._site.published:
            logger.warning("%s is now private: %s.", before.id, wording.BORROWED_LOGIN)

    def end(self, *, is_live: bool) -> None:
        if self._walk.source.findings.has_borrowed_login and self.has_precautions_to_note():
            self.note_precautions()  # only a look inside its files may have needed that
        walk, write, catalog = self._walk, self.write, self._catalog
        # A site that was lost on the way, or never reached, is taken up where it was left.
        is_finished = not (is_live or walk.tally.was_lost)
        current = repository.get(catalog, walk.id) or self._site
        walk.tally.is_outdated = (
            is_finished and current.needs_crawl and walk.covers(self._site.starts)
        )
        forgotten: set[bytes] = set()
        if self.charsets - {walk.charset} and not write.is_lost:
            self._writer.recode(write, walk.charset)
        if is_finished and not write.is_lost:
            self._settle_losses()
        if is_finished and not write.is_lost:
            forgotten = starts.settle(catalog, write, current, walk.starts, walk.options.depth)
            if write.has_changed and not write.is_fresh:
                renames.mark(catalog, walk.id, (current.unfinished or write).began, walk.charset)
        # A folder may have been published by its text before its bytes were known.
        typed = {*current.published, *current.chosen_folders}
        respelled = {path: StoredTree(catalog, current).spelled(path) for path in typed}
        crawled = self._crawled(is_live=is_live)

        def rule(site: Site) -> Site:
            site = roots.respelled(roots.without(site, forgotten), respelled)
            return findings.after_crawl(site, crawled)

        self._writer.end(write, rule, is_finished=is_finished)
        self._writer.record.add_site(walk.id, crawled.result)
        if visibility.awaits_consent(rule(current)):
            logger.warning("Visitors see nothing of %s: %s.", walk.id, wording.HIDDEN_LINKS)

    def _crawled(self, *, is_live: bool) -> Crawled:
        walk, plan, server = self._walk, self._walk.plan, self._walk.source.findings
        is_its_server = server.has_logged_in and not walk.tally.is_abandoned
        outcome, counts = report.result(walk, is_live=is_live), report.counts(walk.tally.counts)
        return Crawled(
            begun=self._site,
            began=self.write.began,
            result=CrawlResult(outcome, walk.tally.error, counts, now(), self._writer.record.id),
            charsets=Charsets(walk.charset, tuple(walk.guess.sample), walk.guess.hint),
            whole_folders=() if plan.is_limited else tuple(walk.starts),
            has_changed=self.write.has_changed,
            contact=findings.contact_shown(
                self._site, server, self._identity, has_other_password=plan.has_other_password
            ),
            server=server if is_its_server else None,
            password=logins.token_to_store(self._catalog, plan.address) if is_its_server else None,
            pin=plan.given.get("pin"),
            ssh_key=plan.given.get("ssh_key"),
            saw_modes=self.saw_modes,
        )

    def _settle_losses(self) -> None:
        walk = self._walk
        self._writer.settle_losses(self.write, walk.plan.included)
        for path, reason in judgement.held(self._catalog, self.write):
            logger.warning("held: %s%s: %s", walk.id, printable(decode(path, walk.charset)), reason)

    def _sample(self, listing: Listing) -> list[Entry] | None:
        if self._writer.is_unchanged(self.write, listing):
            return first_entries(listing)
        return stored_sample(self._catalog, self._site, listing.directory.path)

    def _report_excludes(self) -> None:
        walk, purge = self._walk, self._site.purge
        if purge and not purge.is_total and "exclude" in walk.plan.given:
            for glob, count in purging.count_by_glob(self._catalog, walk.id, purge).items():
                walk.tally.used_excludes.add(glob)
                logger.warning("%s: %s", walk.id, wording.exclude_note(glob, count))

    def _change(self, rule: repository.Rule) -> None:
        repository.change(self._catalog, self._walk.id, rule)


def next_batch(queue: Iterator[Directory]) -> list[Directory]:
    return list(itertools.islice(queue, 5_000))
