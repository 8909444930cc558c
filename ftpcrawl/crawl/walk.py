"""Which directories of a site to list next."""

import posixpath

from ftpcrawl.crawl.report import OUTSIDE_LINKS
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.model.entries import DIR, FILE, Entry
from ftpcrawl.model.listings import DENIED, LINKED, SKIPPED, START, Directory, Listing
from ftpcrawl.model.paths import RealPaths, join, resolved
from ftpcrawl.model.sites.roots import ANY_TARGET
from ftpcrawl.model.urls import path_text
from ftpcrawl.sources.ftp.connection.replies import shown


class Walk:
    """Lists each directory once, whatever start directories and links lead to it."""

    def __init__(self, crawl: SiteCrawl) -> None:
        self._crawl = crawl
        self._options = crawl.options
        self._starts = set(crawl.starts) - set(crawl.holders)
        self._told = crawl.client.real_paths  # by the server, in PWD
        self._read = RealPaths()  # from the targets of links
        self._listed = RealPaths()  # from real paths to the paths that they are listed by
        for path in self._starts:
            self._listed.add(path, path)
        self._entries = 0

    def step(self, listings: list[Listing]) -> tuple[list[Listing], list[Directory]]:
        """Return what to record, and what to list."""
        if not self._crawl.client.was_reached or self._crawl.is_abandoned:
            return [], []
        recorded: list[Listing] = []
        children: list[Directory] = []
        for listing in listings:
            listing = self._judged(listing)
            if self._crawl.included:
                listing.narrow(self._crawl.included)
            recorded.append(listing)
            self._entries += len(listing.entries)
            for child in dict.fromkeys(self._children(listing)):  # a server may repeat a name
                if obstacle := self._obstacle(child):
                    recorded.append(Listing(child, SKIPPED, obstacle))
                else:
                    children.append(child)
        return recorded, children

    def finish(self) -> None:
        crawl, client = self._crawl, self._crawl.client
        if client.error:
            crawl.was_lost = True
            what = "was lost during the crawl" if client.was_reached else "could not be crawled"
            crawl.error = crawl.error or f"{crawl.id} {what}: {client.error}."
        elif self._is_over_limit():
            limit = f"{self._options.max_site_entries:,} entries"
            crawl.error = f"{crawl.id} was cut short at the limit of {limit}."

    def _judged(self, listing: Listing) -> Listing:
        directory = listing.directory
        if directory.origin == START and listing.status == DENIED:
            crawl = self._crawl
            if not (crawl.error or directory.path in crawl.inner_starts):
                cause = listing.reason.rstrip(".")
                crawl.error = (
                    f"{crawl.id}{path_text(directory.path)} could not be crawled: {cause}."
                )
                crawl.refused_start = directory.path
        is_followed = self._options.follow_links and not listing.is_link_to_file
        is_claimed = directory.origin == START or is_followed
        if is_claimed and directory.path not in self._crawl.holders:
            first = self._claim(directory)
            if first != directory.path and directory.origin != START:
                return Listing(directory, SKIPPED, f"it is listed as {shown(first)}")
        return listing

    def _children(self, listing: Listing) -> list[Directory]:
        parent = listing.directory
        onward = [entry for entry in listing.entries if entry[1] != FILE]
        if not onward or parent.path in self._crawl.holders:
            return []
        folder, depth = join(parent.path, b""), parent.depth + 1
        lineage = parent.lineage + listing.lineage_mark
        children = []
        for entry in onward:
            path = folder + entry.name
            if path in self._starts:
                continue
            if entry.type == DIR:
                children.append(Directory(path, depth, lineage=lineage))
            elif self._follows(path, entry):
                children.append(Directory(path, depth, LINKED))
                self._crawl.links[path] = [(path, entry.target or ANY_TARGET)]
        if self._options.follow_links:
            listing.followed = frozenset(c.path for c in children if c.origin == LINKED)
        return children

    def _follows(self, path: bytes, link: Entry) -> bool:
        target = link.target and resolved(self._real(posixpath.dirname(path)), link.target)
        if target and self._listed.find(target):
            return False
        if not self._options.follow_links:
            self._crawl.tally[OUTSIDE_LINKS] += 1
        elif target:
            self._read.add(path, target)
        return self._options.follow_links

    def _obstacle(self, child: Directory) -> str | None:
        if child.depth > self._options.depth:
            return "it is beyond the depth limit"
        if self._is_over_limit():
            return "the site has reached its limit of entries"
        return None

    def _is_over_limit(self) -> bool:
        return self._entries > self._options.max_site_entries

    def _claim(self, directory: Directory) -> bytes:
        """Return the path by which this directory is listed: its own, unless another came first."""
        real = self._real(directory.path)
        first = self._listed.find(real)
        if directory.origin == START or not first:
            self._listed.add(real, first := directory.path)
        return first

    def _real(self, path: bytes) -> bytes:
        return self._told.find(path) or self._read.real(path)
