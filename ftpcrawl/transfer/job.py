"""One `get`, from the list of wanted files to their places on the disk."""

import os
from collections.abc import Awaitable, Callable, Mapping

from ftpcrawl.concurrency import share_out
from ftpcrawl.errors import FtpcrawlError
from ftpcrawl.model.entries import DIR
from ftpcrawl.transfer import naming, partial, verdicts
from ftpcrawl.transfer.checking.lists import Checksums
from ftpcrawl.transfer.context import GetContext, GetSite
from ftpcrawl.transfer.fetching import SiteFetch
from ftpcrawl.transfer.judging import Judge
from ftpcrawl.transfer.mirror import links, withdrawals
from ftpcrawl.transfer.mirror.other_ledgers import OtherLedgers
from ftpcrawl.transfer.wanted import ASKED, FAILED, TO_FETCH, UNCHANGED, Wanted

_SITES_AT_ONCE = 16


class GetJob:
    def __init__(self, context: GetContext, sites: Mapping[str, GetSite]) -> None:
        """`sites` are by id."""
        self.context, self.sites = context, sites
        self._others = OtherLedgers(context.ledger)
        self._judge = Judge(context, self._others)
        self.checksums: dict[str, Checksums] = {}  # by site
        if context.request.verify is not False and not context.request.dry_run:
            self.checksums = {site.id: Checksums(site, context) for site in sites.values()}

    async def on_each_site(self, work: Callable[[GetSite], Awaitable[None]]) -> None:
        async def in_turn(site: GetSite) -> None:
            await work(site)
            if len(self.sites) > _SITES_AT_ONCE:
                site.source.hang_up()

        await share_out(_SITES_AT_ONCE, self.sites.values(), in_turn)

    def name(self, charsets: Mapping[str, str | None]) -> None:
        """Give each file its local name."""
        context, output = self.context, self.context.request.output
        if not output:
            naming.name_all(context.wanted, charsets, context.destination, context.ledger)
        elif (count := context.wanted.count()[0]) > 1:
            raise FtpcrawlError(f"--output names one file, but there are {count:,}.")
        else:
            context.wanted.rename(lambda *_: os.fsencode(output.name))

    async def decide(self) -> None:
        """Judge each file, and settle those that the server has withdrawn."""
        context = self.context

        async def decide_site(site: GetSite) -> None:
            await self._judge.decide(site)
            await withdrawals.settle(site, context, self._others)
            links.clear_the_way(site, context)
            self._judge.reconsider(site)

        await self.on_each_site(decide_site)
        self._judge.check_space()

    async def foresee(self) -> None:
        """End a dry run. It knows a broken link by its having no size, and not by trying it."""
        self.context.wanted.save(
            link.end(*verdicts.after_refusal(link, "the server tells no size for it"))
            for link in self.context.wanted.each_unknown_link()
            if self.sites[link.site].source.findings.tells_sizes
        )
        await self.on_each_site(self._make_links)

    async def fetch(self) -> None:
        context = self.context
        context.progress.total_files = context.wanted.count(*TO_FETCH)[0]
        context.progress.is_fetching = True
        fetches: list[SiteFetch] = []

        async def fetch_site(site: GetSite) -> None:
            fetches.append(fetch := SiteFetch(context, site, self.checksums.get(site.id)))
            await fetch.run()
            await self._make_links(site)

        context.wanted.save(self._made(f) for f in context.wanted.each(ASKED) if f.type == DIR)
        try:
            await self.on_each_site(fetch_site)
            for each in fetches:
                if cause := await each.retry_crowded_out():
                    note = f"Cannot write in {context.destination.path}: {cause}."
                    context.remarks.notes.append(note)
        finally:
            partial.remove_useless(context.destination, context.ledger)

    async def _make_links(self, site: GetSite) -> None:
        await links.make_all(site, self.context, self._others)

    def _made(self, folder: Wanted) -> Wanted:
        try:
            os.close(self.context.destination.open_folder(folder.local, is_made=True))
        except OSError as error:
            return folder.end(FAILED, f"it could not be made ({error.strerror})")
        return folder.end(UNCHANGED)
