"""Ask a site for the versions of the wanted files, since listings give only rough times."""

from collections.abc import Sequence
from posixpath import dirname

from ftpcrawl.batches import batched
from ftpcrawl.concurrency import all_or_none
from ftpcrawl.model.entries import FILE, LINK, SECOND, Version
from ftpcrawl.model.listings import START, Directory
from ftpcrawl.model.paths import ROOT, is_plain, join
from ftpcrawl.sources.source import Question, Source, Stat, giving_up_on_failure
from ftpcrawl.transfer.context import GetSite
from ftpcrawl.transfer.ledger import Ledger
from ftpcrawl.transfer.wanted import ASKED, FAILED, SKIPPED, UNASKED, Wanted, WantedFiles
from ftpcrawl.walk.listing_queue import listings_of

_AT_ONCE = 10_000  # files
_FEWEST_AHEAD = 4
_FILES_FOR_A_CONNECTION = 100


async def files_among(source: Source, paths: Sequence[bytes]) -> dict[bytes, Version]:
    """Return those paths that are plainly files. Their folders, which may be huge, go unlisted."""
    plain = [path for path in paths if path != ROOT and is_plain(path)]
    stats: Sequence[Stat] = ()
    with giving_up_on_failure(source):
        stats = await source.stat([Question(path, may_be_folder=True) for path in plain])
    versions = (stat.version for stat in stats)
    return {path: told for path, told in zip(plain, versions, strict=False) if None not in told}


async def ask_ahead(site: GetSite, paths: Sequence[bytes]) -> None:
    """Ask for the times of files that are expected, while the site is still being listed."""
    if len(paths) < _FEWEST_AHEAD:
        return
    source = site.source
    # Each check logs in on a connection of its own, and one is left to the listing.
    logins = min(1 + len(paths) // _FILES_FOR_A_CONNECTION, max(source.connections - 1, 1))
    with giving_up_on_failure(source):
        await all_or_none(source.check() for _ in range(logins))
        if source.findings.traits.pipelining:  # or else a listing may make it needless
            stats = await source.stat([Question(path, needs_size=False) for path in paths])
            site.times = {path: each.version.mtime for path, each in zip(paths, stats, strict=True)}


async def ask_versions(site: GetSite, wanted: WantedFiles, ledger: Ledger) -> None:
    """Leave none of the site's files UNASKED, unless the site is lost."""

    def is_vouched_for(file: Wanted) -> bool:
        if not file.is_listed or file.type != FILE or file.size is None:
            return False
        if told := site.times.get(file.path):
            file.adopt(Version(None, told))
            return True
        is_exact = file.precision == SECOND
        return is_exact and (file.size, file.mtime) in ledger.copies_of(file.source).values()

    wanted.save(f.end(ASKED) for f in wanted.each(UNASKED, site=site.id) if is_vouched_for(f))
    site.times.clear()
    with giving_up_on_failure(site.source):
        for files in batched(wanted.each(UNASKED, site=site.id), _AT_ONCE):
            stats = await site.source.stat(list(map(_question, files)))
            wanted.save(map(_answered, files, stats))
    await _list_for_times(site, wanted)


def _question(file: Wanted) -> Question:
    needs_size = file.size is None or not file.is_listed
    return Question(file.path, file.size, needs_size, may_be_folder=file.type == LINK)


def _answered(file: Wanted, stat: Stat) -> Wanted:
    if stat.is_folder:
        return file.end(SKIPPED, "it is a link to a folder")
    if cause := stat.refusal or stat.failure:
        return file.end(FAILED, cause)
    return file.adopt(stat.version).end(ASKED)


async def _list_for_times(site: GetSite, wanted: WantedFiles) -> None:
    """Look up in their folders the catalogued files whose times the server has not told."""
    folders = {dirname(file.path) for file in wanted.each_untimed(site.id)}
    directories = (Directory(folder, origin=START) for folder in folders)
    async for listing in listings_of(site.walk.lister, directories):
        for name, kind, size, mtime, precision, _ in listing.entries:
            file = wanted.at(site.id, join(listing.directory.path, name))
            if file and kind == FILE and not file.is_told:
                file.size, file.mtime, file.precision = size, mtime, precision
                wanted.save([file])
