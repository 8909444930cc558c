"""List and read a site in this process, through the walk and the reader."""

import asyncio
import contextlib
from dataclasses import dataclass, field

import uvloop

from ftpcrawl.config.options import Options
from ftpcrawl.crawl.plan import plans_of
from ftpcrawl.model.paths import join
from ftpcrawl.transfer.reader import Reader
from ftpcrawl.walk.site_walk import SiteWalk
from ftpcrawl.walk.walking import items_of


@dataclass
class Walked:
    walk: SiteWalk
    entries: dict = field(default_factory=dict)  # by path
    troubles: dict = field(default_factory=dict)  # the status and reason of each folder with one

    @property
    def sizes(self):
        """As `trees.on_disk` gives them."""
        return {path: (entry.type, entry.size) for path, entry in self.entries.items()}

    @property
    def findings(self):
        return self.walk.source.findings

    @property
    def error(self):
        return self.walk.tally.error


def with_walk(url, work, **options):
    (plan,) = plans_of(Options(), [url], {name: str(value) for name, value in options.items()})

    async def main():
        walk = SiteWalk(plan)
        with contextlib.closing(walk.source):
            return await asyncio.wait_for(work(walk), 60)

    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        return runner.run(main())


def walked(url, **options):
    async def work(walk):
        found = Walked(walk)
        async for item in items_of(walk):
            for listing in item.listings:
                folder = listing.directory.path
                found.entries |= {join(folder, entry.name): entry for entry in listing.entries}
                if listing.status != "complete":
                    found.troubles[folder.decode()] = listing.status, listing.reason
        return found

    return with_walk(url, work, **options)


def read(url, start=0, stop=None, **options):
    async def work(walk):
        file = await Reader(walk.source, walk.options).open(walk.starts[0])
        return b"".join([piece async for piece in file.stream(start, stop)])

    return with_walk(url, work, **options)
