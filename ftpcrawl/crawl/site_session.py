"""One site's crawl as the catalogue sees it, from the taking of its lease to its release."""

import itertools
import logging
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from ftpcrawl.catalog.entries.documents import NEW_LINK
from ftpcrawl.catalog.entries.stored_tree import StoredTree
from ftpcrawl.catalog.sites import logins, repository
from ftpcrawl.catalog.writing import progress, purging, renames, starts
from ftpcrawl.catalog.writing.diff import HELD, Diff
from ftpcrawl.catalog.writing.writer import Writer
from ftpcrawl.crawl import registration, report, survey
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.model.clock import now
from ftpcrawl.model.entries import Entry
from ftpcrawl.model.listings import DENIED, START, Directory, Listing
from ftpcrawl.model.names import decode, printable
from ftpcrawl.model.paths import is_below_any
from ftpcrawl.model.sites import roots, visibility, wording
from ftpcrawl.model.sites.site import CrawlResult, Site
from ftpcrawl.model.sites.state import REPLACED, Contact, Event
from ftpcrawl.sources.ftp.connection.replies import shown

logger = logging.getLogger("ftpcrawl")
Call = Callable[[Callable[[], Any]], Awaitable[Any]]  # runs a blocking function of the catalogue


class SiteSession:
    """All but `survey` block."""

    def __init__(self, writer: Writer, crawl: SiteCrawl, site: Site, *, may_resume: bool) -> None:
        """Begin the crawl of a site whose lease has just been taken."""
        self._writer, self._catalog = writer, writer.catalog
        self._crawl, self._site = crawl, site
        self._knows_tls = site.offered_tls
        self._held: dict[bytes, Listing | None] = {}  # None for one that came in chunks
        options, is_import = crawl.options, bool(crawl.archive)
        self._report_excludes()
        reach = options.depth, options.exact_times, options.exclude, is_import, *options.include
        scope = sorted(crawl.starts), *reach
        # Which links were followed is not stored, so such a crawl cannot be taken up again.
        may_resume = may_resume and not options.follow_links and not is_import
        self.write = write = writer.begin(site, repr(scope), may_resume=may_resume)
        write.follows_links, write.is_import = options.follow_links, is_import
        write.links, write.skips_guard = crawl.links, site.accepts_server
        crawl.is_resumed = write.is_resumed
        self.charsets = set() if write.is_fresh else {site.charset}  # that its names were read in
        if site.needs_crawl and crawl.covers(site.starts):
            self._change(partial(_crawled_as, site))

    async def survey(self, call: Call, once: Call) -> None:
        """Look at the server before the walk, and abandon the crawl if it is another server.

        `once` is for reading on in a cursor, which cannot be tried again.
        """
        crawl, catalog = self._crawl, self._catalog
        if crawl.archive:
            return
        if respelled := await survey.respell_starts(crawl):
            await call(lambda: self._change(lambda site: roots.respelled(site, respelled)))
            self._site = roots.respelled(self._site, respelled)
            self.write.starts, self.write.is_resumed = self._site.starts, False
        site = self._site
        diverted = await survey.new_links(
            crawl, site, lambda path: call(lambda: starts.known_links(catalog, site, path))
        )
        for start, (link, target) in diverted.items():
            reason = f"{NEW_LINK}, {shown(link)} -> {shown(target)}"
            if not is_below_any(start, site.starts):
                reason += f"; if that is right, run `ftpcrawl sites confirm {site.id}`"
            crawl.client.answer_with(Listing(Directory(start, origin=START), DENIED, reason))
            self.write.is_resumed = False  # what is queued below it would go through the link
        if self.write.is_fresh or site.accepts_server:
            crawl.identity = Contact(Event.RECOGNIZED)
            return
        crawl.identity = await survey.identify(
            crawl, site, lambda each: call(lambda: self._sample(each))
        )
        if site.after(crawl.identity, now()).state.name == REPLACED and not crawl.client.error:
            crawl.abandon(f"was not crawled: {survey.NOT_THE_SITE}; {wording.REPLACED_ADVICE}")
        elif not visibility.is_open(site):
            queue = self.remaining()
            while self.write.is_resumed and (some := await once(partial(next_batch, queue))):
                self.write.is_resumed = not await survey.is_diverted(crawl, some)

    def remaining(self) -> Iterator[Directory]:
        """Yield what an interrupted crawl left to do, or nothing if this one begins afresh."""
        if self.write.is_resumed:
            queue = progress.remaining(self._catalog, self.write, self._crawl.starts)
            depth, included = self._crawl.options.depth, self._crawl.included
            for each in queue:
                is_covered = not included or included.covers(each.path, may_be_folder=True)
                if each.depth <= depth and (is_covered or each.origin == START):
                    yield each

    def note_held(self, diffs: list[Diff]) -> None:
        """Keep the listings that the guard has held back, for another try at the end."""
        for diff in diffs:
            if diff.session is self.write and diff.empty_since and not diff.listing.until:
                self._held[diff.path] = None if diff.listing.whole else diff.listing

    def has_tls_to_note(self) -> bool:
        return self._crawl.client.abilities.offers_tls and not self._knows_tls

    def note_tls(self) -> None:
        """Record it now, so that even after a kill the password is never sent in the clear."""
        self._change(lambda site: replace(site, offered_tls=True))
        self._knows_tls = True

    def end(self, *, is_live: bool) -> None:
        crawl, write, catalog = self._crawl, self.write, self._catalog
        # A site that was lost on the way, or never reached, is taken up where it was left.
        is_finished = not (is_live or crawl.was_lost)
        current = repository.get(catalog, crawl.id) or self._site
        crawl.is_outdated = is_finished and current.needs_crawl and crawl.covers(self._site.starts)
        forgotten: set[bytes] = set()
        if self.charsets - {crawl.charset} and not write.is_lost:
            self._writer.recode(write, crawl.charset)
        if is_finished and not write.is_lost:
            self._review_held()
            forgotten = starts.settle(catalog, write, current, crawl.starts, crawl.options.depth)
            if write.has_changed and not write.is_fresh:
                renames.mark(catalog, crawl.id, (current.unfinished or write).began, crawl.charset)
        # A folder may have been published by its text before its bytes were known.
        typed = {*current.published, *current.chosen_folders}
        respelled = {path: StoredTree(catalog, current).spelled(path) for path in typed}
        has_logged_in = crawl.client.was_reached and not (crawl.archive or crawl.is_abandoned)
        token = logins.token_to_store(catalog, crawl.address) if has_logged_in else None
        outcome, counts = report.result(crawl, is_live=is_live), report.counts(crawl.tally)
        result = CrawlResult(outcome, crawl.error, counts, now(), self._writer.record.id)

        def findings(site: Site) -> Site:
            site = roots.respelled(roots.without(site, forgotten), respelled)
            if token and site.password == self._site.password:  # unless one was saved meanwhile
                site = replace(site, password=token)
            changed = write.has_changed
            return registration.with_findings(site, crawl, result, write.began, has_changed=changed)

        self._writer.end(write, findings, is_finished=is_finished)
        self._writer.record.add_site(crawl.id, result)

    def _review_held(self) -> None:
        """Ask the guard again, now that what was moved to a subfolder has been found there."""
        crawl = self._crawl
        for path, listing in sorted(self._held.items(), reverse=True):
            diffs = self._writer.write([(self.write, listing, crawl.charset)]) if listing else []
            if all(diff.empty_since for diff in diffs):
                logger.warning(
                    "held: %s%s: %s", crawl.id, printable(decode(path, crawl.charset)), HELD
                )

    def _sample(self, listing: Listing) -> list[Entry]:
        if self._writer.is_unchanged(self.write, listing):
            return survey.first_entries(listing)
        folder = listing.directory.path
        return StoredTree(self._catalog, self._site).sample(folder, survey.SAMPLE_ENTRIES)

    def _report_excludes(self) -> None:
        crawl, purge = self._crawl, self._site.purge
        if purge and not purge.is_total and "exclude" in crawl.given:
            for glob, count in purging.count_by_glob(self._catalog, crawl.id, purge).items():
                crawl.used_excludes.add(glob)
                logger.warning("%s: %s", crawl.id, wording.exclude_note(glob, count))

    def _change(self, rule: repository.Rule) -> None:
        repository.change(self._catalog, self._crawl.id, rule)


def next_batch(queue: Iterator[Directory]) -> list[Directory]:
    return list(itertools.islice(queue, 5_000))


def _crawled_as(begun: Site, site: Site) -> Site:
    """Clear the mark that asks for a crawl, unless the site has been widened again."""
    is_same = (site.starts, site.settings) == (begun.starts, begun.settings)
    return replace(site, needs_crawl=site.needs_crawl and not is_same)
