"""Which directories of a site to visit next."""

import posixpath

from ftpcrawl.crawl.report import OUTSIDE_LINKS
from ftpcrawl.crawl.site_crawl import SiteCrawl
from ftpcrawl.ftp.real_paths import RealPaths
from ftpcrawl.ftp.replies import shown
from ftpcrawl.listing.directory import DENIED, LINKED, SKIPPED, START, Directory, Listing
from ftpcrawl.listing.entries import DIR, FILE, Entry
from ftpcrawl.model.names import is_utf8, spellings
from ftpcrawl.model.paths import is_below_any, join, quote_path
from ftpcrawl.model.urls import path_text


class Walk:
    """Lists each directory once, whatever start directories and links lead to it."""

    def __init__(self, visit: SiteCrawl) -> None:
        self._visit = visit
        self._options = visit.options
        self._starts = set(visit.starts)
        self._told = visit.client.real_paths  # by the server, in PWD
        self._read = RealPaths()  # from the targets of links
        self._listed = RealPaths()  # from real paths to the paths that they are listed by
        for path in visit.starts:
            self._listed.add(path, path)
        self._entries = 0

    def step(self, listings: list[Listing]) -> tuple[list[Listing], list[Directory]]:
        """Return what to record, and what to list."""
        if not self._visit.client.was_reached:
            return [], []
        recorded: list[Listing] = []
        children: list[Directory] = []
        for listing in listings:
            listing = self._judged(listing)
            recorded.append(listing)
            self._entries += len(listing.entries)
            for child in dict.fromkeys(self._children(listing)):  # a server may repeat a name
                if obstacle := self._obstacle(child):
                    recorded.append(Listing(child, SKIPPED, obstacle))
                else:
                    children.append(child)
        return recorded, children

    def finish(self) -> None:
        visit, client = self._visit, self._visit.client
        if client.error:
            visit.was_lost = True
            what = "was lost during the crawl" if client.was_reached else "could not be crawled"
            visit.error = visit.error or f"{visit.site.id} {what}: {client.error}."
        elif self._is_over_limit():
            limit = f"{self._options.max_site_entries:,} entries"
            visit.error = f"{visit.site.id} was cut short at the limit of {limit}."

    def _judged(self, listing: Listing) -> Listing:
        directory = listing.directory
        if directory.origin == START and listing.status == DENIED:
            visit = self._visit
            visit.missing_starts.append(directory.path)
            # A folder that was once crawled by itself must not fail every crawl of the site.
            if not (
                visit.error or (visit.is_registered and is_below_any(directory.path, visit.starts))
            ):
                visit.error, visit.refused_start = self._refusal(listing), directory.path
        if directory.origin == START or self._options.follow_links:
            first = self._claim(directory)
            if first != directory.path and directory.origin != START:
                return Listing(directory, SKIPPED, f"it is listed as {shown(first)}")
        return listing

    def _refusal(self, listing: Listing) -> str:
        visit, path = self._visit, listing.directory.path
        cause = listing.reason.rstrip(".")
        if not path.isascii() and is_utf8(path):
            *_, legacy = spellings(path, visit.charset)
            advice = (
                f"write {quote_path(legacy)}"
                if legacy != path
                else "add --charset to see its bytes"
            )
            cause += f"; if its name is not in UTF-8, {advice}"
        return f"{visit.site.id}{path_text(path)} could not be crawled: {cause}."

    def _children(self, listing: Listing) -> list[Directory]:
        parent = listing.directory
        onward = [entry for entry in listing.entries if entry[1] != FILE]
        if not onward:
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
        if self._options.follow_links:
            listing.followed = frozenset(c.path for c in children if c.origin == LINKED)
        return children

    def _follows(self, path: bytes, link: Entry) -> bool:
        target = link.target and posixpath.normpath(
            posixpath.join(self._real(posixpath.dirname(path)), link.target)
        )
        if target and self._listed.find(target):
            return False
        if not self._options.follow_links:
            self._visit.tally[OUTSIDE_LINKS] += 1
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
