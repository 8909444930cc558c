"""Which directories of a site to list next."""

import posixpath
from collections.abc import Callable

from ftpcrawl.model.entries import DIR, FILE, Entry
from ftpcrawl.model.listings import DENIED, LINKED, SKIPPED, START, Directory, Listing
from ftpcrawl.model.names import shown
from ftpcrawl.model.paths import RealPaths, join, resolved
from ftpcrawl.model.sites.roots import ANY_TARGET
from ftpcrawl.model.urls import path_text
from ftpcrawl.walk.site_walk import SiteWalk
from ftpcrawl.walk.tally import OUTSIDE_LINKS

ShouldFollow = Callable[[Listing, Entry], bool]  # is asked of a folder, or a link, in a listing


class Traversal:
    """Lists each directory once, whatever start directories and links lead to it."""

    def __init__(self, walk: SiteWalk, should_follow: ShouldFollow | None = None) -> None:
        self._walk, self._should_follow = walk, should_follow
        self._options = walk.options
        self._starts = set(walk.starts) - set(walk.holders)
        self._told = walk.lister.real_paths  # by the server
        self._read = RealPaths()  # from the targets of links
        self._listed = RealPaths()  # from real paths to the paths that they are listed by
        for path in self._starts:
            self._listed.add(path, path)
        self._entries = 0

    def step(self, listings: list[Listing]) -> tuple[list[Listing], list[Directory]]:
        """Return what to record, and what to list."""
        source = self._walk.source
        if self._walk.tally.is_abandoned or (source.error and not source.findings.has_logged_in):
            return [], []
        recorded: list[Listing] = []
        children: list[Directory] = []
        for listing in listings:
            listing = self._judged(listing)
            if passed_over := self._walk.lister.passed_over:
                listing.pass_over(passed_over)
            if self._walk.plan.included:
                listing.narrow(self._walk.plan.included)
            recorded.append(listing)
            self._entries += len(listing.entries)
            for child, entry in self._children(listing).items():
                if obstacle := self._obstacle(child, listing, entry):
                    recorded.append(Listing(child, SKIPPED, obstacle))
                else:
                    children.append(child)
        return recorded, children

    def finish(self) -> None:
        """Give the walk its error, if it could not go to the end."""
        walk, source = self._walk, self._walk.source
        if source.error:
            what = (
                "was lost during the crawl"
                if source.findings.has_logged_in
                else "could not be crawled"
            )
            walk.tally.was_lost = True
            walk.tally.error = walk.tally.error or f"{walk.id} {what}: {source.error}."
        elif self._is_over_limit():
            limit = f"{self._options.max_site_entries:,} entries"
            walk.tally.error = f"{walk.id} was cut short at the limit of {limit}."

    def _judged(self, listing: Listing) -> Listing:
        directory = listing.directory
        if directory.origin == START and listing.status == DENIED:
            walk = self._walk
            if not (walk.tally.error or directory.path in walk.plan.inner_starts):
                cause = listing.reason.rstrip(".")
                walk.tally.error = (
                    f"{walk.id}{path_text(directory.path)} could not be crawled: {cause}."
                )
                walk.tally.refused_start = directory.path
        is_followed = self._options.follow_links and not listing.is_link_to_file
        is_claimed = directory.origin == START or is_followed
        if is_claimed and directory.path not in self._walk.holders:
            first = self._claim(directory)
            if first != directory.path and directory.origin != START:
                return Listing(directory, SKIPPED, f"it is listed as {shown(first)}")
        return listing

    def _children(self, listing: Listing) -> dict[Directory, Entry]:
        """Return each once, though a server may repeat a name."""
        parent = listing.directory
        onward = [entry for entry in listing.entries if entry[1] != FILE]
        if not onward or parent.path in self._walk.holders:
            return {}
        folder, depth = join(parent.path, b""), parent.depth + 1
        lineage = parent.lineage + listing.lineage_mark
        children = {}
        for entry in onward:
            path = folder + entry.name
            if path in self._starts:
                continue
            if entry.type == DIR:
                children[Directory(path, depth, lineage=lineage)] = entry
            elif self._follows(path, entry):
                children[Directory(path, depth, LINKED)] = entry
                self._walk.links[path] = [(path, entry.target or ANY_TARGET)]
        if self._options.follow_links:
            listing.followed = frozenset(c.path for c in children if c.origin == LINKED)
        return children

    def _follows(self, path: bytes, link: Entry) -> bool:
        target = link.target and resolved(self._real(posixpath.dirname(path)), link.target)
        if target and self._listed.find(target):
            return False
        if not self._options.follow_links:
            self._walk.tally.counts[OUTSIDE_LINKS] += 1
        elif target:
            self._read.add(path, target)
        return self._options.follow_links

    def _obstacle(self, child: Directory, parent: Listing, entry: Entry) -> str | None:
        if child.depth > self._options.depth:
            return "it is beyond the depth limit"
        if self._is_over_limit():
            return "the site has reached its limit of entries"
        if self._should_follow and not self._should_follow(parent, entry):
            return "the spider's should_follow passed it over"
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
